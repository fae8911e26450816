"""Saved state: one zip holding a JSON manifest and Arrow arrays. Nothing in it is ever run."""

import json
import zipfile
from io import BytesIO
from typing import Any

import scaleprep
from scaleprep.config import MB
from scaleprep.engine.keeping import expect_files
from scaleprep.errors import ScaleprepError
from scaleprep.formats.files import PathLike, find
from scaleprep.formats.output import Destination
from scaleprep.formats.packing import BROKEN_ARCHIVE, Packer
from scaleprep.formats.packing import MALFORMED as MALFORMED

FORMAT_VERSION = 1
MOST_BYTES = 2048 * MB


def save(content: dict[str, Any], destination: Destination) -> None:
    require_replaceable(destination)
    destination.put(packed(content))


def packed(content: dict[str, Any]) -> bytes:
    """Takes JSON's own types, any float, arrays and schemas, nested to any depth."""
    loose, result = BytesIO(), BytesIO()
    with zipfile.ZipFile(loose, "w") as parts:
        manifest = {
            "format": "scaleprep",
            "format_version": FORMAT_VERSION,
            "written_by": scaleprep.__version__,
            "content": Packer(parts).encoded(content),
        }
        # The manifest comes first, since its name is how a saved file is known.
        with zipfile.ZipFile(result, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("manifest.json", json.dumps(manifest, indent=1, allow_nan=False))
            for name in parts.namelist():
                archive.writestr(name, parts.read(name))
    return result.getvalue()


def require_replaceable(destination: Destination) -> None:
    if destination.system.exists(destination.path):
        with destination.system.open(destination.path, "rb") as existing:
            start = existing.read(64)
        if start and b"manifest.json" not in start:
            raise ScaleprepError(
                f"{destination} is not a saved pipeline, so it is not replaced. Save elsewhere."
            )


def load(path: PathLike) -> dict[str, Any]:
    file, *others = find([path])
    if others or file.start(4) != b"PK\x03\x04":
        raise ScaleprepError(f"{path} is not a saved pipeline. Make one with save or --save.")
    expect_files("saved pipeline", [file])
    with file.open() as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                if sum(item.file_size for item in archive.infolist()) > MOST_BYTES:
                    raise ScaleprepError(f"{file} unpacks to more than 2 GB, the limit.")
                manifest = json.loads(archive.read("manifest.json"))
                if manifest["format_version"] > FORMAT_VERSION:
                    raise ScaleprepError(
                        f"{file} has format version {manifest['format_version']}, and this release "
                        f"reads up to {FORMAT_VERSION}. Upgrade scaleprep."
                    )
                return dict(Packer(archive).decoded(manifest["content"]))
        except BROKEN_ARCHIVE as error:
            raise damaged(path, error) from None


def damaged(path: PathLike, error: Exception) -> ScaleprepError:
    return ScaleprepError(
        f"{path} is damaged, or is not a saved pipeline ({error!r}). Copy it or save it again."
    )
