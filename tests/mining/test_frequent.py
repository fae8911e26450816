import datetime
import json
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scaleprep as sp
from tests.helpers import refused
from tests.mining import brute
from tests.mining.brute import BASKETS, as_table, by_items

KINDS = ["all", "closed", "maximal"]


def random_baskets(rows, items, density, seed=0):
    rng = np.random.default_rng(seed)
    held = rng.random((rows, items)) < density * rng.uniform(0.6, 1.2, items)
    return [[f"i{i}" for i in np.flatnonzero(row)] for row in held]


@pytest.mark.parametrize("kind", KINDS)
@given(BASKETS, st.sampled_from([1, 2, 3, 9, 75]), st.sampled_from([None, None, 1, 2, 4]))
def test_brute_force_agrees(kind, baskets, least, most):
    found = sp.frequent_itemsets(as_table(baskets), min_count=least, kind=kind, max_size=most)
    expected = brute.frequent(baskets, least, kind)
    assert by_items(found, "count") == {s: n for s, n in expected.items() if len(s) <= (most or 9)}
    counts = found["count"].to_pylist()
    assert counts == sorted(counts, reverse=True)
    assert found["support"].to_pylist() == [count / len(baskets) for count in counts]


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=settings().max_examples // 3)
@given(baskets=BASKETS, least=st.sampled_from([1, 2, 9]), cells=st.sampled_from([0, 60, 900]))
def test_too_little_memory_changes_nothing(kind, little_memory, baskets, least, cells):
    options = {"min_count": least, "kind": kind, "max_size": [None, 3][len(baskets) % 3 == 0]}
    little_memory(1 << 20)
    expected = sp.frequent_itemsets(as_table(baskets), **options)
    little_memory(cells // 12)
    assert sp.frequent_itemsets(sp.read(as_table(baskets), block_rows=50), **options) == expected


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("rows", "items", "density", "least"), [(3000, 13, 0.7, 60), (3000, 400, 0.012, 2)]
)
def test_deep_and_sparse_searches(kind, rows, items, density, least, little_memory, tiny_tasks):
    baskets = sorted(random_baskets(rows, items, density))
    found = sp.frequent_itemsets(as_table(baskets), min_count=least, kind=kind)
    assert by_items(found, "count") == brute.frequent(baskets, least, kind)
    little_memory(12_000)
    assert sp.frequent_itemsets(as_table(baskets[::-1]), min_count=least, kind=kind) == found


@pytest.mark.parametrize("case", range(6))
def test_the_public_answers(shared, case):
    answer = json.loads((shared / "answers/itemsets.json").read_text())[case]
    data = sp.read(shared / f"baskets/{answer['file']}.dat.gz")
    for kind in KINDS:
        assert len(sp.frequent_itemsets(data, None, answer["min_count"], kind)) == answer[kind]


def test_long_sets_are_mined_directly():
    items = [f"i{i:02}" for i in range(60)]
    for kind in KINDS[1:]:
        assert sp.frequent_itemsets(as_table([items]), 1, kind=kind)["items"].to_pylist() == [items]
    all_but_one = as_table([[item for item in items if item != out] for out in items])
    assert len(sp.frequent_itemsets(all_but_one, min_count=1, kind="maximal")) == 60
    assert len(sp.frequent_itemsets(as_table([items]), 1, max_size=2)) == 60 + 60 * 59 // 2
    with refused("10,000,000 itemsets", "maximal", "max_results"):
        sp.frequent_itemsets(as_table([items]), 1)
    with refused("more than 5,000 itemsets"):
        sp.frequent_itemsets(all_but_one, min_count=1, kind="closed", max_results=5000)


def test_the_limit_on_results_is_exact():
    table = as_table([list("abcd"), list("cde")])
    assert len(sp.frequent_itemsets(table, min_count=1, max_results=19)) == 19
    with refused("more than 18"):
        sp.frequent_itemsets(table, min_count=1, max_results=18)


def test_a_share_is_not_rounded_up():
    table = as_table([["a"]] * 7 + [[]] * 92 + [None])
    assert [len(sp.frequent_itemsets(table, share)) for share in (0.07, 0.0701)] == [1, 0]


