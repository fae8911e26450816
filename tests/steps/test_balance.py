from collections import Counter

import pytest

import scaleprep as sp
from tests.helpers import as_dict, refused

TABLE = {"id": range(132), "y": ["a"] * 100 + ["b"] * 20 + ["c"] * 10 + [None] * 2}


@pytest.mark.parametrize(
    ("method", "ratio", "sizes"),
    [
        ("under", 1, [10] * 3),
        ("under", 0.25, [40, 20, 10]),
        ("over", 1, [100] * 3),
        ("over", 0.15, [100, 20, 15]),
    ],
)
def test_classes_are_evened_out_in_training_only(method, ratio, sizes):
    balance = sp.Balance(method, ratio=ratio)
    result = as_dict(balance.fit_transform(TABLE, "y"))
    assert Counter(result["y"]) == dict(zip(["a", "b", "c", None], [*sizes, 2], strict=True))
    assert len(set(result["id"])) == min(len(result["id"]), 132)
    assert balance.counts_["a"] == (100, sizes[0])
    assert as_dict(balance.transform({"id": [1, 1]})) == {"id": [1, 1]}


def test_later_steps_learn_from_the_balanced_rows():
    prep = sp.Pipeline([sp.Scale("minmax"), sp.Balance("over"), sp.Scale(), sp.Discretize(bins=2)])
    prep.fit({"x": [0] * 9 + [1], "y": ["a"] * 9 + ["b"]}, "y")
    assert (prep[2].centers_, prep[3].cuts_["x"].tolist()) == ({"x": 0.5}, [-1])


def test_it_needs_a_target():
    with refused("needs a target"):
        sp.Balance().fit(TABLE)
