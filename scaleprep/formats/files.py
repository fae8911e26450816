"""Finding the files that a path, folder, glob or URL names, and opening them."""

import glob
import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from fsspec import AbstractFileSystem
from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem
from fsspec.spec import AbstractBufferedFile

from scaleprep.errors import InputChanged, ScaleprepError, public_urls, unknown
from scaleprep.formats.markers import standing

PathLike = str | os.PathLike[str]
_Facts = tuple[int, object]
"""A file's size and stamp."""
FORMATS = {
    ".parquet": "parquet",
    ".parq": "parquet",
    ".pq": "parquet",
    ".csv": "csv",
    ".tsv": "csv",
    ".tab": "csv",
    ".psv": "csv",
    ".arff": "arff",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".arrow": "arrow",
    ".arrows": "arrow",
    ".feather": "arrow",
    ".ipc": "arrow",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".dat": "baskets",
}
COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".bz2": "bz2"}
_SIGNATURES = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
SEPARATOR_OF = {".tsv": "\t", ".tab": "\t", ".psv": "|"}
_STORE_LIBRARIES = ("aiohttp", "aiobotocore", "botocore", "azure", "gcsfs", "ftplib", "paramiko")
_WEB = ("http://", "https://")
_NO_RANGES = re.compile("support range requests|seek streaming HTTP")
_NOTES = re.compile(
    r".*\.(md|ya?ml|toml|ini|html|pdf|crc|md5|sha\d+|log|py|scaleprep)|(readme|licen[sc]e)(\.txt)?"
)


def suffixes(path: str) -> tuple[str, str | None]:
    """The extension that names a path's format, and the compression that follows it, if any."""
    stem, extension = posixpath.splitext(path.lower())
    if extension in COMPRESSIONS:
        return posixpath.splitext(stem)[1], COMPRESSIONS[extension]
    return extension, None


def locate(path: PathLike) -> tuple[AbstractFileSystem, str]:
    """The file system and the absolute path on it, which workers can use from any folder."""
    given = os.fspath(path)
    if re.match(r"(s3a?|gc?s)://[^/]*[:@]", given):
        raise ScaleprepError(
            f"{given} takes no credentials in its address. Give them in the environment, or in "
            "fsspec's configuration."
        )
    try:
        system, located = url_to_fs(given)
    except (ImportError, ValueError) as error:
        raise ScaleprepError(f"Cannot open {given.split('://')[0]} URLs: {error}") from None
    except Exception as error:  # Some connect at once, and each library has errors of its own.
        raise ScaleprepError(f"Cannot open {given}: {error}") from None
    return system, located


def is_store_error(error: Exception) -> bool:
    """These libraries' errors are not OSErrors, and may quote a whole URL."""
    return type(error).__module__.startswith(_STORE_LIBRARIES)


def label(system: AbstractFileSystem, path: str) -> str:
    """How messages name a path. A user, a password and a query string are left out."""
    if isinstance(system, LocalFileSystem):
        return path
    return public_urls(str(system.unstrip_protocol(path))).split("?")[0]


@dataclass(frozen=True, repr=False, slots=True)
class File:
    system: AbstractFileSystem
    path: str
    size: int
    stamp: object
    """Changes whenever the content does."""
    partitions: tuple[tuple[str, str | None], ...] = ()
    """The `key=value` folders above the file."""
    folder: str | None = None
    """The folder that was named to read all that is in it, this file among the rest."""

    def __str__(self) -> str:
        return label(self.system, self.path)

    def __repr__(self) -> str:
        return f"<File {self}>"

    def require_unchanged(self) -> None:
        self.system.invalidate_cache(self.path)
        try:
            info = self.system.info(self.path)
        except FileNotFoundError:
            raise self._fault(InputChanged, "is gone, or this machine cannot see it.") from None
        except Exception as error:  # Each store's library has errors of its own.
            raise self._fault(ScaleprepError, f"cannot be reached: {error}.") from None
        if (info["size"], stamp_of(info)) != (self.size, self.stamp):
            raise self._fault(InputChanged, "has changed since it was opened. Read it again.")

    def _fault(self, kind: type[ScaleprepError], what: str) -> ScaleprepError:
        error = kind(f"{self} {what}")
        error.file = self
        return error

    @contextmanager
    def open(self, checked: bool = True) -> Iterator[pa.NativeFile]:
        """Open the file. A failure to read or decode it, anywhere in the block, names the file.

        If `checked`, it must be as it was listed, both before and after.
        """
        if checked:
            self.require_unchanged()
        try:
            with self._stream() as stream:
                yield stream
        except PermissionError:
            raise self._fault(ScaleprepError, "cannot be read: there is no permission.") from None
        except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            self.require_unchanged()
            raise ScaleprepError(
                f"{self} cannot be read: {str(error).strip().rstrip('.')}. It may be cut short or "
                "corrupt, so copy it again; or it is in another format, which format= can name."
            ) from None
        except Exception as error:
            if isinstance(error, ValueError) and _NO_RANGES.search(str(error)):
                raise _download_first(self, "does not serve parts of files") from None
            if not is_store_error(error):
                raise
            raise ScaleprepError(f"{self} cannot be read: {error}.") from None
        if checked:
            self.require_unchanged()

    def _stream(self) -> pa.NativeFile:
        if isinstance(self.system, LocalFileSystem):
            return pa.OSFile(self.path)
        if self.path.startswith(_WEB) and self.size <= AbstractBufferedFile.DEFAULT_BLOCK_SIZE:
            # fsspec would fetch as much for any read, but only from a server that knows ranges.
            return pa.BufferReader(self.system.cat_file(self.path))
        return pa.PythonFile(self.system.open(self.path, "rb"), "r")

    def start(self, size: int) -> bytes:
        with self.open() as stream:
            return bytes(stream.read(size))

    def compression(self) -> str | None:
        start = self.start(10)
        if re.match(rb"BZh\d(1AY&SY|\x17rE8P)", start):
            return "bz2"
        return next((name for mark, name in _SIGNATURES.items() if start.startswith(mark)), None)

    def format(self) -> str:
        named = FORMATS.get(suffixes(self.path)[0])
        return named or {b"PAR1": "parquet", b"ARRO": "arrow"}.get(self.start(4), "csv")


