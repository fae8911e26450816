import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scaleprep as sp
from scaleprep.steps import impute
from tests.helpers import as_dict, assert_same, mixed, refused

OF_A_GROUP = {
    "mean": lambda x: x.mean(),
    "median": lambda x: x.quantile(0.5, interpolation="lower"),
    "mode": lambda x: x.mode().min(),
}


def test_missing_as_a_category():
    table = {"c": ["missing", None], "zip": [0, None], "on": [True, None], "x": [1, None]}
    data = sp.read(table, types={"zip": "nominal"})
    assert as_dict(sp.Impute("category").fit_transform(data)) == table | {
        "c": ["missing", "(missing)"],
        "zip": ["0", "(missing)"],
    }
    prep = sp.Pipeline([sp.Impute("category", value="?", columns="on"), sp.OneHot(columns="on")])
    assert as_dict(prep.fit_transform(data))["on=?"] == [False, True]
    with refused("'x' is numeric"):
        sp.Impute("category", columns="x").fit(data)


@settings(max_examples=12)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["a", "b", None]), st.integers(0, 1), st.none() | st.integers(-9, 9)
        ),
        max_size=40,
    ),
    st.sampled_from(list(OF_A_GROUP)),
)
def test_groups_against_pandas(rows, method):
    g, h, x = map(list, zip(("a", 0, 1), *rows, strict=True))
    frame, measure = (
        pd.DataFrame({"g": g, "h": h, "x": pd.Series(x, dtype=float)}),
        OF_A_GROUP[method],
    )
    fills = frame.groupby(["g", "h"], dropna=False).x.transform(measure).fillna(measure(frame.x))
    step = sp.Impute(method, by=["g", "h"])
    result = step.fit_transform(sp.read({"g": g, "h": h, "x": x}, block_rows=6))
    np.testing.assert_allclose(as_dict(result)["x"], frame.x.fillna(fills), atol=1e-12)
    unseen = step.transform({"g": ["new"], "h": [0], "x": [None]})
    assert as_dict(unseen)["x"] == pytest.approx([measure(frame.x)])


