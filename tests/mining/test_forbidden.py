import json
import math

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scaleprep as sp
from scaleprep.engine.planner import learn
from scaleprep.itemsets import Sets
from scaleprep.mining.forbidden import lattice_of
from scaleprep.mining.lattice import Lattice, Table
from tests.helpers import refused
from tests.mining import brute
from tests.mining.brute import BASKETS, LIFTS, TABLES, as_baskets, as_table, by_items


@given(st.one_of(TABLES, BASKETS.map(as_table)), LIFTS, st.sampled_from([None, None, 2]))
def test_brute_force_agrees(table, lift, most):
    baskets = table["items"].to_pylist() if "items" in table.column_names else as_baskets(table)
    expected = {
        s: one for s, one in brute.forbidden(baskets, lift).items() if len(s) <= (most or 9)
    }
    found = sp.forbidden_itemsets(table, lift, max_size=most, examples=2)
    assert by_items(found, "count", "lift") == expected
    for items, rows in by_items(found, "rows").items():
        assert rows == [n for n, basket in enumerate(baskets) if items <= set(basket)][:2]
    flags = sp.forbidden_rows(table, lift, max_size=most).to_arrow()["forbidden"].to_pylist()
    assert flags == [any(items <= set(basket) for items in expected) for basket in baskets]


@settings(max_examples=settings().max_examples // 3)
@given(table=TABLES, lift=LIFTS)
def test_memory_blocks_and_order_change_nothing(little_memory, tiny_tasks, table, lift):
    little_memory(1 << 20)
    expected = sp.forbidden_itemsets(table, lift)
    little_memory(0)
    backwards = table.take(np.arange(len(table))[::-1])
    assert sp.forbidden_itemsets(sp.read(backwards, block_rows=37), lift) == expected


@given(TABLES, LIFTS)
def test_the_bounds_that_prune_the_search_hold(table, lift):
    baskets = as_baskets(table)
    counts, rows = brute.supports(baskets), len(baskets)
    counts[frozenset()] = rows
    for items, (count, _) in brute.forbidden(baskets, lift, minimal=False).items():
        assert count / rows <= 2 / lift - 2 * math.sqrt(1 / lift**2 - 1 / lift) - 1 + 1e-9
        for part in brute.subsets(items):
            assert part == items or counts[part] >= 1 / lift - 1e-9
            assert len(part) < 2 or rows / brute.denominator(counts, part) <= lift + 1e-9
            for x in map(frozenset, zip(part, strict=True)):
                gap = count * (rows / (lift * counts[x]) - 1)
                assert counts[part - x] - counts[part] >= gap - 1e-9 > 0


def test_a_split_into_two_pairs_counts():
    """Every single item says that a, b, c and d are rare together. The two pairs say otherwise."""
    baskets = [list("abcd")]
    baskets += [list(three) for three in ("abc", "abd", "acd", "bcd")] * 30
    baskets += [list(two) for two in ("ac", "ad", "bc", "bd")] * 200
    counts = brute.supports(baskets)
    by_items_alone = len(baskets) / (counts[frozenset("a")] * counts[frozenset("bcd")])
    assert by_items_alone < 0.07 < len(baskets) / brute.denominator(counts, frozenset("abcd"))
    assert not len(sp.forbidden_itemsets(as_table(baskets), 0.07))


def test_trillions_of_rows_do_not_overflow():
    table = sp.read(as_table([list("ab")] * 30))
    lattice = learn(table._plan, lattice_of(list(table.schema.values()), 0.1, None, 10))
    weights = np.array([3 * 10**12, 10**12, 5 * 10**10])
    baskets = Sets.of_rows(np.array([[0, -1], [-1, 1], [0, 1]]), weights)
    huge = Table(lattice.table.vocabulary, int(weights.sum()), [baskets])
    sets, lifts = learn(table._plan, Lattice(huge, 0.1, 9).mine())
    assert sets.counts.tolist() == [5 * 10**10]
    assert lifts == pytest.approx([405 * 5 / (305 * 105)])


def test_the_census_answers(shared):
    census = sp.read(shared / "tables/census.csv.gz")
    for lift, answer in json.loads((shared / "answers/forbidden-census.json").read_text()).items():
        expected = by_items(pa.Table.from_pylist(answer["itemsets"]), "count", "lift")
        found = by_items(sp.forbidden_itemsets(census, float(lift)), "count", "lift")
        assert found == {items: pytest.approx(one, rel=1e-5) for items, one in expected.items()}
        flags = sp.forbidden_rows(census, float(lift)).to_arrow()["forbidden"]
        assert np.sum(flags.to_numpy()) == answer["dirty_rows"]


def test_refusals(monkeypatch, file):
    table = {name: np.random.default_rng(n).integers(3, size=500) for n, name in enumerate("abcd")}
    for lift in (0, 0.75, "0.1", float("nan")):
        with refused("max_lift", "0.75"):
            sp.forbidden_itemsets(table, lift)
    with refused("already", "name="):
        sp.forbidden_rows(table, 0.1, name="a")
    with refused("'x'", "l0"):
        sp.forbidden_itemsets(file("x\nl0\n" + "\n".join(map(str, range(500)))), 0.1)
    monkeypatch.setattr("scaleprep.mining.lattice.MOST_CANDIDATES", 100)
    with refused("too many candidates", "max_size=2"):
        sp.forbidden_itemsets(table, 0.5)
