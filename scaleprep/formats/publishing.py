"""Putting finished output in its place, so that at every instant a reader finds one whole table."""

import ctypes
import os
import posixpath
import signal
import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from fsspec import AbstractFileSystem

from scaleprep.formats import markers
from scaleprep.formats.leftovers import restore
from scaleprep.formats.shelf import Shelf

_FROM_WORKING_FOLDER, _EXCHANGE = -100, 2
_OBSTACLE = b"\xff\xfe\0 This folder is being written, or its writing was cut short.\n"


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C and SIGTERM until the block ends, or until a second one comes."""
    on_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if on_main else ()
    usual = {
        number: handler for number in numbers if (handler := signal.getsignal(number)) is not None
    }
    held: list[int] = []

    def release() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def hold(number: int, _frame: object) -> None:
        held.append(number)
        release()

    try:
        for number in usual:
            signal.signal(number, hold)
        yield
    finally:
        release()
        if held:
            signal.raise_signal(held[0])


def swap(staging: Shelf, path: str) -> None:
    """On disk, by renaming."""
    new, target = Path(staging.folder, "out"), Path(path)
    if target.is_dir() and _exchanged(new, target):
        return
    try:
        if target.is_dir():
            staging.remove("old")
            target.rename(Path(staging.folder, "old"))
        new.replace(target)
    finally:
        restore(staging, path)


def _exchanged(one: Path, other: Path) -> bool:
    """Only Linux can trade two folders in one step, and not on every file system."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    here = _FROM_WORKING_FOLDER
    return bool(rename and not rename(here, os.fsencode(one), here, os.fsencode(other), _EXCHANGE))


def move_in(staging: Shelf, parts: Collection[str], folder: str, old: Collection[str]) -> None:
    """On an object store, by copying. The old parts stay until the new are all beside them.

    A marker tells scaleprep which of the two to pass over. Other readers know no markers, so a
    file that is no table stands among the parts to stop them.
    """
    system, names = staging.system, [part.removeprefix("out") for part in parts]
    suffixes = (f"-r{number}" if number else "" for number in count())
    choices = ([folder + suffix.join(posixpath.splitext(n)) for n in names] for suffix in suffixes)
    new = next(paths for paths in choices if set(paths).isdisjoint(old))
    obstacle = f"{folder}/00000.unfinished{posixpath.splitext(names[0])[1]}"
    try:
        markers.mark(system, folder, [*new, obstacle])
        system.pipe_file(obstacle, _OBSTACLE)
        for part, path in zip(parts, new, strict=True):
            system.cp_file(f"{staging.folder}/{part}", path)
        markers.mark(system, folder, [*set(old) - {f"{folder}/{markers.UNFINISHED}"}, obstacle])
    except BaseException:
        with suppress(OSError):
            settle(system, folder)
        raise
    settle(system, folder)


def settle(system: AbstractFileSystem, folder: str) -> None:
    """Remove what the folder's marker sets aside, which undoes or completes a move."""
    system.invalidate_cache()
    marker = f"{folder}/{markers.UNFINISHED}"
    if aside := markers.ignored(system, folder):
        present = aside.intersection(system.find(folder))
        for path in sorted(present, key=lambda path: (path == marker, ".unfinished." in path)):
            system.rm_file(path)