@pytest.mark.parametrize("shape", ["skewed", "wild", "huge", "single"])
def test_group_medians_are_exact(shape, tiny_tasks):
    rng = np.random.default_rng(0)
    groups = np.sort(rng.zipf(1.5, 40_000) % 3_000)
    x = {
        "skewed": rng.lognormal(0, 4, 40_000) - 1,
        "wild": rng.choice([-1, 1], 40_000) * 10 ** rng.uniform(-300, 300, 40_000),
        "huge": rng.integers(2**62, 2**62 + 999, 40_000),
        "single": rng.normal(size=40_000).astype("f4"),
    }[shape]
    step = sp.Impute("median", by="g").fit(sp.read({"g": groups, "x": x}, block_rows=9_000))
    parts = np.split(x, np.flatnonzero(np.diff(groups)) + 1)
    assert step.group_fills_["x"].to_pylist() == [np.sort(p)[(len(p) - 1) // 2] for p in parts]


def test_filling_by_the_class_acts_in_training_only():
    table = {"x": [1, 2, None, 9, None], "c": ["u", "u", None, "v", None], "y": list("aaabb")}
    step = sp.Impute("mean", by="y")
    trained = step.fit_transform(table, "y")
    assert as_dict(trained) == table | {"x": [1, 2, 1.5, 9, 9], "c": list("uuuvv")}
    for new in (table, {"x": table["x"], "c": table["c"]}):
        result = step.transform(new)
        assert (as_dict(result)["x"], as_dict(result)["c"]) == ([1, 2, 4, 9, 4], list("uuuvu"))
        assert result.schema["x"].type == trained.schema["x"].type


def test_keys_may_be_kept_and_are_read_as_in_training(file):
    prep = sp.Pipeline([sp.Impute("median", by="zip")], keep="zip")
    prep.fit(file("zip,x\n01,1\nA1,5\nA1,5\n7,3\n"))
    assert as_dict(prep.transform(file("zip,x\n7,\n", "new.csv")))["x"] == [3]
    with refused("lacks 'zip'"):
        prep.transform({"x": [None]})


@pytest.mark.parametrize(
    "options",
    [{"method": m, "by": "g"} for m in OF_A_GROUP] + [{"method": "neighbors", "k": 1}],
    ids=str,
)
def test_types_survive(options):
    def column(low, high, stored=None):
        return pa.array([low, low, None, high, high, None], stored)

    table = {
        "g": list("aaabbb"),
        "price": column(Decimal("0.10"), Decimal("7.25")),
        "narrow": column(Decimal("0.5"), Decimal("7.5"), pa.decimal64(5, 1)),
        "small": column(1, 101, pa.int8()),
        "single": column(0.5, 2.5, pa.float32()),
        "on": column(True, False),
        "size": column("S", "L"),
    }
    data = sp.read(table, types={"size": ["S", "M", "L"]})
    result = sp.Impute(**options).fit_transform(data).to_arrow()
    assert result.schema.types == data.to_arrow().schema.types
    assert result.take([2, 5]).to_pylist() == result.take([0, 3]).to_pylist()


def test_neighbors_against_brute_force():
    rng = np.random.default_rng(0)
    whole = rng.normal(size=(300, 3)) * [1, 10, 1000]
    kinds, x = rng.choice(list("abc"), 300), whole.copy()
    x[:40, 0], x[20:40, 1] = np.nan, np.nan
    table = {"a": x[:, 0], "b": x[:, 1], "c": x[:, 2], "kind": kinds, "y": whole[:, 0]}
    result = sp.Impute("neighbors", k=3).fit_transform(sp.read(table, block_rows=16), "y")
    scaled = x / (np.nanmax(x, 0) - np.nanmin(x, 0))
    gaps = np.nansum((scaled[:40, None] - scaled[40:]) ** 2, 2) + (kinds[:40, None] != kinds[40:])
    np.testing.assert_allclose(as_dict(result)["a"][:40], x[40:, 0][gaps.argsort()[:, :3]].mean(1))


def test_a_model_finds_numbers_and_categories(tmp_path):
    rng = np.random.default_rng(0)
    z, hidden = rng.integers(0, 40, 1500), rng.random((3, 1500)) < 0.1
    truth = {"x": 1e9 + (z - 20.0) ** 2, "side": np.where(z < 9, "l", "r"), "city": z.astype(str)}
    table = {n: pa.array(v, mask=m) for (n, v), m in zip(truth.items(), hidden, strict=True)}
    table["z"] = pa.array(z)
    step = sp.Impute("model", columns=list(truth), predictors="z")
    result = step.fit_transform(table)
    found = as_dict(result)
    assert np.abs(found["x"] - truth["x"]).max() < 5
    assert (found["side"], found["city"]) == (truth["side"].tolist(), truth["city"].tolist())
    step.save(tmp_path / "step")
    assert_same(sp.load(tmp_path / "step").transform(table), result)


@pytest.mark.parametrize("method", ["model", "neighbors"])
def test_the_target_and_kept_columns_tell_nothing(method):
    table = mixed(200).select(["normal", "single", "id", "label"])
    other = table.set_column(3, "label", table["normal"]).set_column(2, "id", table["normal"])
    prep = sp.Pipeline([sp.Impute(method, columns="normal")], keep="id")
    first, second = (as_dict(prep.fit_transform(one, "label"))["normal"] for one in (table, other))
    assert first == second
    assert pickle.dumps(prep.transform(table)._plan.operations)
    with refused("target 'label'", "leak"):
        sp.Impute(method, predictors="label").fit(table, "label")


def test_a_row_that_tells_nothing_gets_the_overall_value():
    step = sp.Impute("neighbors", k=1).fit({"x": [1.0, 2.0, 6.0], "c": list("abb")})
    assert as_dict(step.transform({"x": [None], "c": [None]})) == {"x": [3.0], "c": ["b"]}


def test_refusals(monkeypatch):
    table = {"x": [1, None, 3], "group": [1, 2, 3]}
    with refused("Did you mean 'group'"):
        sp.Impute(by="groop").fit(table)
    with refused("by only with"):
        sp.Impute("model", by="group")
    with refused("no other column", "'x'"):
        sp.Impute("model").fit(table, "group")
    monkeypatch.setattr(impute, "MOST_GROUP_FILLS", 2)
    with refused("'group' gives 3 groups", "coarser"):
        sp.Impute(by="group").fit(table)


@pytest.mark.parametrize("most_cells", [16, 400, 1 << 19])
def test_group_medians_are_exact_however_few_values_can_be_fetched(monkeypatch, most_cells):
    monkeypatch.setattr("scaleprep.learners.groups.MOST_CELLS", most_cells)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "key": rng.zipf(2, 4000) % 9,
            "signed": np.where(rng.random(4000) < 0.1, np.nan, rng.standard_cauchy(4000)),
            "tied": rng.choice([-1.5, -0.0, 0.0, 1e-300, 7], 4000),
            "whole": rng.integers(-(2**62), 2**62, 4000),
        }
    )
    found = sp.Impute("median", by="key").fit(sp.read(frame, block_rows=700)).group_fills_
    for name in frame.columns[1:]:
        groups = (np.sort(own.dropna()) for _, own in frame.groupby("key")[name])
        assert found[name].to_pylist() == [own[(len(own) - 1) // 2] for own in groups]
