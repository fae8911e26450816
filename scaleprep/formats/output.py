"""Output that appears whole or not at all, and replaces nothing unasked."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from scaleprep.errors import ScaleprepError
from scaleprep.formats.files import (
    FORMATS,
    UNFINISHED,
    File,
    PathLike,
    is_part,
    label,
    locate,
    suffixes,
)


@dataclass(frozen=True)
class Staging:
    """A hidden folder beside the output, in which the output is built under the name `out`."""

    system: AbstractFileSystem
    folder: str

    @contextmanager
    def create(self, name: str) -> Iterator[pa.NativeFile]:
        """Write a file under a name of its own, so that a task that runs twice does no harm."""
        if not isinstance(self.system, LocalFileSystem):
            with pa.PythonFile(self.system.open(f"{self.folder}/{name}", "wb"), "w") as sink:
                yield sink
            return
        attempt, final = Path(self.folder, uuid4().hex), Path(self.folder, name)
        with pa.OSFile(str(attempt), "w") as sink:
            yield sink
        final.parent.mkdir(parents=True, exist_ok=True)
        attempt.replace(final)


@dataclass(frozen=True)
class Destination:
    system: AbstractFileSystem
    path: str
    is_folder: bool
    overwrite: bool

    @classmethod
    def checked(
        cls, path: PathLike, *, is_folder: bool, overwrite: bool, inputs: Sequence[File] = ()
    ) -> "Destination":
        """Refuse now, before any work, whatever would be refused at the end."""
        if not os.fspath(path):
            raise ScaleprepError("The output path is empty. Name a file or folder.")
        system, located = locate(path)
        destination = cls(system, _real(system, located), is_folder, overwrite)
        for folder in {file.folder for file in inputs if type(file.system) is type(system)}:
            inside = folder and destination.path.startswith(f"{_real(system, folder)}/")
            if inside and not posixpath.basename(destination.path).endswith(".scaleprep"):
                raise ScaleprepError(
                    f"{destination} is inside the input folder, so it would be read along with it "
                    "from now on. Write elsewhere."
                )
        for file in inputs:
            for read in {_real(file.system, file.path), _real_folder(file.system, file.path)}:
                if type(file.system) is type(system) and f"{read}/".startswith(
                    f"{destination.path}/"
                ):
                    raise ScaleprepError(
                        f"Writing {destination} would replace the input {file}. Write elsewhere."
                    )
        with destination._explained():
            destination._require_replaceable()
        return destination

    def overlaps(self, other: "Destination") -> bool:
        first, second = sorted([f"{self.path}/", f"{other.path}/"], key=len)
        return type(self.system) is type(other.system) and second.startswith(first)

    def __str__(self) -> str:
        return label(self.system, self.path)

    def _require_replaceable(self) -> None:
        self.system.invalidate_cache()
        if not self.system.exists(self.path):
            parent = Path(self.path).parent
            if isinstance(self.system, LocalFileSystem):
                nearest = next(folder for folder in [parent, *parent.parents] if folder.exists())
                if not nearest.is_dir() or not os.access(nearest, os.W_OK):
                    raise ScaleprepError(
                        f"Cannot write {self}: {nearest} is not a writable folder."
                    )
            return
        if self.is_folder != self.system.isdir(self.path) or not (
            self.is_folder or self.system.isfile(self.path)
        ):
            wanted = "folder" if self.is_folder else "file"
            raise ScaleprepError(f"{self} exists and is not a {wanted}. Choose another path.")
        held = self._held() if self.is_folder else [self.path]
        if held and not self.overwrite:
            raise ScaleprepError(
                f"{self} already exists. Choose another path, or replace it with overwrite=True "
                "(--overwrite)."
            )
        strangers = [
            path
            for path in held
            if self.is_folder and not _belongs_to_table(path[len(self.path) :])
        ]
        if strangers:
            raise ScaleprepError(
                f"{self} holds files that are not parts of a table, such as "
                f"{label(self.system, strangers[0])}, so it is not replaced. Choose another path, "
                "or remove the folder yourself."
            )

    def _held(self) -> list[str]:
        return [path for path in self.system.find(self.path) if path.rstrip("/") != self.path]

    def put(self, content: bytes) -> None:
        """Write one file, whole or not at all."""
        with self.staged() as staging, staging.create("out") as sink:
            sink.write(content)

    @contextmanager
    def staged(self) -> Iterator[Staging]:
        parent, name = posixpath.split(self.path)
        staging = Staging(
            self.system, f"{parent or name}/.{name[:100]}.{uuid4().hex[:8]}.unfinished"
        )
        with self._explained():
            try:
                self.system.makedirs(staging.folder, exist_ok=True)
                yield staging
                self._require_replaceable()
                if isinstance(self.system, LocalFileSystem):
                    self._swap(Path(staging.folder))
                else:
                    self._move(staging.folder)
            finally:
                with suppress(OSError):
                    self.system.rm(staging.folder, recursive=True)

    def _swap(self, staging: Path) -> None:
        target, old = Path(self.path), staging / "old"
        try:
            if self.is_folder and target.exists():
                target.rename(old)
            (staging / "out").replace(target)
        except BaseException:
            if old.exists() and not target.exists():
                old.rename(target)
            raise

    def _move(self, staging: str) -> None:
        """An object store cannot rename a folder at once, so a marker stands while parts move."""
        if not self.is_folder:
            self.system.mv(f"{staging}/out", self.path)
            return
        marker, old = f"{self.path}/{UNFINISHED}", self._held()
        self.system.pipe_file(marker, b"")
        for path in set(old) - {marker}:
            self.system.rm_file(path)
        for path in self.system.find(f"{staging}/out"):
            self.system.cp_file(path, self.path + path.removeprefix(f"{staging}/out"))
        self.system.rm_file(marker)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ScaleprepError(
                f"Cannot write {self}: {error}. Check its permissions and the free space."
            ) from None


def _real(system: AbstractFileSystem, path: str) -> str:
    return (
        Path(path).resolve().as_posix() if isinstance(system, LocalFileSystem) else path.rstrip("/")
    )


def _real_folder(system: AbstractFileSystem, path: str) -> str:
    """Where a file is listed, though it may be a link to somewhere else."""
    folder, name = posixpath.split(path)
    return f"{_real(system, folder)}/{name}"


def _belongs_to_table(inside: str) -> bool:
    *folders, name = inside.strip("/").split("/")
    markers = (
        "_SUCCESS",
        "._SUCCESS.crc",
        UNFINISHED,
        ".DS_Store",
        "_metadata",
        "_common_metadata",
    )
    is_table = suffixes(name.removesuffix(".crc"))[0] in FORMATS and is_part(name)
    return all("=" in folder for folder in folders) and (is_table or name in markers)


def require_apart(destinations: Sequence[Destination]) -> None:
    for one, other in combinations(destinations, 2):
        if one.overlaps(other):
            raise ScaleprepError(
                f"The outputs {one} and {other} are the same, or one is inside the other. Give "
                "each a path of its own."
            )
