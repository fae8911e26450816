"""Whether a join was shuffled shows in nothing but its passes."""

import numpy as np
import pyarrow as pa
import pytest

import scaleprep as sp
from scaleprep.engine import buckets
from scaleprep.formats.memory import Slice

ROWS = np.arange(200)
LEFT = pa.table(
    {
        "k": ROWS * 7 % 200,
        "id": [f"u{row}" for row in ROWS],
        "y": np.where(ROWS % 7, "common", "rare"),
    }
)
RIGHT = {"k": ROWS[:150], "v": ROWS[:150] * 2.0}


def both_ways(monkeypatch, result):
    small = result().to_arrow().to_pydict()
    monkeypatch.setattr(buckets, "BUCKET_BYTES", 800)
    return small, result().to_arrow().to_pydict()


@pytest.mark.parametrize(("repeated", "many"), [(True, False), (False, True)])
def test_a_seeded_sample_after_a_join(monkeypatch, repeated, many):
    left = sp.read(LEFT, block_rows=70)
    left = sp.sample(left, 300, replace=True) if repeated else left

    def result():
        return sp.sample(sp.join(left, RIGHT, "k", "inner", many=many), fraction=0.5)

    small, shuffled = both_ways(monkeypatch, result)
    assert small == shuffled


def test_copies_of_a_row_stay_in_one_fold(monkeypatch):
    def result():
        steps = [sp.Balance("over"), sp.Join(RIGHT, "k"), sp.TargetEncode(columns="id")]
        return sp.Pipeline(steps).fit_transform(LEFT, "y")

    small, shuffled = both_ways(monkeypatch, result)
    assert small == shuffled
    encoded = next(values for name, values in shuffled.items() if name.startswith("id"))
    assert len(set(zip(shuffled["k"], encoded, strict=True))) == len(LEFT)


@pytest.mark.parametrize("before", [[], [sp.SplitCells("rows", columns="id")]], ids=["", "repeats"])
def test_every_pass_is_explained_and_counted(monkeypatch, before):
    reads, blocks = [], Slice.blocks

    def counted(piece, columns, limit):
        reads.extend([columns] * ("y" in piece.table.column_names))
        return blocks(piece, columns, limit)

    monkeypatch.setattr(buckets, "BUCKET_BYTES", 800)
    prep = sp.Pipeline([*before, sp.Join(RIGHT, "k"), sp.Impute(columns="v")])
    passes = prep.explain(LEFT, "y").to_dict()["passes"]
    monkeypatch.setattr(Slice, "blocks", counted)
    assert prep.fit(LEFT, "y").passes_ == len(passes) == len(reads)
    assert [one["steps"] for one in passes[-5:]] == [["join"]] * 4 + [["impute"]]


def test_a_few_rows_are_joined_with_a_large_table(monkeypatch):
    monkeypatch.setattr(buckets, "BUCKET_BYTES", 800)
    step = sp.Join(RIGHT, "k").fit(LEFT, "y")
    assert step.transform_rows([{"k": 3}, {"k": 170}]) == [{"k": 3, "v": 6}, {"k": 170, "v": None}]
