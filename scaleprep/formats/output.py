"""Output that appears whole or not at all, and replaces nothing unasked."""

import os
import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import Any
from uuid import uuid4

import pyarrow as pa
from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem
from fsspec.spec import AbstractBufferedFile

from scaleprep.errors import ScaleprepError
from scaleprep.formats import leftovers, markers, progress, publishing
from scaleprep.formats.files import (
    FORMATS,
    File,
    PathLike,
    is_part,
    label,
    locate,
    stamp_of,
    suffixes,
)
from scaleprep.formats.progress import Published
from scaleprep.formats.shelf import Shelf, writing

_ATTEMPT = "attempt-"
Made = dict[str, tuple[int, str]]
"""Files by name, each with its size and stamp."""


@dataclass
class Staging:
    """A hidden folder beside the output, in which the output is built under the name `out`."""

    system: AbstractFileSystem
    folder: str
    earlier: Published | None = None
    """What is at the output's path, if an earlier run of this job put it there."""
    durable: bool = False
    """Whether finished files must outlast a crash of the machine."""
    made: Made = field(default_factory=dict)
    """Only these files are published. With none, the output stays as it is."""
    key: str | None = None
    rows: int = 0
    published: Callable[[], None] | None = None
    """Called once the output is in its place."""

    @property
    def shelf(self) -> Shelf:
        return Shelf(self.system, self.folder)

    @contextmanager
    def create(self, name: str) -> Iterator[pa.NativeFile]:
        """A file appears only once it is whole, so a task that runs twice does no harm."""
        on_disk = isinstance(self.system, LocalFileSystem)
        with (self._on_disk if on_disk else self._uploaded)(name) as sink:
            yield sink
        self.made[name] = _mark(self.system.info(f"{self.folder}/{name}"))

    def put(self, content: bytes) -> None:
        with self.create("out") as sink:
            sink.write(content)

    @contextmanager
    def _on_disk(self, name: str) -> Iterator[pa.NativeFile]:
        attempt = Path(self.folder, f"{_ATTEMPT}{uuid4().hex}")
        try:
            with pa.OSFile(str(attempt), "w") as sink:
                yield sink
            if self.durable:
                with attempt.open("rb+") as written:
                    os.fsync(written)
            # Never the staging folder itself, which a task that outlives its job would bring back.
            for folder in Path(name).parents[-2::-1]:
                Path(self.folder, folder).mkdir(exist_ok=True)
            attempt.replace(Path(self.folder, name))
        finally:
            attempt.unlink(missing_ok=True)

    @contextmanager
    def _uploaded(self, name: str) -> Iterator[pa.NativeFile]:
        upload = self.system.open(f"{self.folder}/{name}", "wb")
        with pa.PythonFile(upload, "w") as sink:
            try:
                yield sink
            except BaseException:
                if isinstance(upload, AbstractBufferedFile):  # Closing would store what there is.
                    upload.discard()
                    upload.closed = True
                raise

    def present(self) -> Made:
        self.system.invalidate_cache()
        found = self.system.find(self.folder, detail=True).items()
        return {path.removeprefix(f"{self.folder}/"): _mark(info) for path, info in found}


