"""Every summary gives one result, however rows fall into blocks and however merges nest."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import settings

from scaleprep.block import Block
from scaleprep.summaries import By, Counts, Missing, Moments, Ranks, Rows, Zoom
from scaleprep.summaries.clusters import NearestSums, Sampled
from scaleprep.summaries.draws import Arrivals, Draw, LeastKeys, Strata
from scaleprep.summaries.matrices import CoMoments
from scaleprep.summaries.values import ByValue, TargetByValue
from scaleprep.testing import check_summary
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
    ByValue("count"),
    TargetByValue("color", "skewed", None, 3, 1),
    TargetByValue("count", "label", pa.array(["a", "b", "c"]), 3, 1),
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


@pytest.mark.parametrize("summary", SUMMARIES, ids=lambda summary: repr(summary)[:28])
def test_keeps_the_laws(summary):
    check_summary(summary, TABLE, trials=settings().max_examples)
