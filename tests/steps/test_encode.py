import numpy as np
import pytest
from sklearn.preprocessing import OneHotEncoder

import scaleprep as sp
from tests.helpers import as_dict, refused


@pytest.mark.parametrize("drop_first", [False, True])
def test_agrees_with_scikit_learn(drop_first):
    values = np.random.default_rng(0).choice(list("qwertyuiop"), 999)
    peer = OneHotEncoder(drop="first" if drop_first else None, sparse_output=False)
    result = sp.OneHot(drop_first=drop_first).fit_transform({"c": values}).to_pandas()
    np.testing.assert_array_equal(result, peer.fit_transform(values[:, None]))
    assert list(result) == [f"c={value}" for value in peer.categories_[0][drop_first:]]


def test_unseen_and_missing_values_are_false_everywhere():
    result = sp.OneHot().fit({"c": ["b", "a"]}).transform({"c": ["z", None, "b"]})
    assert as_dict(result) == {"c=a": [False] * 3, "c=b": [False, False, True]}


def test_the_hundred_commonest_get_a_column_and_the_rest_share_one():
    values = [f"v{i:03}" for i in range(150) for _ in range(1 + (i >= 50))]
    step = sp.OneHot()
    result = step.fit_transform({"c": values}).to_pandas()
    assert list(result) == [*(f"c=v{i:03}" for i in range(50, 150)), "c=(other)"]
    assert (result.sum(axis=1) == 1).all()
    assert step.summary().to_dict()["steps"][0]["effect"] == {"pooled": 0.2}
    assert as_dict(step.transform({"c": ["new", None]}))["c=(other)"] == [True, False]


def test_new_columns_stand_where_the_old_one_did_in_declared_order():
    data = sp.read({"a": [1, 2], "size": ["L", "S"], "z": [1, 2]}, types={"size": ["S", "M", "L"]})
    names = sp.OneHot(columns="size").fit_transform(data).schema.names
    assert names == ["a", "size=S", "size=L", "z"]


def test_a_value_cannot_pose_as_the_rest():
    names = sp.OneHot(max_values=1).fit_transform({"c": ["(other)", "(other)", "a"]}).schema.names
    assert names == ["c=(other)", "c=((other))"]


def test_a_generated_name_must_be_new():
    with refused("'c=a'"):
        sp.OneHot().fit({"c": ["a"], "c=a": [1]})
