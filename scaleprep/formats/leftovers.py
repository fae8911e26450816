"""The hidden folders beside an output, and removing those that killed runs left."""

import posixpath
import re
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

import locket
from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from scaleprep.errors import ScaleprepError
from scaleprep.formats.shelf import Shelf

KEPT_SECONDS = 30 * 24 * 3600
_HIDDEN = re.compile(r"\.(.+)\.(?:[0-9a-f]{8}|progress)\.unfinished", re.DOTALL)


class InUse(ScaleprepError):
    """A living process holds the folder."""


def beside(path: str, token: str) -> str:
    parent, name = posixpath.split(path)
    return f"{parent or name}/.{_short(name)}.{token}.unfinished"


def _short(name: str) -> str:
    digest = sha256(name.encode(errors="replace")).hexdigest()
    return name if len(name) <= 100 else name[:90] + digest[:10]


@contextmanager
def held(shelf: Shelf) -> Iterator[None]:
    """Lock a folder until the block or the process ends, where the file system has locks."""
    with ExitStack() as stack:
        try:
            if isinstance(shelf.system, LocalFileSystem):
                with suppress(OSError):
                    stack.enter_context(locket.lock_file(f"{shelf.folder}/lock", timeout=0))
        except locket.LockError:
            raise InUse(f"Another run is using {shelf}. Wait for it, or stop it.") from None
        yield


def is_stale(info: Mapping[str, Any]) -> bool:
    """Whether a listed file is known to be older than anything is kept."""
    keys = ("mtime", "LastModified", "last_modified")
    when = next((info[key] for key in keys if key in info), None)
    when = when.timestamp() if isinstance(when, datetime) else when
    return isinstance(when, float | int) and when < time.time() - KEPT_SECONDS


def is_within_own(path: str, other: str) -> bool:
    """Whether `other` is in a hidden folder that writing `path` would remove."""
    parent = posixpath.dirname(beside(path, ""))
    found = _HIDDEN.fullmatch(other.removeprefix(f"{parent}/").partition("/")[0])
    return bool(found and found[1] == _short(posixpath.basename(path)))


def sweep(system: AbstractFileSystem, path: str, spared: Collection[str]) -> None:
    """Remove what dead runs left of this output, and of its neighbours if that was long ago."""
    parent = posixpath.dirname(beside(path, ""))
    for name, info in Shelf(system, parent).listing().items():
        found, left = _HIDDEN.fullmatch(name), Shelf(system, f"{parent}/{name}")
        if not found or left.folder in spared or info.get("islink"):
            continue
        own = found[1] == _short(posixpath.basename(path))
        with suppress(InUse, OSError):
            if own or _is_abandoned(left):
                with held(left):
                    if own:
                        restore(left, path)
                left.remove()


def _is_abandoned(left: Shelf) -> bool:
    files = left.system.find(left.folder, detail=True).values()
    return bool(files) and all(map(is_stale, files)) and "old" not in left.listing()


def restore(staging: Shelf, path: str) -> None:
    """Put back an output that was moved aside for one that never took its place."""
    old = Path(staging.folder, "old")
    if isinstance(staging.system, LocalFileSystem) and old.exists() and not Path(path).exists():
        old.rename(path)
