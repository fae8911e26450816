import numpy as np
import pytest

import scaleprep as sp
from tests.helpers import mixed, refused

TABLE = mixed(1000).select(["id", "normal", "flag", "label"])


def epoch(batches):
    return [np.concatenate(parts) for parts in zip(*batches, strict=True)]


def test_batches_hold_the_table_in_order_and_can_be_looped_over_again():
    batches = sp.read(TABLE, block_rows=77).batches(300, format="numpy", target="label", dtype="f4")
    assert (batches.feature_names, len(batches)) == (["id", "normal", "flag"], 4)
    assert [(x.shape, x.dtype, x.flags.c_contiguous) for x, _ in batches][-1] == (
        (100, 3),
        "f4",
        True,
    )
    x, y = epoch(batches)
    np.testing.assert_array_equal(x, TABLE.drop_columns("label").to_pandas().astype("f4"))
    assert y.tolist() == TABLE["label"].to_pylist()


def test_each_epoch_has_its_own_order_which_only_the_seed_decides(monkeypatch):
    monkeypatch.setattr("scaleprep.engine.buckets.BUCKET_BYTES", 9999)

    def orders(block_rows, seed):
        data = sp.read(TABLE, block_rows=block_rows)
        batches = data.batches(50, format="numpy", target="label", shuffle=True, seed=seed)
        assert all(len(set(y)) == 3 for _, y in batches)
        x, y = epoch(batches)
        assert y[x[:, 0].argsort()].tolist() == TABLE["label"].to_pylist()
        return x[:, 0].tolist(), epoch(batches)[0][:, 0].tolist()

    first, second = orders(None, 0)
    assert (sorted(second), first != second) == (list(range(1000)), True)
    assert orders(33, 0) == (first, second) != orders(None, 1)


def test_what_a_pipeline_only_carried_is_no_feature():
    ready = sp.Pipeline([sp.Impute()], keep=["id"]).fit_transform(TABLE, "label")
    train, _ = sp.split(ready)
    assert train.batches(format="numpy").feature_names == ["normal", "flag"]
    assert next(iter(train.batches(9, format="numpy", columns=["flag", "id"]))).shape == (9, 2)


def test_classes_give_codes():
    table = {"x": [1, 2], "y": ["no", "yes"]}
    declared = sp.read(table, types={"y": ["yes", "maybe", "no"]}).batches(
        format="numpy", target="y"
    )
    assert (epoch(declared)[1].tolist(), declared.classes) == ([2, 0], ["yes", "maybe", "no"])
    with refused("'yes'", "classes="):
        epoch(sp.read(table).batches(format="numpy", target="y", classes=["no"]))


def test_errors():
    with refused("'label'", "OneHot"):
        sp.read(TABLE).batches(format="numpy")
    with refused("'normal' is missing"):
        epoch(sp.read(TABLE).batches(format="numpy", columns="id", target="normal"))
    with refused("dtype"):
        sp.read(TABLE).batches(format="numpy", target="label", dtype=int)


@pytest.mark.parametrize("rows", [None, 7])
def test_arrow_batches_can_be_shuffled(rows):
    found = [
        i for batch in sp.read(TABLE).batches(rows, shuffle=True) for i in batch["id"].to_pylist()
    ]
    assert sorted(found) == list(range(1000)) != found
