"""The one algebra: summarise each block, merge the summaries, finish."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice, pairwise
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from scaleprep.block import Block
from scaleprep.kernels import Ints

State = TypeVar("State")
Result = TypeVar("Result")
HEAD_ROWS = 4096


class Summary(ABC, Generic[State, Result]):
    """A frozen, hashable specification of something to learn from every row.

    The result must not depend on how rows are divided into blocks or how merges are nested.
    """

    size: ClassVar[int] = 100
    """The most bytes that a state takes."""
    needs_head: ClassVar[bool] = False

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]: ...

    def primed(self, head: Block) -> Self:
        """Fix, from the table's first `HEAD_ROWS` rows, whatever states must share to merge."""
        return self

    @abstractmethod
    def empty(self) -> State: ...

    @abstractmethod
    def update(self, state: State, block: Block) -> State:
        """Add a block. The state comes from `empty` or `update` and may be changed in place."""

    def pack(self, state: State) -> State:
        """Shrink a state after its last update, before it is merged or sent anywhere."""
        return state

    @abstractmethod
    def merge(self, left: State, right: State) -> State:
        """Combine two packed states without changing them, since Dask may run a task again."""

    @abstractmethod
    def finish(self, state: State) -> Result: ...

    # `By` works on arrays of states. A summary that can do these in bulk overrides all three.

    def summarise_runs(self, block: Block, bounds: Ints) -> NDArray[Any]:
        """One packed state for the rows between each two bounds."""
        runs = (block.slice(start, stop) for start, stop in pairwise(bounds))
        return np.fromiter((self.pack(self.update(self.empty(), run)) for run in runs), object)

    def merge_runs(self, states: NDArray[Any], bounds: Ints) -> NDArray[Any]:
        runs = (states[start:stop] for start, stop in pairwise(bounds))
        return np.fromiter((reduce(self.merge, run) for run in runs), object)

    def finish_each(self, states: NDArray[Any]) -> Any:
        return [self.finish(state) for state in states]


@dataclass(frozen=True)
class ColumnSummary(Summary[State, Result]):
    column: str

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)


Request = Summary[Any, Any] | Sequence[Summary[Any, Any]]
Learner = Generator[Request, Any, Result]
"""Yields a summary, or a list of them, and is sent the result, or a list of them."""


def together(learners: Iterable[Learner[Result]]) -> Learner[list[Result]]:
    """Run learners side by side, so that they share their passes. Always yields lists."""
    running = dict(enumerate(learners))
    replies: dict[int, Any] = dict.fromkeys(running)
    results: dict[int, Result] = {}
    while True:
        requests: dict[int, Request] = {}
        for index, reply in replies.items():
            try:
                requests[index] = running[index].send(reply)
            except StopIteration as finished:
                results[index] = finished.value
        if not requests:
            return [results[index] for index in running]
        lists = ([one] if isinstance(one, Summary) else one for one in requests.values())
        answers = iter((yield [summary for several in lists for summary in several]))
        replies = {
            index: next(answers) if isinstance(one, Summary) else list(islice(answers, len(one)))
            for index, one in requests.items()
        }


def answered(learner: Learner[Result], block: Block) -> Result:
    """Run a learner on one block, here and now."""
    running, answers = together([learner]), None
    while True:
        try:
            requests = running.send(answers)
        except StopIteration as finished:
            result: Result = finished.value[0]
            return result
        assert not isinstance(requests, Summary)
        primed = (summary.primed(block.slice(0, HEAD_ROWS)) for summary in requests)
        answers = [one.finish(one.pack(one.update(one.empty(), block))) for one in primed]


def asking(request: Request) -> Learner[Any]:
    """The learner that wants one thing and returns it."""
    return (yield request)
