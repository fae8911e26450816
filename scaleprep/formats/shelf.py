"""A folder of kept values, each under a name and each checked as it is read."""

import json
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from errno import EDQUOT, EFBIG, ENOSPC
from hashlib import sha256
from io import BytesIO
from typing import Any

import pyarrow as pa
from fsspec import AbstractFileSystem

from scaleprep.errors import NoSpace, ScaleprepError
from scaleprep.formats.files import is_store_error, label
from scaleprep.formats.packing import MALFORMED, StatePacker, Unpackable


@contextmanager
def writing(what: object) -> Iterator[None]:
    """Say what could not be written."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, OSError) and not is_store_error(error):
            raise
        full = getattr(error, "errno", None) in (ENOSPC, EDQUOT, EFBIG)
        kind = NoSpace if full else ScaleprepError
        raise kind(
            f"Cannot write {what}: {error}. Check its permissions and the free space."
        ) from None


@dataclass(frozen=True)
class Shelf:
    """An entry starts with a checksum of its name and content, so a torn one counts as absent."""

    system: AbstractFileSystem
    folder: str

    def __str__(self) -> str:
        return label(self.system, self.folder)

    def make(self) -> None:
        with writing(self):
            self.system.makedirs(self.folder, exist_ok=True)

    def listing(self) -> dict[str, dict[str, Any]]:
        """What the file system knows of each entry, by name."""
        self.system.invalidate_cache()
        with suppress(OSError):
            found = self.system.ls(self.folder, detail=True)
            return {info["name"].rstrip("/").rpartition("/")[2]: info for info in found}
        return {}

    def put(self, name: str, value: object, known: Sequence[object] = ()) -> bool:
        """Keep a value, unless it is not plain data."""
        packed = BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            try:
                manifest = json.dumps(StatePacker(archive, known).encoded(value))
            except Unpackable:
                return False
            archive.writestr("manifest.json", manifest)
        content = packed.getvalue()
        body = len(content).to_bytes(8) + pa.compress(content, "zstd", asbytes=True)
        with writing(self):
            self.system.pipe_file(f"{self.folder}/{name}", _checksum(name, body) + body)
        return True

    def get(self, name: str, known: Sequence[object] = ()) -> Any:
        """The value, or None if it is absent or damaged."""
        with suppress(OSError, zipfile.BadZipFile, *MALFORMED):
            entry = self.system.cat_file(f"{self.folder}/{name}")
            if entry[:32] == _checksum(name, body := entry[32:]):
                content = pa.decompress(body[8:], int.from_bytes(body[:8]), "zstd", asbytes=True)
                with zipfile.ZipFile(BytesIO(content)) as archive:
                    manifest = json.loads(archive.read("manifest.json"))
                    return StatePacker(archive, known).decoded(manifest)
        return None

    def remove(self, name: str = "") -> None:
        """Remove an entry, or the whole folder."""
        path = f"{self.folder}/{name}".rstrip("/")
        with suppress(OSError):
            self.system.invalidate_cache()
            self.system.rm(path, recursive=True)


def _checksum(name: str, body: bytes) -> bytes:
    checksum = sha256(f"{name}\0".encode())
    checksum.update(body)
    return checksum.digest()