def _mark(info: dict[str, Any]) -> tuple[int, str]:
    return info["size"], str(stamp_of(info))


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
        destination = cls(system, real(system, located), is_folder, overwrite)
        for folder in {file.folder for file in inputs if type(file.system) is type(system)}:
            inside = folder and destination.path.startswith(f"{real(system, folder)}/")
            if inside and not posixpath.basename(destination.path).endswith(".scaleprep"):
                raise ScaleprepError(
                    f"{destination} is inside the input folder, so it would be read along with it "
                    "from now on. Write elsewhere."
                )
        for file, read in _places([one for one in inputs if type(one.system) is type(system)]):
            replaced = _is_within(system, read, destination.path)
            if replaced or (
                ".unfinished/" in read and leftovers.is_within_own(destination.path, read)
            ):
                raise ScaleprepError(
                    f"Writing {destination} would replace the input {file}. Write elsewhere."
                )
        with writing(destination):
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
        held = list(self._held()) if self.is_folder else [self.path]
        if held and not self.overwrite and not self._earlier():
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

    def _held(self) -> Made:
        """Without what an interrupted write has set aside."""
        aside = (self.is_folder and markers.ignored(self.system, self.path)) or ()
        found = self.system.find(self.path, detail=True).items()
        return {
            path: _mark(info)
            for path, info in found
            if path not in aside and not (self.is_folder and path.rstrip("/") == self.path)
        }

    def _earlier(self) -> Published | None:
        job = progress.current()
        earlier = job.earlier.get(str(self)) if job else None
        return earlier if earlier and earlier.files == sorted(self._held().values()) else None

    def put(self, content: bytes) -> None:
        """Write one file, whole or not at all."""
        with self.staged() as staging:
            staging.put(content)

    @contextmanager
    def staged(self) -> Iterator[Staging]:
        """Build the output in a block. Those of blocks inside it appear together with it."""
        with _batch() as batch:
            staging = batch.folders.enter_context(self._prepared())
            with writing(self):
                yield staging
            batch.built.append((self, staging))

    @contextmanager
    def _prepared(self) -> Iterator[Staging]:
        job = progress.current()
        resumable = bool(job and job.resume)
        folder = leftovers.beside(self.path, job.token if job else uuid4().hex[:8])
        staging, finished = Staging(self.system, folder, durable=resumable), False
        with writing(self):
            if job:
                job.begin()
            try:
                self._recover(staging, job.shelf.folder if job else folder)
                self.system.makedirs(folder, exist_ok=True)
                with leftovers.held(staging.shelf):
                    yield staging
                finished = True
            finally:
                if finished or not resumable:
                    staging.shelf.remove()

    def _recover(self, staging: Staging, spared: str) -> None:
        """Clear up after runs that were killed."""
        leftovers.restore(staging.shelf, self.path)
        leftovers.sweep(self.system, self.path, [staging.folder, spared])
        if self.is_folder and self.system.isdir(self.path):
            publishing.settle(self.system, self.path)
        for name in staging.shelf.listing() if staging.durable else ():
            if name.startswith(_ATTEMPT):
                staging.shelf.remove(name)
        staging.earlier = self._earlier()

    def _checked_parts(self, staging: Staging) -> list[str]:
        """All that can be done, or be refused, before anything is replaced."""
        self._require_replaceable()
        present = staging.present()
        parts = sorted(name for name in staging.made if name.partition("/")[0] == "out")
        if any(present.get(name, [None])[0] != staging.made[name][0] for name in parts):
            raise ScaleprepError(
                f"Parts of {self} went missing from {staging.shelf} before it was finished. Write "
                "it again, with no other run writing it, and where every worker sees that folder."
            )
        for name in present.keys() - staging.made.keys():
            if name.startswith("out/"):  # An earlier attempt divided its rows otherwise.
                self.system.rm_file(f"{staging.folder}/{name}")
        # Noted beforehand too, since the run may be killed the moment that it has published.
        self._note(staging, [present[name] for name in parts])
        return parts

    def _publish(self, staging: Staging, parts: Sequence[str]) -> None:
        if isinstance(self.system, LocalFileSystem):
            publishing.swap(staging.shelf, self.path)
            return
        if self.is_folder:
            publishing.move_in(staging.shelf, parts, self.path, self._held())
        else:
            self.system.cp_file(f"{staging.folder}/out", self.path)
        self.system.invalidate_cache()
        self._note(staging, self._held().values())

    def _note(self, staging: Staging, files: Iterable[tuple[int, str]]) -> None:
        if job := progress.current():
            job.publish(str(self), Published(staging.key, staging.rows, sorted(files)))


@dataclass
class _Batch:
    """Outputs that belong together, such as a table and its pipeline."""

    folders: ExitStack
    """Cleared only once all have appeared, since removing an old table takes long."""
    built: list[tuple[Destination, Staging]] = field(default_factory=list)

    def publish(self) -> None:
        ready = []
        for to, staging in self.built:
            if staging.made:
                with writing(to):
                    ready.append((to, staging, to._checked_parts(staging)))
        with publishing.uninterrupted() if len(ready) > 1 else nullcontext():
            for to, staging, parts in ready:
                with writing(to):
                    to._publish(staging, parts)
            for _, staging in reversed(self.built):
                if staging.published:
                    staging.published()


_open_batch: ContextVar[_Batch | None] = ContextVar("outputs being built", default=None)


@contextmanager
def _batch() -> Iterator[_Batch]:
    if outer := _open_batch.get():
        yield outer
        return
    with ExitStack() as folders:
        folders.callback(_open_batch.reset, _open_batch.set(batch := _Batch(folders)))
        yield batch
        batch.publish()


def real(system: AbstractFileSystem, path: str) -> str:
    return (
        Path(path).resolve().as_posix() if isinstance(system, LocalFileSystem) else path.rstrip("/")
    )


def _is_within(system: AbstractFileSystem, path: str, outer: str) -> bool:
    """Also where the disk ignores case, as it does on macOS."""
    start = f"{path}/"[: len(outer) + 1]
    if isinstance(system, LocalFileSystem) and start.lower() == f"{outer}/".lower():
        return Path(outer).exists() and Path(start).samefile(outer)
    return start == f"{outer}/"


def _places(files: Sequence[File]) -> Iterator[tuple[File, str]]:
    """Where each file is listed and, if it is a link, also where that leads."""
    folders: dict[str, str] = {}
    for file in files:
        folder, name = posixpath.split(file.path)
        if folder not in folders:
            folders[folder] = real(file.system, folder)
        yield file, f"{folders[folder]}/{name}"
        if isinstance(file.system, LocalFileSystem) and Path(file.path).is_symlink():
            yield file, real(file.system, file.path)


def _belongs_to_table(inside: str) -> bool:
    *folders, name = inside.strip("/").split("/")
    notes = (
        "_SUCCESS",
        "._SUCCESS.crc",
        markers.UNFINISHED,
        ".DS_Store",
        "_metadata",
        "_common_metadata",
    )
    is_table = suffixes(name.removesuffix(".crc"))[0] in FORMATS and is_part(name)
    return all("=" in folder for folder in folders) and (is_table or name in notes)


def require_apart(destinations: Sequence[Destination]) -> None:
    for one, other in combinations(destinations, 2):
        if one.overlaps(other):
            raise ScaleprepError(
                f"The outputs {one} and {other} are the same, or one is inside the other. Give "
                "each a path of its own."
            )
