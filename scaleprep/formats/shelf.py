"""A folder of kept values, each under a name and each checked as it is read."""

import json
import shutil
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from errno import EDQUOT, EFBIG, ENOSPC
from tempfile import SpooledTemporaryFile
from typing import Any

from fsspec import AbstractFileSystem

from scaleprep.errors import NoSpace, ScaleprepError
from scaleprep.formats.files import is_store_error, label
from scaleprep.formats.packing import BROKEN_ARCHIVE, StatePacker, Unpackable

_HELD_BYTES = 16 << 20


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
    """An entry is a zip that holds its own name and checksums, so a torn one counts as absent."""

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
        with writing(self), SpooledTemporaryFile(_HELD_BYTES) as packed:
            with zipfile.ZipFile(packed, "w") as archive:
                try:
                    content = StatePacker(archive, known).encoded(value)
                except Unpackable:
                    return False
                archive.writestr("manifest.json", json.dumps({"name": name, "content": content}))
            packed.seek(0)
            with self.system.open(f"{self.folder}/{name}", "wb") as sink:
                shutil.copyfileobj(packed, sink)
        return True

    def get(self, name: str, known: Sequence[object] = ()) -> Any:
        """The value, or None if it is absent or damaged."""
        path = f"{self.folder}/{name}"
        self.system.invalidate_cache(path)
        with (
            suppress(OSError, *BROKEN_ARCHIVE),
            self.system.open(path, "rb", cache_type="bytes") as stream,
            zipfile.ZipFile(stream) as archive,
        ):
            manifest = json.loads(archive.read("manifest.json"))
            if manifest["name"] == name:
                return StatePacker(archive, known).decoded(manifest["content"])
        return None

    def remove(self, name: str = "") -> None:
        """Remove an entry, or the whole folder."""
        path = f"{self.folder}/{name}".rstrip("/")
        with suppress(OSError):
            self.system.invalidate_cache()
            self.system.rm(path, recursive=True)
