from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

import scaleprep as sp
from tests.helpers import as_dict, refused


def mdl_in_memory(x, y, better_encoding=False):
    values, places = np.unique(x, return_inverse=True)
    counts = np.zeros((len(values), y.max() + 1))
    np.add.at(counts, (places, y), 1)

    def cuts(low, high):
        total, left = counts[low:high].sum(axis=0), counts[low : high - 1].cumsum(axis=0)
        if not len(left):
            return []
        sides, n = np.array([left, total - left]), total.sum()
        each, whole = entropy(sides, base=2, axis=2), entropy(total, base=2)
        gains = whole - (each * sides.sum(axis=2)).sum(axis=0) / n
        best, k = np.argmax(gains >= gains.max() - 1e-13), np.count_nonzero(total)
        cost = np.log2(len(left) if better_encoding else n - 1) + np.log2(3.0**k - 2) - k * whole
        if gains[best] <= max(cost + (sides[:, best] > 0).sum(axis=1) @ each[:, best], 1e-9) / n:
            return []
        at = low + best + 1
        return [*cuts(low, at), values[at - 1] / 2 + values[at] / 2, *cuts(at, high)]

    return cuts(0, len(values))


def errors(x, y, cuts):
    bins = np.searchsorted(cuts, x)
    return sum((bins == b).sum() - np.bincount(y[bins == b]).max() for b in set(bins))


def noisy(rows, seed, classes=3, shape="normal"):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=rows)
    y = (np.sin(2 * z) * np.arange(classes)[:, None] + rng.gumbel(size=(classes, rows))).argmax(
        axis=0
    )
    shapes = {
        "normal": z,
        "rounded": z.round(1),
        "far": np.where(np.arange(rows) < 5000, z, 1e9 + z),
    }
    return shapes[shape], y


PAIRS = st.lists(
    st.tuples(st.integers(0, 9), st.integers(0, 2), st.sampled_from([1, 1, 9])), max_size=14
)


def unpacked(pairs):
    x, y, copies = np.array([(0, 0, 1), (9, 1, 1), *pairs]).T
    return np.repeat(1e-9 * x + 1 + (x > 6), copies), np.repeat(y, copies)


@given(PAIRS, st.booleans())
def test_mdl_on_small_tables(pairs, better):
    x, y = unpacked(pairs)
    step = sp.Discretize("mdl", better_encoding=better).fit({"x": x, "y": y}, "y")
    assert step.cuts_["x"].tolist() == mdl_in_memory(x, y, better)


@pytest.mark.parametrize("classes", [2, 12])
@pytest.mark.parametrize("shape", ["normal", "rounded", "far"])
def test_mdl_is_exact_without_holding_the_column(shape, classes, monkeypatch, tiny_tasks):
    monkeypatch.setattr("scaleprep.learners.class_cuts.HELD_COUNTS", 4000)
    x, y = noisy(60_000, 0, classes, shape)
    order = np.argsort(y, kind="stable") if shape == "normal" else np.arange(len(y))
    data = sp.read({"x": x[order], "y": y[order]}, block_rows=999)
    assert sp.Discretize("mdl").fit(data, "y").cuts_["x"].tolist() == mdl_in_memory(x, y)
    better = sp.Discretize("mdl", better_encoding=True).fit(data, "y").cuts_["x"]
    assert set(mdl_in_memory(x, y, True)) <= set(better)


@given(PAIRS, st.integers(2, 4))
def test_the_fewest_errors_are_those_of_brute_force(pairs, bins):
    x, y = unpacked(pairs)
    cuts = sp.Discretize("error", bins=bins).fit({"x": x, "y": y}, "y").cuts_["x"]
    tries = (own for size in range(bins) for own in combinations(np.unique(x)[:-1], size))
    assert (errors(x, y, cuts), len(cuts)) == min((errors(x, y, own), len(own)) for own in tries)


@pytest.mark.parametrize("shape", ["normal", "far"])
def test_many_rows_err_by_at_most_a_thousandth_more(shape, monkeypatch):
    x, y = noisy(50_000, 1, 3, shape)
    exact = sp.Discretize("error", bins=6).fit({"x": x, "y": y}, "y").cuts_["x"]
    monkeypatch.setattr("scaleprep.learners.class_cuts.HELD_COUNTS", 4000)
    rough = sp.Discretize("error", bins=6).fit({"x": x, "y": y}, "y").cuts_["x"]
    assert 0 <= errors(x, y, rough) - errors(x, y, exact) <= 50


@pytest.mark.parametrize("method", ["mdl", "error"])
def test_gaps_infinities_huge_integers_and_unlabelled_rows(method):
    y = ["a"] * 20 + ["b"] * 20 + [None] * 9
    table = {
        "f": pa.array([-np.inf, None, np.nan, *range(3, 39), np.inf, *[0] * 9], pa.float32()),
        "i": [2**62 + i for i in range(49)],
        "u": np.arange(49, dtype="u8") + np.uint64(2**63 - 5),
        "none": [None] * 49,
        "y": y,
    }
    step = sp.Discretize(method)
    assert as_dict(step.fit_transform(table, "y"))["i"][18:22] == [0, 0, 1, 1]
    assert {name: cuts.tolist() for name, cuts in step.cuts_.items()} == {
        "f": [19.5],
        "i": [2**62 + 19],
        "u": [2**63 + 14],
        "none": [],
    }
    with refused("needs a target"):
        step.fit(table)
