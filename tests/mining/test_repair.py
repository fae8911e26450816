import datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scaleprep as sp
from tests.helpers import as_dict, assert_same, refused
from tests.mining import brute
from tests.mining.brute import LIFTS, TABLES, as_baskets

STRATEGIES = ["attributes", "tuple", "vote"]


def differences(before, after):
    pairs = enumerate(zip(before.to_pylist(), after.to_pylist(), strict=True))
    return [(n, k, old[k], new[k]) for n, (old, new) in pairs for k in old if old[k] != new[k]]


def listed(changes):
    return [tuple(change.values())[:4] for change in changes.to_arrow().to_pylist()]


def couples(wives=60, husbands=40, **more):
    """The last wife is male, and otherwise like the other wives."""
    sex = ["f"] * (wives - 1) + ["m"] * (husbands + 1)
    columns = {name: [own[0]] * wives + [own[1]] * husbands for name, own in more.items()}
    return pa.table({"role": ["wife"] * wives + ["husband"] * husbands, "sex": sex, **columns})


@pytest.mark.parametrize("strategy", STRATEGIES)
@given(
    TABLES, LIFTS, st.sampled_from([None, "t"]), st.sampled_from(["lin", "overlap", "frequency"])
)
def test_the_promise(strategy, table, lift, target, similarity):
    result = sp.repair(table, lift, strategy, target=target, similarity=similarity)
    repaired = result.data.to_arrow()
    assert not brute.forbidden(as_baskets(repaired), lift)
    changed = differences(table, repaired)
    assert listed(result.changes) == changed
    assert target not in [column for _, column, *_ in changed]
    assert result.totals["cells"] == len(changed)
    assert bool(changed) == bool(brute.forbidden(as_baskets(table), lift))
    for change in result.changes.to_arrow().to_pylist():
        assert strategy == "tuple" or f"{change['column']}=" in change["reason"]


