import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scaleprep.block import Block
from scaleprep.summaries.base import answered, asking
from scaleprep.summaries.distinct import Distinct, RepeatedRows
from scaleprep.testing import check_summary


def summarised(summary, **columns):
    columns = {name: pa.array(values) for name, values in columns.items()}
    return answered(asking(summary), Block(columns, range(len(columns["x"])), origin=0))


@pytest.mark.parametrize(
    "summary",
    [
        *(Distinct(name, capacity) for name in ("x", "t", "items") for capacity in (5, 10_000)),
        *(RepeatedRows(("x", "t", "items"), capacity) for capacity in (50, 10_000)),
    ],
    ids=repr,
)
def test_blocks_and_merges_change_nothing(summary):
    rng = np.random.default_rng(0)
    words = [None if n > 30 else f"w{n}" for n in rng.zipf(1.5, 900)]
    x = rng.choice([0.0, -0.0, np.nan, np.inf, *range(1, 9)], 900)
    items = [word and [word, "a"] for word in words]
    check_summary(summary, {"x": x, "t": words, "items": items}, trials=5)


@settings(max_examples=30)
@given(st.lists(st.sampled_from([None, "", "a", "é", "long enough text"]), min_size=1))
def test_text_counts_alike_however_it_is_held(texts):
    plain = pa.array(texts, pa.string())
    present = [text for text in texts if text is not None]
    for held in (plain, plain.dictionary_encode(), plain.dictionary_encode("encode")):
        found = summarised(Distinct("x"), x=held)
        counts = dict(zip(found.values.to_pylist(), found.counts, strict=True))
        assert counts == {text: texts.count(text) for text in present}
        assert found.missing == texts.count(None)
        lengths = list(map(len, present))
        assert found.lengths == ((min(lengths), max(lengths), sum(lengths)) if present else None)
        assert summarised(RepeatedRows(("x",)), x=held).count == len(texts) - len(set(texts))


@pytest.mark.parametrize("size", [10_002, 70_000, 300_000, 2_000_000])
def test_estimates_are_within_two_percent_on_patterned_values(size):
    n = np.arange(size)
    for values in (n, n << 32, n * 1000 - size, n.astype(float), n / 100, 1e9 + n / 1024):
        found = summarised(Distinct("x"), x=values)
        assert found.values is None
        assert abs(found.distinct / size - 1) < 0.02


def test_rows_on_a_grid_do_not_collide():
    grid = np.indices((21, 21, 21, 21)).reshape(4, -1) - 10
    for values in (grid, grid / 2):
        columns = dict(zip("xyzw", values, strict=True))
        assert summarised(RepeatedRows(tuple(columns), 1 << 18), **columns).at_most == 0


@pytest.mark.parametrize("copies", [np.arange(0), np.arange(9_000), np.zeros(60_000, int)], ids=len)
def test_repeats_past_the_capacity_keep_their_bounds(copies):
    found = summarised(RepeatedRows(("x",), 1 << 14), x=np.append(np.arange(200_000), copies))
    assert found.at_least <= len(copies) <= found.at_most < len(copies) + 15_000
    assert found.count == pytest.approx(len(copies), rel=0.1)
