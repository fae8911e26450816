"""What every format provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

import pyarrow as pa

from scaleprep.block import Block, BlockLimit
from scaleprep.config import MB
from scaleprep.schema import Column, Kind, Schema, Spelling, Value

T = TypeVar("T")
R = TypeVar("R")
LEAST_TASK_BYTES = 8 * MB
USUAL_TASK_BYTES = 256 * MB
MOST_TASKS = 5_000
steady_tasks: ContextVar[bool] = ContextVar("steady tasks", default=False)
"""Whether a file must be divided alike whatever is read with it, so that its summaries keep."""


class Piece(ABC):
    """A run of rows that can be read without any other. It must pickle."""

    @property
    @abstractmethod
    def size(self) -> int:
        """Roughly its bytes in memory, to share work out evenly."""

    @abstractmethod
    def blocks(self, columns: Sequence[str], limit: BlockLimit) -> Iterator[Block]: ...

    def overhead(self, columns: int) -> int:
        """Roughly the bytes that reading so many columns holds, however small the blocks are."""
        return 0

    @property
    def spans(self) -> Sequence[range] | None:
        """Its rows' numbers in their file, in runs that can be read apart. None if unknown."""
        return None

    @property
    def awaits(self) -> Any:
        """The key in the source's graph whose result `given` takes, if there is one."""
        return None

    def given(self, result: Any) -> "Piece":
        return self


@dataclass(frozen=True)
class Wrapper(Piece):
    """A piece that changes only the blocks of another."""

    piece: Piece

    @property
    def size(self) -> int:
        return self.piece.size

    def overhead(self, columns: int) -> int:
        return self.piece.overhead(columns)

    @property
    def spans(self) -> Sequence[range] | None:
        return self.piece.spans

    @property
    def awaits(self) -> Any:
        return self.piece.awaits

    def given(self, result: Any) -> Piece:
        return replace(self, piece=self.piece.given(result))


@dataclass(frozen=True)
class Source:
    schema: Schema
    pieces: Sequence[Piece]
    columnar: bool = True
    """Whether reading fewer columns takes proportionally less time."""
    graph: Mapping[Any, Any] = field(default_factory=dict)
    owned: object = None
    """Whatever must live as long as the pieces are read, such as their scratch folder."""
    folders: Schema | None = None
    """The columns that the file's writer put in the names of its folders."""


@dataclass(frozen=True)
class Wanted:
    """What the user, or a fitted pipeline, says of a column."""

    kind: Kind | None = None
    levels: tuple[Value, ...] | None = None
    type: pa.DataType | None = None
    spelling: Spelling = field(default_factory=Spelling)
    carried: bool = False
    """No step uses the column, so it gets the type only if that changes no value."""

    @classmethod
    def like(cls, trained: Column, carried: bool = False) -> "Wanted":
        """A column that was empty or in doubt in training says nothing of its kind."""
        if pa.types.is_null(trained.type) or trained.doubt:
            stored = pa.string() if trained.doubt and not trained.unreadable else None
            return cls("nominal" if stored else None, type=stored, spelling=trained.spelling)
        # Undeclared values are an error only where their place in the order would be needed.
        levels = trained.levels if trained.kind == "ordinal" else None
        return cls(trained.kind, levels, trained.type, trained.spelling, carried)


class RunTasks(Protocol):
    """Calls a function on each item, in parallel, wherever work runs."""

    def __call__(self, function: Callable[[T], R], items: Sequence[T], label: str) -> list[R]: ...


@dataclass(frozen=True)
class Options:
    """The options of `read` that say how files are laid out. None leaves one to be found."""

    format: str | None = None
    separator: str | None = None
    quote: str | None = None
    escape: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    names: Sequence[str] | None = None
    skip: int | None = None
    footer: int | None = None
    sheet: str | None = None
    spare_name: str | None = None
    """The one of `names` that a file may lack: the target, which new data does not have."""


@dataclass(frozen=True)
class Opened:
    """Files of which only the headers have been read."""

    names: list[str]
    sources: Callable[[Mapping[str, Wanted], RunTasks, int], list[Source]]
    """Gives a source for each file, from what is wanted, a way to run tasks and the block size."""
    settles_kinds: bool = False
    """Whether the sources come out as wanted, having read every row."""
    dates_are_text: bool = False
    """Whether the format has types, but none for dates."""


def task_size(total: int) -> int:
    """Bytes for one task: enough tasks to keep workers even, few enough to cost nothing."""
    if steady_tasks.get():
        return 8 * LEAST_TASK_BYTES
    return max(min(max(total // 16, LEAST_TASK_BYTES), USUAL_TASK_BYTES), total // MOST_TASKS)


def bundled(items: Sequence[T], sizes: Sequence[int], target: int) -> list[list[T]]:
    """Consecutive items in bundles of about the target size."""
    bundles: list[list[T]] = []
    held = 0
    for item, size in zip(items, sizes, strict=True):
        if not bundles or held + size // 2 > target:
            bundles.append([])
            held = 0
        bundles[-1].append(item)
        held += size
    return bundles
