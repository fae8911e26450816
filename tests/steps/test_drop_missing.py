import numpy as np
import pyarrow as pa
import pytest

import scaleprep as sp
from tests.helpers import as_dict, mixed, refused

TABLE = mixed(500)


@pytest.mark.parametrize(("share", "least"), [(None, 9), (1 / 9, 8), (0.3, 7), (1, 0)])
def test_rows_go_as_in_pandas_and_only_in_training(share, least):
    step = sp.DropMissing("rows", max_share=share)
    kept = as_dict(step.fit_transform(sp.read(TABLE, block_rows=33)))["id"]
    assert kept == TABLE.to_pandas().dropna(thresh=least)["id"].tolist()
    assert (step.passes_, step.transform(TABLE).count()) == (0, len(TABLE))


def test_rows_with_no_target_go_only_when_asked():
    table = {"x": [1, 2, None], "id": [None, 1, 2], "y": ["a", None, "b"]}
    for unlabelled, left in ((False, [1, 2]), (True, [1])):
        prep = sp.Pipeline([sp.DropMissing(unlabelled=unlabelled)], keep="id")
        assert as_dict(prep.fit_transform(table, "y"))["x"] == left
    with refused("needs a target"):
        sp.DropMissing(unlabelled=True).fit(table)


def test_columns_go_for_good_and_later_steps_never_see_them():
    table = {"half": [1, 2, None, None], "most": [1.0, np.nan, None, None], "no": pa.nulls(4)}
    prep = sp.Pipeline([sp.DropMissing("columns"), sp.Impute("median")]).fit(table)
    assert (prep[0].dropped_, prep[1].fills_) == (["most", "no"], {"half": 1})
    assert as_dict(prep.transform({"half": [None, 5]})) == {"half": [1, 5]}


def test_a_share_is_not_a_percentage():
    with refused("max_share", "0 to 1"):
        sp.DropMissing("columns", max_share=50)


def test_rows_can_be_dropped_by_the_source_of_the_target():
    table = {"delay": [1, None, 30, 2, 3, 9000], "x": [1, 2, 3, 4, 5, 6]}
    steps = [
        sp.DropMissing(columns="delay"),
        sp.Outliers(action="drop", columns="delay"),
        sp.Derive(late="delay > 15"),
    ]
    prep = sp.Pipeline(steps)
    ready = prep.fit_transform(table, "late").to_arrow().to_pydict()
    assert ready == {"x": [1, 3, 4, 5], "late": [False, True, False, False]}
    assert prep.transform({"x": [7]}).to_arrow().to_pydict() == {"x": [7]}
    with pytest.raises(sp.ScaleprepError, match="from which the target"):
        sp.Pipeline([sp.Outliers(columns="delay"), steps[2]]).fit(table, "late")
