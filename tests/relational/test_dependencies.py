import json
from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scaleprep as sp
from scaleprep.cli import run
from scaleprep.engine import buckets
from scaleprep.learners import dependencies as search
from scaleprep.learners import violations
from tests.helpers import assert_same, refused

small_tables = st.lists(st.tuples(*[st.sampled_from([None, 0, 1, 2])] * 4), min_size=1, max_size=9)


def as_table(rows):
    return pa.table({n: pa.array([row[i] for row in rows], "int64") for i, n in enumerate("abcd")})


def orders(rows=600):
    rng = np.random.default_rng(0)
    supplier, item = rng.integers(0, 30, rows), rng.integers(0, 5, rows)
    return pd.DataFrame(
        {
            "order": np.arange(rows),
            "supplier": [f"s{one}" for one in supplier],
            "address": [f"{one} High St" for one in supplier],
            "city": [f"c{one % 7}" for one in supplier],
            "country": [f"n{one % 7 % 2}" for one in supplier],
            "item": item,
            "price": rng.integers(1, 9, (30, 5))[supplier, item] / 2,
            "amount": rng.integers(0, 4, rows),
        }
    )


def brute_force(table, max_error, max_size=2):
    cells, rows, found = table.to_pydict(), len(table), {}
    for size in range(max_size + 1):
        for left in combinations(cells, size):
            keys = [tuple(cells[name][row] for name in left) for row in range(rows)]
            for right in [None, *(name for name in cells if name not in left)]:
                best = Counter()
                for (key, _), n in Counter(
                    zip(keys, cells.get(right, range(rows)), strict=True)
                ).items():
                    best[key] = max(best[key], n)
                implied = any(set(x) <= set(left) and y in (None, right) for x, y in found)
                if (error := (rows - best.total()) / rows) <= max_error and not implied:
                    found[left, right] = error
    return found


def found_in(data, *arguments, **options):
    rows = sp.dependencies(data, *arguments, **options).to_pylist()
    return {(tuple(row["determinant"]), row["dependent"]): row["error"] for row in rows}


@settings(max_examples=40)
@given(small_tables, st.sampled_from([0, 0.25]), st.integers(1, 3))
def test_agrees_with_brute_force(rows, max_error, max_size):
    table = as_table(rows)
    assert found_in(table, max_error, max_size=max_size) == brute_force(table, max_error, max_size)


@pytest.mark.parametrize("max_error", [0, 0.004, 0.1])
@pytest.mark.parametrize(("kept", "bits"), [(8, 4), (8, 20), (200, 20), (9999, 20)])
def test_what_a_sample_misses_is_found_in_all_rows(monkeypatch, max_error, kept, bits):
    limits = {"_SAMPLE_ROWS": 40, "_LEAST_KEPT": kept, "_MOST_KEPT": kept}
    monkeypatch.setattr(buckets, "BUCKET_BYTES", 20_000)
    monkeypatch.setattr(violations, "_MARK_BITS", bits)
    for name, value in limits.items():
        monkeypatch.setattr(search, name, value)
    frame = orders()[["order", "supplier", "city", "item"]].assign(ticket=np.arange(600))
    frame.loc[599, "city"] = "elsewhere"
    frame.loc[590:595] = frame.loc[:5].assign(order=range(590, 596)).to_numpy()
    frame.loc[595, "item"] = 77
    table = pa.Table.from_pandas(frame)
    assert found_in(sp.read(table, block_rows=170), max_error) == brute_force(table, max_error)


def test_no_rows_and_bad_input():
    assert len(sp.dependencies(orders().head(0))) == 0
    with refused("max_error"):
        sp.dependencies(orders(), 1.5)
    with refused("max_size"):
        sp.dependencies({f"x{i}": [1] for i in range(200)})


def assert_joins_back(parts, frame):
    """With missing keys matching nothing, as in SQL."""
    joined, *others = (part.to_arrow().to_pandas() for part in parts.values())
    for other in others:
        key = [name for name in other if name in joined]
        joined = joined.merge(other.dropna(subset=key), "left", key, validate="many_to_one")
    pd.testing.assert_frame_equal(joined[frame.columns], frame, check_dtype=False)


