"""The manual's examples work, and the checks catch the usual mistakes."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import pytest

import scaleprep as sp
from scaleprep.extend import ColumnSummary, Step, floats, wrap
from scaleprep.testing import check_step, check_summary, example_table


@pytest.mark.parametrize("step", [sp.DateParts(holidays="US"), sp.TargetEncode()], ids=repr)
def test_steps_can_be_checked_on_other_data(step):
    times = [datetime(2024, 1, 1) + timedelta(hours=31 * i) if i % 7 else None for i in range(60)]
    table = example_table(60).select(["color", "label"]).append_column("at", [times])
    check_step(step, table, needs_classes=isinstance(step, sp.TargetEncode))


@dataclass(eq=False, repr=False)
class CountsInBlock(Step):
    def learn(self, column):
        yield from ()
        return {}

    def apply(self, learned, values):
        return [wrap(floats(values) + len(values))]


@dataclass(frozen=True)
class Sizes(ColumnSummary):
    in_place: bool

    def empty(self):
        return []

    def update(self, state, block):
        return [*state, len(block)]

    def merge(self, left, right):
        if self.in_place:
            left += right
            return left
        return left + right

    def finish(self, state):
        return sum(state) if self.in_place else max(state)


def test_the_checks_catch_mistakes():
    with pytest.raises(AssertionError, match="block_size"):
        check_step(CountsInBlock())
    with pytest.raises(AssertionError, match="changed a state"):
        check_summary(Sizes("id", in_place=True))
    with pytest.raises(AssertionError, match="differ from one"):
        check_summary(Sizes("id", in_place=False))
