"""A parsed copy of text on disk, so that later passes do not parse it again.

It cannot go stale: it belongs to one `Dataset`, whose pieces check their file before using it.
It is only a shortcut. A worker that cannot see the folder, or a full disk, means parsing again.
"""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import locket
import pyarrow as pa

_PREFIX = "scaleprep-scratch-"


class Scratch:
    """A private folder that goes when this object does, or with the next one after a crash."""

    def __init__(self) -> None:
        _remove_abandoned()
        self.folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
        lock = locket.lock_file(str(self.folder / "lock"))
        lock.acquire()
        (self.folder / "locked").touch()
        weakref.finalize(self, _remove, self.folder, lock, os.getpid())

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return object, ()


def _remove(folder: Path, lock: "locket._Locker", owner: int) -> None:
    if os.getpid() == owner:
        lock.release()
        shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):  # Windows keeps files that are still mapped, for a later sweep.
            (folder / "locked").touch()


def _remove_abandoned() -> None:
    for marker in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/locked"):
        with suppress(locket.LockError, OSError):
            with locket.lock_file(str(marker.with_name("lock")), timeout=0):
                pass
            shutil.rmtree(marker.parent)


class Copy:
    """The chunks of one piece, a file each, since their types may differ."""

    def __init__(self, scratch: Path) -> None:
        self.folder: Path | None = scratch / uuid4().hex
        self.chunks = 0

    def add(self, columns: dict[str, pa.Array]) -> None:
        if self.folder is None:
            return
        batch = pa.RecordBatch.from_arrays(list(columns.values()), list(columns))
        try:
            self.folder.mkdir(exist_ok=True)
            with pa.ipc.new_file(str(self.folder / str(self.chunks)), batch.schema) as writer:
                writer.write_batch(batch)
            self.chunks += 1
        except OSError:
            self.discard()

    def discard(self) -> None:
        if self.folder is not None:
            shutil.rmtree(self.folder, ignore_errors=True)
        self.folder = None

    def is_here(self) -> bool:
        paths = (self.folder / str(chunk) for chunk in range(self.chunks)) if self.folder else None
        return paths is not None and all(path.exists() for path in paths)

    def read(self, columns: Sequence[str]) -> Iterator[tuple[int, dict[str, pa.Array]]]:
        for chunk in range(self.chunks):
            with pa.memory_map(f"{self.folder}/{chunk}") as mapped:
                batch = pa.ipc.open_file(mapped).get_batch(0)
            held = dict(zip(batch.schema.names, batch.columns, strict=True))
            yield len(batch), {name: held[name] for name in columns if name in held}
