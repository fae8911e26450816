"""What every step must do. A new step adds its variants to `STEPS`."""

import dataclasses
from decimal import Decimal

import pyarrow as pa
import pytest

import scaleprep as sp
from scaleprep.steps.base import REGISTRY, MatrixStep, step_from_plain
from tests.helpers import assert_same, mixed, refused

STEPS = [
    *(sp.Impute(method) for method in ("mean", "median", "mode", "constant")),
    sp.Impute("median", indicator=True),
    sp.Impute("category", columns=["color", "flag"]),
    sp.Impute("mean", by="label"),
    sp.Impute("median", by=["color", "flag"], columns=["skewed", "count", "color"]),
    sp.Impute("model", columns=["count"], rows=100),
    sp.Impute("neighbors", indicator=True),
    sp.DropMissing("rows", max_share=1.0),
    sp.DropMissing("columns", max_share=0.11),
    *(sp.Smooth(method, bins=4) for method in ("means", "medians", "boundaries", "regression")),
    *(sp.Outliers(method, rows=200) for method in ("probability", "density", "cluster")),
    *(sp.Outliers(action=action) for action in ("flag", "clip", "missing", "drop")),
    sp.Outliers("zscore", factor=1.5, action="clip"),
    *(sp.Scale(method) for method in ("standard", "minmax", "robust", "quantile")),
    sp.Discretize("quantile", bins=4),
    sp.Discretize("width", bins=200, output="labels"),
    sp.OneHot(),
    sp.Encode("ordinal"),
    sp.Encode("count", columns=["color", "skewed", "flag"]),
    sp.Thermometer(columns=["count", "flag"]),
    sp.Hash(16, columns=["color", "skewed", "flag"]),
    sp.DateParts(),
    sp.OneHot(max_values=2, drop_first=True, columns=["color", "count", "flag"]),
    sp.Repair(0.4, max_size=2),
    sp.SelectAttributes("redundancy"),
    sp.Join({"color": ["red", "blue"], "wavelength": [700, 470]}, on="color"),
]
# These refuse missing values, and need some rows.
ON_A_MATRIX = [
    sp.PCA(columns=["single", "rank"]),
    sp.PCA(1, whiten=True, solver="randomized", columns=["single", "rank"]),
    sp.Cluster(3, standardize=True, columns=["single", "rank"]),
]
SUPERVISED = [sp.Balance("under"), sp.Balance("over", ratio=0.99)]
# These need rows of two classes.
NEED_CLASSES = [
    sp.PartitionedClassifier("GaussianNB"),
    sp.TargetEncode(target_kind="classes", columns=["color", "count"]),
    sp.Discretize("mdl"),
    sp.Discretize("error", bins=3),
    sp.SelectAttributes("relieff", k=3),
    sp.SelectAttributes("cfs"),
    sp.SelectAttributes("wrapper", search="forward", folds=2),
    sp.NaiveBayes(),
    sp.NeighborsClassifier(),
    sp.RemoveMisclassified("naive_bayes", folds=2),
]
EVERY = STEPS + ON_A_MATRIX + SUPERVISED + NEED_CLASSES
TABLE = mixed(600)
pytestmark = pytest.mark.filterwarnings("ignore::scaleprep.LeakWarning")


@pytest.fixture(params=EVERY, ids=repr)
def step(request):
    return dataclasses.replace(request.param)


def needs_classes(step):
    return repr(step) in map(repr, NEED_CLASSES)


def test_every_step_is_here():
    assert {step.recipe_name for step in EVERY} == set(REGISTRY)


def test_block_size_and_tasks_change_nothing(step, request):
    expected = step.fit_transform(TABLE, "label").to_arrow()
    request.getfixturevalue("tiny_tasks")
    assert_same(step.fit_transform(sp.read(TABLE, block_rows=7), "label"), expected, 1e-9)


@pytest.mark.parametrize("rows", [0, 1])
def test_fits_on_and_applies_to_next_to_nothing(step, rows):
    few = TABLE.slice(0, rows)
    if isinstance(step, MatrixStep):
        with refused("rows"):
            step.fit(few)
    elif needs_classes(step):
        with refused("two classes"):
            step.fit(few, "label")
    else:
        assert len(step.fit_transform(few, "label").to_arrow()) == rows
        assert len(step.transform(TABLE).to_arrow()) == len(TABLE)
    assert len(step.fit(TABLE, "label").transform(few).to_arrow()) == rows


@pytest.mark.parametrize("typed", [True, False])
def test_columns_with_no_values(step, typed):
    empty = {field.name: pa.nulls(4, field.type if typed else None) for field in TABLE.schema}
    if isinstance(step, MatrixStep):
        for attempt in (step.fit, lambda table: step.fit(TABLE).transform(table).to_arrow()):
            with refused("'single', 'rank'", "Impute"):
                attempt(empty)
        return
    labels = {"label": list("abab")} if needs_classes(step) else {}
    rows = len(step.fit_transform(empty | labels, "label").to_arrow())
    assert rows == 4 or isinstance(step, sp.RemoveMisclassified)
    expected = step.fit(TABLE, "label").transform(TABLE).to_arrow().schema.types
    assert step.transform(empty).to_arrow().schema.types == expected


def test_new_data_keeps_its_rows_and_needs_no_target(step):
    trained = step.fit_transform(TABLE, "label").schema.names
    new = mixed(50, seed=1).drop_columns(["label", "color"]).append_column("color", [["new"] * 50])
    result = step.transform(new).to_arrow()
    assert len(result) == 50
    assert result.column_names == [name for name in trained if name != "label"]


def test_the_target_kept_and_foreign_columns_come_through(step):
    foreign = {
        "nested": [{"a": [i, None]} for i in range(len(TABLE))],
        "price": [Decimal(i) / 100 for i in range(len(TABLE))],
    }
    table = pa.table({**dict(zip(TABLE.column_names, TABLE.columns, strict=True)), **foreign})
    kept = ["id", "label", "nested", "price"]
    prep = sp.Pipeline([step], keep=["id", "price"]).fit(table, "label")
    assert prep.transform(table).to_arrow().select(kept).equals(table.select(kept))


def test_what_is_saved_transforms_alike(step, tmp_path):
    step.fit(TABLE, "label").save(tmp_path / "step.scaleprep")
    loaded = sp.load(tmp_path / "step.scaleprep")
    assert_same(loaded.transform(mixed(99, seed=2)), step.transform(mixed(99, seed=2)))
    assert (type(loaded), str(loaded.summary())) == (type(step), str(step.summary()))


def test_the_output_is_written_as_it_is_computed(step, tmp_path):
    result = step.fit_transform(TABLE, "label")
    result.write(tmp_path / "out")
    assert_same(tmp_path / "out", result)
    kinds = [[c.kind for c in data.schema.values()] for data in (sp.read(tmp_path / "out"), result)]
    assert kinds[0] == kinds[1]


def test_the_recipe_form_is_the_same_step(step):
    assert step_from_plain(step.to_plain()).to_plain() == step.to_plain()


def test_a_refit_leaves_earlier_results_alone(step):
    result = step.fit_transform(TABLE, "label")
    before = result.to_arrow()
    step.fit(mixed(99, seed=3), "label")
    assert_same(result, before)


def test_it_must_be_fitted_first(step):
    with refused("not fitted"):
        step.transform(TABLE)
