"""What every summary must do: give one result, however rows fall into blocks and merges nest."""

import copy
import dataclasses
from itertools import pairwise
from random import Random
from typing import Any

import numpy as np
import pyarrow as pa

from scaleprep.block import Block
from scaleprep.dataset import Data, read
from scaleprep.schema import require_columns
from scaleprep.summaries import Measures, Summary
from scaleprep.summaries.base import HEAD_ROWS
from scaleprep.summaries.matrices import Scatter
from scaleprep.testing.tables import example_table, sent


def check_summary(
    summary: Summary[Any, Any], data: Data = None, *, trials: int = 20, seed: int = 0
) -> None:
    """Raise an AssertionError unless the summary keeps the laws that the engine relies on.

    Args:
        summary: Its states and results are compared field by field, floats to within 1e-9.
        data: Rows with the summary's columns. The default is `example_table`.
        trials: How many random ways to cut the rows into blocks and merge their states.
        seed: Another number gives other ways.

    >>> from scaleprep.extend import Moments
    >>> check_summary(Moments("normal"))
    """
    table = example_table() if data is None else read(data).to_arrow()
    require_columns(summary.columns, table.column_names)
    assert type(summary).__hash__ is not None, "A summary must be a frozen dataclass."
    rows, random = len(table), Random(seed)
    columns = {name: table[name].combine_chunks() for name in summary.columns}
    whole = Block(columns, range(rows), origin=0)
    summary = sent(summary.primed(whole.slice(0, HEAD_ROWS)))

    for cut in (rows // 300, rows // 2):
        sides = [_state(summary, whole.slice(0, cut)), _state(summary, whole.slice(cut, rows))]
        before = copy.deepcopy(sides)
        summary.finish(summary.merge(*sides))
        _assert_alike(sides, before, "Merging or finishing changed a state.")

    expected = summary.finish(sent(_state(summary, whole)))
    for _ in range(trials):
        # The ends are favoured, which gives blocks of no rows and of one.
        ends = [0, min(1, rows), rows]
        cuts = [random.choice([*ends, *random.choices(range(rows + 1), k=9)]) for _ in range(5)]
        bounds = [0, *sorted(cuts[: random.randint(0, 5)]), rows]
        blocks = [whole.slice(start, stop) for start, stop in pairwise(bounds)]
        states = [_state(summary, *blocks[:2]), *(_state(summary, one) for one in blocks[2:])]
        states.append(_state(summary))
        while len(states) > 1:
            random.shuffle(states)
            states.append(summary.merge(states.pop(), states.pop()))
        _assert_alike(summary.finish(states[0]), expected, f"Blocks at {bounds} differ from one.")


def _state(summary: Summary[Any, Any], *blocks: Block) -> Any:
    state = summary.empty()
    for block in blocks:
        state = summary.update(state, block)
    return summary.pack(state)


def _assert_alike(a: Any, b: Any, why: str) -> None:
    if isinstance(a, Measures):
        for name in ("count", "missing", "infinite", "min", "max", "mean", "skew", "kurtosis"):
            np.testing.assert_allclose(getattr(a, name), getattr(b, name), 1e-9, 1e-11, err_msg=why)
        np.testing.assert_allclose(a.std(1), b.std(1), 1e-12, err_msg=why)
    elif isinstance(a, Scatter):
        _assert_alike([a.rows, a.mean, a.products], [b.rows, b.mean, b.products], why)
    elif dataclasses.is_dataclass(a):
        _assert_alike(vars(a), vars(b), why)
    elif isinstance(a, dict):
        assert a.keys() == b.keys(), why
        _assert_alike(list(a.values()), [b[key] for key in a], why)
    elif isinstance(a, list | tuple) or (isinstance(a, np.ndarray) and a.dtype == object):
        assert len(a) == len(b), why
        for left, right in zip(a, b, strict=True):
            _assert_alike(left, right, why)
    elif isinstance(a, pa.Array | pa.Table):
        assert a.equals(b), why
    elif np.asarray(a).dtype.kind == "f":
        np.testing.assert_allclose(a, b, 1e-9, 1e-9, err_msg=why)
    else:
        np.testing.assert_array_equal(a, b, why)
