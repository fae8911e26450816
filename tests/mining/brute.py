"""Itemsets by brute force."""

from collections import Counter
from itertools import combinations

import pyarrow as pa
from hypothesis import strategies as st

BASKETS = st.lists(
    st.tuples(st.lists(st.sampled_from("abcdefgh"), max_size=9), st.sampled_from([1, 1, 2, 7, 70])),
    max_size=14,
).map(lambda pairs: [basket for basket, copies in pairs for _ in range(copies)])


LIFTS = st.sampled_from([0.05, 0.1, 0.25, 0.5, 0.74])
_ROW = st.fixed_dictionaries(dict.fromkeys("pqrst", st.sampled_from([*"aaabbbc", None])))
TABLES = st.lists(st.tuples(_ROW, st.sampled_from([1, 1, 2, 15, 60])), min_size=4, max_size=25).map(
    lambda pairs: pa.Table.from_pylist(
        [row for row, copies in pairs for _ in range(copies)],
        pa.schema(dict.fromkeys("pqrst", pa.string())),
    )
)


def as_table(baskets):
    return pa.table({"items": pa.array(baskets, pa.list_(pa.string()))})


def as_baskets(table):
    rows = table.to_pylist()
    return [[f"{name}={value}" for name, value in row.items() if value is not None] for row in rows]


def subsets(items, most=None):
    sizes = range(1, len(items) + 1 if most is None else most + 1)
    return (frozenset(part) for size in sizes for part in combinations(items, size))


def supports(baskets):
    counts = Counter()
    for basket, copies in Counter(map(frozenset, baskets)).items():
        counts.update(dict.fromkeys(subsets(basket), copies))
    return counts


def frequent(baskets, least, kind="all"):
    found = {items: n for items, n in supports(baskets).items() if n >= least}
    everything = {item for items in found for item in items}

    def stays(items, count):
        grown = [found[items | {x}] for x in everything - items if items | {x} in found]
        return kind == "all" or (count not in grown if kind == "closed" else not grown)

    return {items: count for items, count in found.items() if stays(items, count)}


def denominator(counts, items):
    return min(counts[part] * counts[items - part] for part in subsets(items, len(items) - 1))


def forbidden(baskets, max_lift, minimal=True):
    counts = supports(baskets)
    lifts = {s: len(baskets) * n / denominator(counts, s) for s, n in counts.items() if len(s) > 1}
    low = {items for items, lift in lifts.items() if lift <= max_lift}
    return {s: (counts[s], lifts[s]) for s in low if not (minimal and any(o < s for o in low))}


def by_items(table, *figures):
    rows = table.to_pylist()
    assert all(row["items"] == sorted(set(row["items"])) for row in rows)
    found = {frozenset(row["items"]): tuple(row[name] for name in figures) for row in rows}
    assert len(found) == len(rows)
    return found if len(figures) > 1 else {items: one for items, (one,) in found.items()}
