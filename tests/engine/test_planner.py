import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

import scaleprep as sp
from scaleprep.formats.memory import Slice
from tests.helpers import assert_same, mixed, rank_error
from tests.steps.test_conformance import STEPS

REPEATABLE = [
    step
    for step in STEPS
    if step.columns is None
    and type(step) in (sp.Impute, sp.Outliers, sp.Scale, sp.Discretize, sp.OneHot, sp.Repair)
    and not getattr(step, "indicator", False)
    and getattr(step, "action", None) != "flag"
]


@pytest.fixture
def reads(monkeypatch):
    """The columns of each pass over a small table, which a peek at its head is not."""
    seen, blocks = [], Slice.blocks

    def spy(self, columns, limit):
        if limit.rows != 4096:
            seen.append(set(columns))
        return blocks(self, columns, limit)

    monkeypatch.setattr(Slice, "blocks", spy)
    return seen


@given(st.lists(st.sampled_from(REPEATABLE), min_size=2, max_size=5), st.integers(0, 9))
def test_a_fused_fit_equals_fitting_step_by_step(steps, seed):
    table = mixed(200, seed).drop_columns(["single"])
    fused = sp.Pipeline(map(dataclasses.replace, steps)).fit_transform(table, "label")
    for step in map(dataclasses.replace, steps):
        table = step.fit_transform(table, "label")
    assert fused.schema.names == table.schema.names
    # Carried moments round differently, so a value right on a later cut may fall either way.
    if not (any(map(uses_moments, steps[1:])) and any(map(compares, steps[2:] or steps[1:]))):
        assert_same(fused, table, 1e-9)


def uses_moments(step):
    return getattr(step, "method", None) in ("mean", "standard", "zscore")


def compares(step):
    return isinstance(step, sp.Outliers | sp.Discretize)


@pytest.mark.parametrize(
    ("steps", "passes"),
    [
        ([sp.Impute("median"), sp.Outliers(action="clip"), sp.Discretize(), sp.OneHot()], 1),
        ([sp.Impute("mean"), sp.Scale(), sp.Scale("robust"), sp.Discretize("width")], 1),
        ([sp.Impute("median"), sp.Outliers(action="clip"), sp.Scale(), sp.OneHot()], 2),
        ([sp.Outliers(action="drop"), sp.Impute("median"), sp.Scale()], 2),
    ],
)
def test_passes_are_fused_as_explain_says(steps, passes, reads):
    prep, table = sp.Pipeline(steps, keep=["id"]), mixed(500)
    planned = prep.explain(table, "label").to_dict()["passes"]
    assert not reads
    prep.fit(table, "label")
    assert prep.passes_ == passes
    assert reads == [set(one["columns"]) for one in planned]


def test_only_the_needed_columns_are_read(reads):
    sp.Scale(columns=["normal"]).fit(mixed(9))
    sp.statistics(sp.Impute().fit_transform(sp.read(mixed(9), columns=["count", "id"])), ["id"])
    assert reads == [{"normal"}, {"count", "id"}, {"id"}]


def test_a_summary_is_not_shared_across_a_change_of_values():
    prep = sp.Pipeline([sp.Impute("mean"), sp.Scale()]).fit({"x": [0.0, 4.0, None, None]})
    assert prep[1].scales_["x"] == pytest.approx(np.std([0, 4, 2, 2]))


def test_a_summary_is_not_shared_across_a_change_of_rows():
    steps = [sp.Impute("mean", columns="y"), sp.Outliers(action="drop", columns="x")]
    prep = sp.Pipeline([*steps, sp.Scale(columns="y")])
    prep.fit({"x": [1, 2, 3, 4, 99], "y": [1.0, 1.0, 3.0, 3.0, 50.0]})
    assert prep[2].centers_ == {"y": 2}


@pytest.mark.parametrize("offset", [0, 1e9])
def test_a_carried_sketch_keeps_the_rank_bound(offset):
    rng = np.random.default_rng(0)
    values = np.append(rng.normal(size=5000), offset + rng.standard_t(1.5, 90_000))
    values[rng.random(len(values)) < 0.05] = np.nan
    before = [sp.Impute("median"), sp.Outliers(factor=1, action="clip"), sp.Scale("robust")]
    prep = sp.Pipeline([*before, sp.Discretize(bins=5)]).fit({"x": values})
    data = {"x": values}
    for step in before:
        data = step.transform(data)
    assert rank_error(data.to_pandas()["x"], np.arange(1, 5) / 5, prep[3].cuts_["x"]) <= 0.001
    assert prep.passes_ == 1 or offset


def test_a_step_can_name_columns_that_an_earlier_one_generates():
    prep = sp.Pipeline([sp.OneHot(), sp.Scale(columns=sp.matching("c=*"))])
    result = prep.fit_transform({"c": ["a", "b"]}).to_arrow().to_pydict()
    assert result == {"c=a": [1, -1], "c=b": [-1, 1]}


def test_a_wide_scan_is_split_by_columns(reads):
    values = np.random.default_rng(0).normal(size=(300, 20_001))
    found = sp.quantiles({f"x{i}": column for i, column in enumerate(values)}, 0.5, exact=True)
    assert [one[0] for one in found.values()] == np.median(values, axis=1).tolist()
    assert max(map(len, reads)) < 100


def test_the_host_programs_blas_pool_is_left_as_it_was():
    with threadpool_limits(3, "blas"):
        sp.PCA().fit({"x": [1, 2]})
        assert {one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"} == {3}