def test_a_flat_table_comes_apart_and_joins_back():
    parts = sp.decompose(orders())
    assert {name: part.schema.names for name, part in parts.items()} == {
        "main": ["order", "supplier", "item", "amount"],
        "supplier": ["supplier", "address", "city"],
        "city": ["city", "country"],
        "supplier_item": ["supplier", "item", "price"],
    }
    assert parts["city"].count() == 7
    assert_joins_back(parts, orders())
    assert list(sp.decompose(orders(), sp.dependencies(orders()))) == list(parts)


@settings(max_examples=20)
@given(small_tables)
def test_any_table_joins_back_with_its_repeats_and_gaps(rows):
    assert_joins_back(sp.decompose(as_table(rows)), as_table(rows).to_pandas())


@settings(max_examples=20)
@given(st.lists(st.tuples(*[st.integers(0, 2)] * 4), min_size=1, max_size=9, unique=True))
def test_the_parts_are_in_third_normal_form(rows):
    for part in sp.decompose(as_table(rows), max_size=3).values():
        held = brute_force(part.to_arrow(), 0, 4)
        prime = {name for left, right in held if right is None for name in left}
        assert all(not left or right is None or right in prime for left, right in held)


def test_given_dependencies_are_verified():
    parts = sp.decompose(orders(), {"city": "country", ("supplier", "item"): ["price"]})
    assert set(parts) == {"main", "city", "supplier_item"}
    assert_joins_back(parts, orders())
    with refused("'city'", "'supplier'", "lose data"):
        sp.decompose(orders(), {"city": ["country", "supplier"]})
    with refused("'town'"):
        sp.decompose(orders(), {"town": "country"})
    with pytest.warns(UserWarning, match="Impute"):
        assert len(sp.decompose({"n": [1, 2], "a": [None, 1], "b": [1, 2]}, {"a": "b"})) == 1


def test_redundancy_drops_what_a_join_repeats():
    x, y = np.random.default_rng(1).normal(size=(2, 600))
    frame = orders().assign(
        x=x, twice=2 * x + y / 99, y=y, one=1, row=[f"r{i}" for i in range(600)]
    )
    frame.insert(0, "sparse", np.where(np.arange(600) < 50, y, np.nan))
    frame["huge"], frame["tiny"] = x * y * 1e200, x * x * 1e-200
    step = sp.SelectAttributes("redundancy").fit(frame)
    assert {row["column"]: row["note"] for row in step.scores_.to_pylist() if row["note"]} == {
        **dict.fromkeys(["address", "city", "country"], "is determined by 'supplier'"),
        "twice": "goes with 'x'",
        "one": "is constant",
    }
    assert step.transform(frame[step.selected_]).schema.names == step.selected_
    assert "twice" in sp.SelectAttributes("redundancy", threshold=1).fit(frame).selected_
    with refused("no k"):
        sp.SelectAttributes("redundancy", k=2)


def test_commands(tmp_path, capsys):
    orders().to_csv(path := str(tmp_path / "flat.csv"), index=False)

    def printed(*arguments):
        assert run([*arguments, path, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    assert printed("correlations")[0]["value"] == pytest.approx(1)
    assert printed("dependencies")[0]["determinant"] == ["order"]
    assert "address" not in printed("select", "--method", "redundancy")["selected"]
    written = printed("decompose", "--dependency", "city=country", "-o", str(tmp_path / "parts"))
    assert_joins_back({part["name"]: sp.read(part["output"]) for part in written}, orders())
    assert run(["decompose", path]) == run(["dependencies", path]) == 0
    assert run(["decompose", path, "--dependency", "city"]) == 1


def test_our_own_join_puts_the_parts_together():
    flat = orders()
    flat.loc[flat["supplier"] == "s3", ["supplier", "address", "city", "country", "price"]] = None
    joined, *others = sp.decompose(flat).values()
    for part in others:
        joined = sp.join(joined, part, [name for name in part.schema if name in joined.schema])
    assert others
    assert_same(joined.to_arrow().select(list(flat)), flat)
