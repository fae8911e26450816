"""Every summary gives one result, however rows fall into blocks and however merges nest."""

import copy
import dataclasses
import pickle
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scaleprep.block import Block
from scaleprep.summaries import By, Counts, Measures, Missing, Moments, Ranks, Rows, Zoom
from scaleprep.summaries.clusters import NearestSums, Sampled
from scaleprep.summaries.draws import Arrivals, Draw, LeastKeys, Strata
from scaleprep.summaries.matrices import CoMoments, Scatter
from tests.helpers import mixed

ROWS = 30_000
TABLE = mixed(ROWS).sort_by("normal").combine_chunks()
WHOLE = Block({name: TABLE[name].chunk(0) for name in TABLE.column_names}, range(ROWS), origin=0)
STRATA = Strata(("color", "flag"), "rank")
CENSUS = STRATA.pack(STRATA.update(STRATA.empty(), WHOLE))
WINDOWS = np.tile([*np.array([1e-5, 1e-4]).view(np.int64), 52, 0], (len(CENSUS.rows), 1))
MATRIX = ("single", "rank", "id")
SUMMARIES = [
    Rows(),
    Missing("skewed"),
    Moments("normal"),
    Moments("skewed"),
    Moments("count"),
    Ranks("normal"),
    Ranks("skewed"),
    Ranks("count"),
    Ranks("single"),
    Zoom.between("normal", np.array([4.0, 7.0]), np.array([4.5, 7.1])),
    Counts("color"),
    Counts("skewed"),
    Counts("flag"),
    By(("color", "flag"), (Moments("normal"), Counts("label"), Rows())),
    STRATA,
    Arrivals(Draw.of(STRATA, CENSUS.hashes, 1, replace=True), WINDOWS, (1, 9)),
    LeastKeys(("normal",), 1, 500),
    CoMoments(MATRIX),
    CoMoments(MATRIX, diagonal=True),
    CoMoments(MATRIX, onto=np.ones((3, 2))),
    Sampled(MATRIX, 0.01, 1),
    NearestSums(MATRIX, np.ones(3), np.ones(3), np.eye(3) * 999, 20),
]


def state_of(summary, *blocks):
    state = summary.empty()
    for block in blocks:
        state = summary.update(state, block)
    return summary.pack(state)


def assert_alike(a, b):
    if isinstance(a, Measures):
        for figure in ("count", "missing", "infinite", "min", "max", "mean", "skew", "kurtosis"):
            np.testing.assert_allclose(getattr(a, figure), getattr(b, figure), 1e-9, 1e-11)
        np.testing.assert_allclose(a.std(1), b.std(1), 1e-12)
    elif isinstance(a, Scatter):
        assert_alike([a.rows, a.mean, a.products], [b.rows, b.mean, b.products])
    elif dataclasses.is_dataclass(a):
        assert_alike(list(vars(a).values()), list(vars(b).values()))
    elif isinstance(a, list | tuple) or (isinstance(a, np.ndarray) and a.dtype == object):
        for pair in zip(a, b, strict=True):
            assert_alike(*pair)
    elif isinstance(a, pa.Array):
        assert a.equals(b)
    elif np.asarray(a).dtype.kind == "f":
        np.testing.assert_allclose(a, b, 1e-9, 1e-9)
    else:
        np.testing.assert_array_equal(a, b)


@pytest.mark.parametrize("summary", SUMMARIES, ids=lambda summary: repr(summary)[:28])
@given(cuts=st.lists(st.integers(0, ROWS), max_size=5), random=st.randoms(use_true_random=False))
def test_any_blocks_merged_in_any_order_give_the_same(summary, cuts, random):
    summary = summary.primed(WHOLE.slice(0, 4096))
    blocks = [WHOLE.slice(a, b) for a, b in pairwise([0, *sorted(cuts), ROWS])]
    states = [state_of(summary, *blocks[:2]), *(state_of(summary, one) for one in blocks[2:])]
    states.append(state_of(summary))
    while len(states) > 1:
        random.shuffle(states)
        states.append(summary.merge(states.pop(), states.pop()))
    assert_alike(summary.finish(states[0]), summary.finish(state_of(summary, WHOLE)))


@pytest.mark.parametrize("summary", SUMMARIES, ids=lambda summary: repr(summary)[:28])
@pytest.mark.parametrize("cut", [100, ROWS // 2])
def test_merging_changes_neither_side(summary, cut):
    summary = pickle.loads(pickle.dumps(summary.primed(WHOLE.slice(0, 4096))))
    sides = [state_of(summary, WHOLE.slice(0, cut)), state_of(summary, WHOLE.slice(cut, ROWS))]
    before = copy.deepcopy(sides)
    summary.finish(summary.merge(*sides))
    assert_alike(sides, before)