def test_pairs_lists_and_files_agree(file, monkeypatch, tiny_tasks):
    monkeypatch.setattr("scaleprep.engine.buckets.BUCKET_BYTES", 2000)
    baskets = [basket * 2 for basket in random_baskets(200, 9, 0.4) if basket]
    pairs = [{"order": n, "product": item} for n, basket in enumerate(baskets) for item in basket]
    pairs = pa.Table.from_pylist([*pairs, {"product": "i1"}]).sort_by("product")
    expected = sp.frequent_itemsets(as_table(baskets), 0.05)
    assert sp.frequent_itemsets(pairs, 0.05, basket="order", item="product") == expected
    assert sp.frequent_itemsets(file("\n".join(map(" ".join, baskets)), "b.dat"), 0.05) == expected
    numbered = {"id": range(len(baskets)), "n": [[int(i[1:]) for i in one] for one in baskets]}
    assert sp.frequent_itemsets(numbered, 0.05)["count"] == expected["count"]


def test_cells_are_items_and_missing_ones_are_none():
    table = {
        "f": [2.0, 2.0, float("nan")],
        "b": [True, None, True],
        "d": [datetime.date(2024, 5, 6)] * 2 + [None],
        "none": [None] * 3,
        "tags": [["x", None], None, ["x", "y"]],
    }
    found = sp.frequent_itemsets(table, min_count=2, kind="closed", columns=list(table))
    assert by_items(found, "count") == {
        frozenset(["f=2", "d=2024-05-06"]): 2,
        frozenset(["b=true", "tags=x"]): 2,
    }


@pytest.mark.parametrize(
    ("values", "first"),
    [
        (range(100), "x=0"),
        (range(101), "x=(-inf, 50]"),
        ([Decimal(i) / 4 for i in range(101)], "x=(-inf, 12.5]"),
        (np.arange(101).astype("M8[D]"), "x=(-inf, 1970-02-20]"),
    ],
)
def test_more_than_a_hundred_numbers_are_binned(values, first):
    found = by_items(sp.frequent_itemsets({"x": values}, min_count=1, bins=2), "count")
    assert found[frozenset([first])] == (1 if len(values) == 100 else 51)
    assert sum(found.values()) == len(values)


def test_countless_rare_items_hide_no_frequent_one(monkeypatch):
    monkeypatch.setattr("scaleprep.summaries.Counts.capacity", 8)
    baskets = [[f"once{i}", f"thrice{i // 3}"] for i in range(300)]
    data = sp.read(as_table(baskets), block_rows=20)
    assert len(sp.frequent_itemsets(data, min_count=3)) == 100
    monkeypatch.setattr("scaleprep.mining.items.MOST_DISTINCT", 50)
    with refused("'items'", "distinct values"):
        sp.frequent_itemsets(data, min_count=3)


@given(BASKETS, st.sampled_from([0, 0.5, 1]), st.sampled_from([None, 1]))
def test_rules_agree_with_brute_force(baskets, sure, widest):
    counts, rows = brute.frequent(baskets, 2), len(baskets)
    expected = {}
    for whole, count in counts.items():
        for right in brute.subsets(whole, min(widest or 9, len(whole) - 1)):
            confidence, share = count / counts[whole - right], counts[right] / rows
            conviction = (1 - share) / (1 - confidence) if confidence < 1 else np.inf
            leverage = count / rows - counts[whole - right] / rows * share
            if confidence >= sure:
                figures = count / rows, confidence, confidence / share, leverage, conviction
                expected[whole - right, right] = figures
    rules = sp.association_rules(as_table(baskets), None, sure, min_count=2, max_consequent=widest)
    listed = [list(rule.values()) for rule in rules.to_pylist()]
    sides = [(frozenset(left), frozenset(right)) for left, right, *_ in listed]
    assert (len(sides), set(sides)) == (len(expected), set(expected))
    np.testing.assert_allclose([r[2:] for r in listed], [expected[s] for s in sides], atol=1e-9)
    assert (np.diff(rules["confidence"]) <= 0).all()


def test_groceries_give_the_rules_that_arules_does(shared):
    data = sp.read(shared / "baskets/groceries.csv", format="baskets")
    assert len(sp.association_rules(data, 0.001, 0.8, max_consequent=1)) == 410
    with refused("more than 20,000 rules"):
        sp.association_rules(data, 0.001, 0.01, max_results=20_000)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "either"),
        ({"min_support": 0.1, "min_count": 1}, "either"),
        ({"min_support": 5}, "min_count"),
        ({"min_support": 0}, "share"),
        ({"min_count": 1, "kind": "close"}, "'closed'"),
        ({"min_count": 1, "basket": "x"}, "item="),
        ({"min_count": 1, "columns": "s"}, "cannot be items"),
        ({"min_count": 1, "columns": "y"}, "no column 'y'"),
    ],
)
def test_bad_arguments(options, words):
    with refused(words):
        sp.frequent_itemsets({"x": [1], "s": [{"a": 1}]}, **options)
