from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import scaleprep as sp
from scaleprep import hashing
from tests.helpers import as_dict, assert_same, mixed, refused


def of_every_type(rows):
    def cycled(values, stored=None):
        return pa.array([*values, None], stored).take(np.arange(rows) % (len(values) + 1))

    sizes = pa.array(["S", "M", "L"])
    return pa.table(
        {
            "key": np.arange(rows),
            "small": cycled([1, -2], pa.int8()),
            "huge": cycled([2**64 - 1, 2**64 - 2], pa.uint64()),
            "price": cycled([Decimal("0.10"), Decimal("7.25")]),
            "day": cycled([date(2020, 1, 1)]),
            "moment": cycled([datetime(2020, 1, 1, tzinfo=UTC)], pa.timestamp("ns", "Asia/Tokyo")),
            "items": cycled([["a", "b"], []]),
            "nested": cycled([{"a": 1}]),
            "bytes": cycled([b"\0"]),
            "coded": cycled(["x", "y"]).dictionary_encode(),
            "coded_number": cycled([7, 3]).dictionary_encode(),
            "size": pa.DictionaryArray.from_arrays(cycled([2, 0], pa.int32()), sizes, ordered=True),
            "nothing": pa.nulls(rows),
        }
    )


@pytest.mark.parametrize("on", [None, "color", ["count", "flag", "color"], "skewed", "rank"])
def test_it_keeps_what_pandas_keeps(either_way, tiny_tasks, on):
    table = mixed(200).take(np.random.default_rng(0).integers(0, 200, 300))
    first = ~table.to_pandas().duplicated(on)
    assert_same(sp.deduplicate(sp.read(table, block_rows=70), on), table.filter(first.to_numpy()))


def test_types_survive(either_way):
    data = sp.read(of_every_type(60))
    result = sp.deduplicate(sp.concat([data, data]))
    assert result.schema == data.schema
    assert_same(result, data)
    assert list(result.to_pandas()["size"].cat.categories) == ["S", "M", "L"]


@pytest.mark.parametrize("name", ["table.parquet", "table.csv"])
def test_files_are_read_whole(either_way, tmp_path, name):
    table = {"k": [f"k{i % 300}" for i in range(500)], "i": list(range(500))}
    sp.read(table).write(path := tmp_path / name)
    assert as_dict(firsts := sp.deduplicate(path, "k"))["i"] == list(range(300))
    assert as_dict(sp.join(path, firsts, "k", suffix="0"))["i0"] == [i % 300 for i in range(500)]


def test_equal_hashes_are_not_equal_rows(either_way, monkeypatch):
    monkeypatch.setattr(hashing, "of_keys", lambda keys: np.zeros(len(keys[0]), np.uint64))
    table = {"x": ["b", None, "a", "b", "a", None] * 50}
    assert as_dict(sp.deduplicate(table)) == {"x": ["b", None, "a"]}
    joined = sp.join(table, {"x": ["a", "b"], "n": [1, 2]}, "x")
    assert as_dict(joined)["n"] == [2, None, 1, 2, 1, None] * 50


@pytest.mark.parametrize("seed", range(4))
def test_keys_of_every_type_together(either_way, seed):
    rng = np.random.default_rng(seed)
    twice = pa.DictionaryArray.from_arrays(rng.integers(0, 4, 200), ["a", None, "a", "b"])
    table = of_every_type(200).append_column("twice", twice).drop_columns("key")
    table = table.append_column("wide", pa.array(rng.integers(-(2**63), 2**63, 200)))
    names = rng.permutation(table.column_names).tolist()
    table = pa.table({n: table[n].take(rng.integers(0, 200, 200)) for n in names})
    rows = rng.permutation([*range(200), *range(30)])
    table = table.take(rows).append_column("at", pa.array(range(230)))
    for on in (names, names[:2], names[2:7]):
        keys = [repr(row) for row in table.select(on).to_pylist()]
        firsts = [at for at, key in enumerate(keys) if keys.index(key) == at]
        assert as_dict(sp.deduplicate(table, on))["at"] == firsts


def test_zeros_are_equal_and_nan_is_missing():
    assert as_dict(sp.deduplicate({"x": [0.0, -0.0, None, np.nan]})) == {"x": [0.0, None]}


def test_no_rows_and_dropped_rows(either_way):
    assert_same(sp.deduplicate(mixed(9)[:0]), mixed(9)[:0])
    drawn = sp.sample(mixed(100), 300, replace=True)
    assert as_dict(sp.deduplicate(drawn))["id"] == list(dict.fromkeys(as_dict(drawn)["id"]))


def test_bad_keys():
    with refused("'colour'", "'color'"):
        sp.deduplicate(mixed(5), "colour")
    with refused("on= is empty"):
        sp.deduplicate(mixed(5), [])