@settings(max_examples=settings().max_examples // 4)
@given(table=TABLES, lift=LIFTS)
def test_memory_blocks_and_order_change_nothing(monkeypatch, tiny_tasks, table, lift):
    with monkeypatch.context() as patch:
        patch.setattr("scaleprep.mining.mending.MOST_DONORS", 5)
        expected = sp.repair(table, lift).data.to_arrow()
        backwards = np.arange(len(table))[::-1]
        patch.setattr("scaleprep.mining.lattice.Table.of", classmethod(_never_held))
        repaired = sp.repair(sp.read(table.take(backwards), block_rows=37), lift).data.to_arrow()
    assert repaired.take(backwards) == expected


def _never_held(cls, vocabulary, rows):
    yield []
    return cls(vocabulary, rows, None)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_cell_that_the_rest_of_the_row_speaks_against_is_changed(strategy):
    table = couples(300, 400, job=["a", "b"], town=["x", "y"])
    assert listed(sp.repair(table, 0.02, strategy).changes) == [(299, "sex", "m", "f")]


def test_a_vote_outweighs_the_nearest_donor():
    rows = [("x", "bad", "t")] + [("x", "near", "t")] * 60 + [("x", "common", "u")] * 300
    rows += [("y", "bad", "t")] * 400 + [("y", "bad", "u")] * 400
    rows += [("y", b, c) for b in ("near", "common") for c in "tu"] * 100
    table = dict(zip("abc", zip(*rows, strict=True), strict=True))
    news = [listed(sp.repair(table, 0.02, s, target="a").changes) for s in ("attributes", "vote")]
    assert news == [[(0, "b", "bad", "near")], [(0, "b", "bad", "common")]]


def test_with_no_donor_the_cell_is_blanked(monkeypatch):
    monkeypatch.setattr("scaleprep.mining.mending.DONOR_ROUNDS", 0)
    result = sp.repair(couples(), 0.1, target="role")
    assert listed(result.changes) == [(59, "sex", "m", None)]
    assert result.totals == {"itemsets": 1, "rows": 1, "cells": 1, "blanked": 1}


@pytest.mark.parametrize(
    "values",
    [
        pa.array(np.arange(2000) // 2, pa.int16()),
        pa.array(np.arange(2000) / 3, pa.float32()),
        pa.array([Decimal(i) / 100 for i in range(2000)]),
        pa.array([datetime.datetime(2024, 1, 1) + datetime.timedelta(i) for i in range(2000)]),
        pa.array(np.arange(2000) >= 1000),
        pa.array(["lo"] * 1000 + ["hi"] * 1000).dictionary_encode(),
        pa.array(["lo"] * 1000 + ["hi"] * 1000, pa.large_string()),
    ],
    ids=lambda values: str(values.type),
)
def test_values_and_types_are_kept(values, tmp_path):
    table = pa.table({"x": values, "half": ["b"] + ["a"] * 999 + ["b"] * 1000, "l": [[1]] * 2000})
    result = sp.repair(table, 0.05, target="half", bins=2)
    result.data.write(tmp_path / "out")
    repaired = sp.read(tmp_path / "out").to_arrow()
    ((row, column, _, new),) = differences(table, repaired)
    assert (row, column, repaired.schema.types) == (0, "x", table.schema.types)
    assert new in values.to_pylist()[1000:]
    assert result.changes.count() == 1


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_an_identifier_is_never_handed_on(strategy):
    table = {"id": range(4000), "role": ["h"] + ["w"] * 1999 + ["h"] * 2000}
    assert listed(sp.repair(table, 0.05, strategy).changes) == [(0, "role", "h", "w")]
    assert listed(sp.repair(table, 0.05, strategy, target="role").changes) == [(0, "id", "0", None)]


def test_rows_are_counted_in_the_table_that_was_given(tiny_tasks):
    data = sp.sample(sp.read(couples(600, 400), block_rows=70), fraction=0.9)
    result = sp.repair(data, 0.01)
    changed = differences(data.to_arrow(), result.data.to_arrow())
    assert listed(result.changes) == changed
    assert result.itemsets(examples=1)["rows"].to_pylist() == [[changed[0][0]]]


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(("name", "lift"), [("mushroom.csv", 0.026), ("census.csv.gz", 0.1)])
def test_public_tables_come_out_clean(shared, name, lift, strategy):
    data = sp.read(shared / "tables" / name)
    result = sp.repair(data, lift, strategy)
    assert not len(sp.forbidden_itemsets(result.data, lift))
    dirty = np.sum(sp.forbidden_rows(data, lift).to_arrow()["forbidden"].to_numpy())
    assert dirty <= result.totals["rows"] < 1.1 * dirty
    assert result.totals["cells"] < (3 if strategy == "tuple" else 2) * dirty


def test_the_step_mends_new_rows_without_the_target(tmp_path):
    table = couples(300, 400, job=["a", "b"], label=["p", "q"])
    step = sp.Repair(0.02)
    assert_same(step.fit_transform(table, "label"), sp.repair(table, 0.02, target="label").data)
    assert len(step.itemsets_) == 3
    step.save(tmp_path / "repair.scaleprep")
    new = {"role": ["wife", "wife", "son"], "sex": ["m", "m", "m"], "job": ["a", "b", "a"]}
    mended = {"role": ["wife", "husband", "son"], "sex": ["f", "m", "f"], "job": ["a", "b", "a"]}
    for fitted in (step, sp.load(tmp_path / "repair.scaleprep")):
        without = as_dict(fitted.transform(new))
        assert {name: cells[:2] for name, cells in without.items()} == {
            n: c[:2] for n, c in mended.items()
        }
        assert without["role"][2] == "son"
        for label in "pq":
            labels = {"label": [label] * 3}
            assert as_dict(fitted.transform(new | labels)) == without | labels


def test_the_review_page_keeps_text_as_text(tmp_path):
    table = couples(**{"<b>": ["<script>alert(1)</script>", "x"]})
    sp.repair(table, 0.1).write_review(tmp_path / "review.html")
    page = (tmp_path / "review.html").read_text()
    assert "<del>m</del> <ins>f</ins>" in page
    assert "&lt;script&gt;" in page
    assert "<script>" not in page and "<b>" not in page


def test_refusals(monkeypatch):
    with refused("'attributes'"):
        sp.repair(couples(), 0.1, "attribute")
    with refused("no columns to repair"):
        sp.repair(couples(), 0.1, columns=["sex"], target="sex")
    with refused("plain values", "'l'"):
        sp.repair(couples(l=[["a"], ["b"]]), 0.1, columns=["sex", "l"])
    monkeypatch.setattr("scaleprep.mining.mending.MOST_DIRTY", 0)
    with refused("Lower max_lift"):
        sp.repair(couples(), 0.1)