def _download_first(name: object, lack: str) -> ScaleprepError:
    return ScaleprepError(
        f"{name} cannot be read where it is, since its server {lack}. Download it, and read the "
        "copy."
    )


def find(paths: Sequence[PathLike]) -> list[File]:
    """The files named, in the order given. Those of one folder or glob are in natural order."""
    if not paths:
        raise ScaleprepError("The list of files to read is empty.")
    found = [(system, path, *_list(system, path)) for system, path in map(locate, paths)]
    root = posixpath.commonprefix([f"{root}/" for _, _, root, _ in found]).rpartition("/")[0]
    return [
        File(system, name, size, stamp, _partitions(name, root), folder)
        for system, path, own_root, entries in found
        for folder in [own_root if own_root == path.rstrip("/") else None]
        for name, (size, stamp) in entries.items()
    ]


def format_of(files: Sequence[File], named: str | None) -> str:
    if named is not None:
        if named not in FORMATS.values():
            raise unknown("format", named, FORMATS.values())
        return named
    first_of = {file.format(): file for file in reversed(files)}
    if len(first_of) > 1:
        kinds = " and ".join(f"{file} is {name}" for name, file in first_of.items())
        raise ScaleprepError(f"The files differ in format: {kinds}. Choose one with a glob.")
    return next(iter(first_of))


def _list(system: AbstractFileSystem, path: str) -> tuple[str, dict[str, _Facts]]:
    """The folder below which `key=value` names count, and the files in order."""
    name = label(system, path)
    try:
        system.invalidate_cache()
        if system.isfile(path):
            return posixpath.dirname(path), {path: _facts(system, path)}
        matches: dict[str, dict[str, Any]]
        if system.isdir(path):
            root, matches = path.rstrip("/"), {path: {"type": "directory"}}
        elif glob.has_magic(path):
            root = posixpath.dirname(re.split(r"[*?\[]", path)[0])
            matches = system.glob(path, detail=True)
        else:
            raise ScaleprepError(f"There is no file or folder {name}.")
        facts = dict(one for match in matches.items() for one in _data_files(system, *match, root))
        paths = set(facts)
        if root == path.rstrip("/") and {suffixes(p)[0] for p in paths} - {".json", ".jsonl"}:
            paths = {file for file in paths if suffixes(file)[0] != ".json"}  # Notes on the rest.
        if not paths:
            raise ScaleprepError(f"{name} holds or matches no data files. Check the path.")
        paths = standing(system, root, paths, name)
        found = {p: facts.get(p) or _facts(system, p) for p in sorted(paths, key=_natural)}
        # Spark and Hive leave an empty part for a task with no rows.
        return root, {p: one for p, one in found.items() if one[0] or not is_part(p)} or found
    except ScaleprepError:
        raise
    except Exception as error:  # Each store's library has errors of its own.
        raise ScaleprepError(f"{name} cannot be listed: {error}") from None


def _data_files(
    system: AbstractFileSystem, path: str, entry: dict[str, Any], root: str
) -> Iterator[tuple[str, _Facts | None]]:
    """With each file's facts, if the listing has them. For a link, it has the link's own."""
    if any(_is_marker(part) for part in path[len(root) :].split("/")):
        return
    if entry["type"] == "file" or not system.isdir(path):
        whole = entry["type"] == "file" and not entry.get("islink") and stamp_of(entry) is not None
        yield path, (entry["size"], stamp_of(entry)) if whole else None
        return
    for inner in system.ls(path, detail=True):
        if inner["name"].rstrip("/") != path.rstrip("/") and not _is_note(inner):
            yield from _data_files(system, inner["name"], inner, root)


def _is_marker(name: str) -> bool:
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)


def _is_note(entry: dict[str, Any]) -> bool:
    name = posixpath.basename(entry["name"]).lower()
    return entry["type"] == "file" and bool(_NOTES.fullmatch(name))


def is_part(path: str) -> bool:
    """Whether a file is named as ours and other writers name the parts of a table."""
    return bool(re.match(r"\.?(part[-._]\d|\d{5,}[._])", posixpath.basename(path)))


def _facts(system: AbstractFileSystem, path: str) -> _Facts:
    info = system.info(path)
    if info["size"] is None:
        raise _download_first(label(system, path), "does not give its size")
    return info["size"], stamp_of(info)


def stamp_of(info: dict[str, Any]) -> object:
    return next((info[key] for key in ("mtime", "ETag", "generation", "etag") if key in info), None)


def _natural(path: str) -> list[str | int]:
    """Sorts part-2 before part-10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", path))]


def _partitions(path: str, root: str) -> tuple[tuple[str, str | None], ...]:
    if "=" not in path:
        return ()
    if path.startswith(_WEB):
        path = path.partition("?")[0]  # A signature may hold both / and =.
    folders = (part.partition("=") for part in path[len(root) :].split("/")[:-1])
    return tuple(
        (unquote(key), None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value))
        for key, equals, value in folders
        if key and equals
    )
