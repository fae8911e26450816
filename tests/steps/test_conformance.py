"""What every step must do. A new step adds its variants to `STEPS`."""

import pytest

import scaleprep as sp
from scaleprep.steps.base import REGISTRY
from scaleprep.testing import STEP_CHECKS, check_step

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
    sp.Derive(ratio="count / normal", large="ratio > 1 AND LN(skewed) > 0"),
    sp.Filter("id >= 0 OR id IS NULL"),
    sp.Drop(["skewed"]),
    sp.Rename({"normal": "count", "count": "normal"}),
    sp.Cast({"count": "nominal", "rank": "float32"}),
    *(sp.SplitCells(into, columns="color") for into in ("items", "rows")),
    sp.MapValues({"red": "warm", "blue": "cold"}, columns="color"),
    sp.MapValues(bands={"few": 0, "many": 3}, columns="count"),
    sp.MergeRare(0.2),
    sp.FixSpelling(),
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
pytestmark = pytest.mark.filterwarnings("ignore::scaleprep.LeakWarning")


def test_every_step_is_here():
    own = {name for name, step in REGISTRY.items() if step.__module__.startswith("scaleprep.steps")}
    assert {step.recipe_name for step in EVERY} == own


@pytest.mark.parametrize("check", STEP_CHECKS)
@pytest.mark.parametrize("step", EVERY, ids=repr)
def test_conforms(step, check):
    check_step(step, needs_classes=step in NEED_CLASSES, only=check)
