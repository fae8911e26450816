import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats.contingency import association

import scaleprep as sp
from tests.helpers import mixed, refused

NUMBERS = ["id", "normal", "skewed", "count", "single", "rank"]


def by_pair(data, *arguments, **options):
    rows = sp.correlations(data, *arguments, **options).to_pylist()
    return {(row["left"], row["right"]): row for row in rows}


@pytest.mark.parametrize("method", ["pearson", "spearman"])
@pytest.mark.parametrize("block_rows", [None, 37])
def test_numbers_agree_with_pandas(method, block_rows, tiny_tasks):
    table = mixed(700).select(NUMBERS)
    frame = table.to_pandas()
    frame = frame.replace(np.inf, np.nan if method == "pearson" else 1e300)
    expected, found = (
        frame.corr(method),
        by_pair(sp.read(table, block_rows=block_rows), method=method),
    )
    assert len(found) == 15
    for (a, b), row in found.items():
        assert row["value"] == pytest.approx(expected[a][b], abs=1e-12)
        assert row["rows"] == len(frame[[a, b]].dropna())
    strengths = [abs(row["value"]) for row in found.values()]
    assert strengths == sorted(strengths, reverse=True)


@settings(max_examples=25)
@given(
    st.lists(st.tuples(*[st.none() | st.integers(-2, 2)] * 3), max_size=12),
    st.sampled_from(["pearson", "spearman"]),
)
def test_any_gaps_and_ties(rows, method):
    table = pa.table({n: pa.array([row[i] for row in rows], "int64") for i, n in enumerate("abc")})
    expected = table.to_pandas().corr(method)
    for (a, b), row in by_pair(sp.read(table, block_rows=5), method=method).items():
        value = np.nan if row["value"] is None else row["value"]
        assert value == pytest.approx(expected[a][b], abs=1e-12, nan_ok=True)


def test_offsets_and_huge_values_outside_the_shared_rows_cost_no_digits():
    x, noise = np.random.default_rng(0).normal(size=(2, 400))
    y, gone = x + noise, np.arange(400) % 4 > 0
    table = {"x": np.where(gone, 1e14, x), "y": np.where(gone, np.nan, y), "far": 1e9 + noise}
    found = by_pair(sp.read(table, block_rows=64))
    assert found["x", "y"]["value"] == pytest.approx(np.corrcoef(x[~gone], y[~gone])[0, 1])
    assert found["y", "far"]["value"] == pytest.approx(np.corrcoef(noise[~gone], y[~gone])[0, 1])


def test_spearman_keeps_its_bound_on_many_sorted_skewed_values():
    rng = np.random.default_rng(0)
    x = np.sort(rng.lognormal(0, 4, 40_000))
    frame = pd.DataFrame({"x": x, "y": np.log(x) + rng.normal(0, 3, len(x)), "rare": x * (x > 999)})
    frame.loc[::3, "y"] = np.nan
    expected = frame.corr("spearman")
    for (a, b), row in by_pair(frame, method="spearman").items():
        assert row["value"] == pytest.approx(expected[a][b], abs=1e-4)


def test_nominal_and_mixed_pairs(tiny_tasks):
    table = mixed(700).select(["normal", "color", "label", "id"])
    frame, found = table.to_pandas(), by_pair(sp.read(table, block_rows=50))
    crossed = pd.crosstab(frame["color"], frame["label"]).to_numpy()
    assert found["color", "label"]["value"] == pytest.approx(association(crossed))
    assert found["color", "label"]["rows"] == crossed.sum()
    for pair, number, nominal in [(("normal", "color"), 0, 1), (("label", "id"), 1, 0)]:
        both = frame[list(pair)].dropna()
        means = both.groupby(pair[nominal])[pair[number]].transform("mean")
        assert found[pair]["method"] == "correlation_ratio"
        assert found[pair]["value"] == pytest.approx(means.std() / both[pair[number]].std())


def test_ordinals_go_by_their_order_and_rare_values_are_pooled():
    table = {"size": list("SML") * 500, "n": [1, 2, 3] * 500, "id": [f"r{i}" for i in range(1500)]}
    found = by_pair(sp.read(table, types={"size": list("SML")}))
    assert (found["size", "n"]["method"], found["size", "n"]["value"]) == (
        "pearson",
        pytest.approx(1),
    )
    assert "'id'" in found["n", "id"]["note"]


def test_nothing_to_compare_and_bad_input():
    assert len(sp.correlations({"x": [1, 2]})) == 0
    assert sp.correlations(mixed(50).slice(0, 0))["value"].null_count == 36
    with refused("kendall"):
        sp.correlations({"x": [1]}, method="kendall")
    with refused("'basket'", "Leave it out"):
        sp.correlations({"x": [1], "basket": [["a"]]}, ["x", "basket"])
    with refused("1,000", "columns="):
        sp.correlations({f"x{i}": [1] for i in range(1001)})


def test_rank_takes_a_continuous_target():
    table = mixed(2000).select(["normal", "count", "color", "single"])
    scores = {
        row["column"]: row["score"] for row in sp.rank(table, "single", "correlation").to_pylist()
    }
    expected = {a: abs(row["value"]) for (a, b), row in by_pair(table).items() if b == "single"}
    assert scores == pytest.approx(expected)
    with refused("continuous"):
        sp.rank(table, "single")
