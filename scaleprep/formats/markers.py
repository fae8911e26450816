"""Which files of a folder on an object store are its table, while a write is moving parts in."""

import json
import posixpath
from collections.abc import Collection

from fsspec import AbstractFileSystem

from scaleprep.errors import ScaleprepError

UNFINISHED = "_UNFINISHED"


def mark(system: AbstractFileSystem, folder: str, paths: Collection[str]) -> None:
    """Declare, in one request, that these files are no part of the folder's table."""
    names = sorted(path.removeprefix(f"{folder}/") for path in paths)
    system.pipe_file(f"{folder}/{UNFINISHED}", json.dumps({"ignore": names}).encode())


def ignored(system: AbstractFileSystem, folder: str) -> set[str] | None:
    """What the folder's marker sets aside, itself included. None if it does not say."""
    marker = f"{folder}/{UNFINISHED}"
    if not system.exists(marker):
        return set()
    try:
        return {marker, *(f"{folder}/{n}" for n in json.loads(system.cat_file(marker))["ignore"])}
    except (ValueError, LookupError, TypeError):
        return None


def standing(system: AbstractFileSystem, root: str, paths: set[str], name: str) -> set[str]:
    """The paths, less those that an interrupted write was bringing in or taking away."""
    folders = {root, *map(posixpath.dirname, paths)}
    for folder in list(folders):
        while "=" in posixpath.basename(folder):  # The marker is above the Hive folders.
            folders.add(folder := posixpath.dirname(folder))
    for folder in folders:
        aside = ignored(system, folder)
        inside = {path for path in paths if path.startswith(f"{folder}/")} if aside else set()
        if aside is None or (inside and inside <= aside):
            raise ScaleprepError(f"{name} was never finished. Write it again.")
        paths = paths - aside if aside else paths
    return paths
