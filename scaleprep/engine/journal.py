"""What a job has read, run and written. Nothing is kept unless a run record is being made."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from scaleprep.engine.plan import Plan
    from scaleprep.formats.files import File


class Input(Protocol):
    @property
    def files(self) -> "Sequence[File]": ...

    @property
    def table(self) -> Any: ...

    @property
    def plan(self) -> "Plan": ...


@dataclass(frozen=True)
class Vocabulary:
    """A step's known values for a column of a plan."""

    plan: "Plan"
    step: str
    column: str
    is_unknown: Any
    """Gives a NumPy flag for each of an array's values."""


@dataclass
class Journal:
    inputs: dict[int, Input] = field(default_factory=dict)
    outputs: list[dict[str, Any]] = field(default_factory=list)
    passes: list[dict[str, Any]] = field(default_factory=list)
    vocabularies: dict[object, Vocabulary] = field(default_factory=dict)
    cluster: dict[str, Any] | None = None


_open: ContextVar[Journal | None] = ContextVar("scaleprep journal", default=None)


def current() -> Journal | None:
    return _open.get()


@contextmanager
def kept(journal: Journal | None) -> Iterator[None]:
    token = _open.set(journal)
    try:
        yield
    finally:
        _open.reset(token)


def note_input(reader: Input) -> None:
    if journal := current():
        journal.inputs[id(reader)] = reader


def note_output(path: object, rows: int, columns: int) -> None:
    if journal := current():
        journal.outputs.append({"path": str(path), "rows": rows, "columns": columns})
