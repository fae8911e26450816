import datetime
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest

import scaleprep as sp
from tests.helpers import as_dict, assert_same, mixed, refused

EVERY_TYPE = pa.table(
    {
        "x": [1.0, None],
        "decimal": pa.array([Decimal("12345678901234567890.123"), None]),
        "a": [{"b": [1, None], "c": "x"}, None],
        "a.b": [1, 2],
        "map": pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int8())),
        "vector": pa.array([[1, 2], [3, 4]], pa.list_(pa.float32(), 2)),
        "bytes": [b"\xff", None],
        "zoned": pa.array([1, None], pa.timestamp("ns", "Europe/Paris")),
        "span": [datetime.timedelta(1), None],
        "clock": [datetime.time(1), None],
        "unsigned": pa.array([2**64 - 1, 0], pa.uint64()),
        "long": pa.array(["a", None], pa.large_string()),
        "coded": pa.array(["b", "a"]).dictionary_encode(),
        "uuid": pa.array([bytes(16), None], pa.uuid()),
        "nothing": [None, None],
    }
)


@pytest.fixture(params=["out", "out.parquet", "out.csv"])
def path(request, tmp_path):
    return tmp_path / request.param


def test_untouched_columns_come_out_unchanged(tmp_path):
    pq.write_table(EVERY_TYPE, tmp_path / "in.parquet")
    sp.Impute(columns="x").fit_transform(tmp_path / "in.parquet").write(tmp_path / "out.parquet")
    before, after = (pq.read_table(tmp_path / name) for name in ("in.parquet", "out.parquet"))
    assert after.drop_columns("x").equals(before.drop_columns("x"))


def test_a_folders_names_sort_in_row_order_for_any_reader(tmp_path, tiny_tasks):
    table = mixed(2000)
    assert sp.read(table, block_rows=50).write(tmp_path / "out") == 2000
    files = sorted((tmp_path / "out").iterdir())
    assert len(files) > 10
    assert pa.concat_tables(map(pq.read_table, files)).schema.types == table.schema.types
    assert pl.read_parquet(files).equals(pl.from_arrow(table))


def test_no_rows_still_give_the_columns(path):
    sp.read(mixed(9).slice(0, 0)).write(path)
    assert as_dict(path) == {name: [] for name in mixed(9).column_names}


def test_nothing_is_replaced_unasked(path):
    sp.read({"x": [1]}).write(path)
    with refused("already exists", "overwrite"):
        sp.read({"x": [2]}).write(path)
    assert as_dict(path) == {"x": [1]}
    sp.read({"x": [2]}).write(path, overwrite=True)
    assert as_dict(path) == {"x": [2]}


def test_the_input_is_never_replaced(path, tmp_path):
    sp.read({"x": [1]}).write(path)
    (tmp_path / f"link{path.suffix}").symlink_to(path)
    for target in (path, tmp_path / f"link{path.suffix}", tmp_path):
        with refused("would replace the input"):
            sp.Scale().fit_transform(path).write(target, overwrite=True)


def test_the_input_folder_is_not_added_to(tmp_path):
    sp.read({"x": [1]}).write(tmp_path / "in")
    with refused("inside the input folder"):
        sp.read(tmp_path / "in").write(tmp_path / "in/ready")
    with refused("not a saved pipeline"):
        sp.Scale().fit(tmp_path / "in").save(tmp_path / "in/part-00000.parquet", overwrite=True)


def test_partition_columns_keep_their_kind(tmp_path):
    table = {"x": [1, 2], "version": ["1.1", "1.10"], "size": ["S", "L"]}
    sp.read(table, types={"size": ["S", "L"]}).write(
        tmp_path / "out", partition_by=["version", "size"]
    )
    assert as_dict(tmp_path / "out") == table
    assert sp.read(tmp_path / "out").schema["size"].levels == ("S", "L")


@pytest.mark.parametrize("name", ["thesis.csv", "customers.parquet", "raw/part-0.parquet"])
def test_a_folder_of_other_things_is_never_replaced(file, tmp_path, name):
    file("a,b\n", f"out/{name}")
    with refused(name):
        sp.read({"x": [1]}).write(tmp_path / "out", overwrite=True)


def test_a_failure_leaves_the_old_output_and_nothing_else(path, tmp_path, tiny_tasks):
    sp.read({"x": [1]}).write(path)
    failing = sp.read({"size": ["S"] * 999 + ["XL"]}, types={"size": ["S", "L"]})
    with refused("row 1,000"):
        failing.write(path, overwrite=True)
    assert list(tmp_path.iterdir()) == [path]
    assert as_dict(path) == {"x": [1]}


@pytest.mark.parametrize("format", ["parquet", "csv", "arrow"])
def test_files_keep_to_a_number_of_rows_or_bytes(tmp_path, format):
    data = sp.read(mixed(30_000), columns=["id", "normal", "color"])
    data.write(tmp_path / "rows", format=format, file_rows=7000)
    assert [sp.read(p).count() for p in sorted(tmp_path.glob("rows/*"))] == [7000] * 4 + [2000]
    data.write(tmp_path / "bytes", format=format, file_size="100kB")
    sizes = [path.stat().st_size for path in sorted(tmp_path.glob("bytes/*"))]
    assert 60_000 < min(sizes[:-1]) <= max(sizes) < 110_000
    for name in ("rows", "bytes"):
        assert_same(tmp_path / name, data)


def test_partitions_are_hive_folders_that_stay_inside(tmp_path):
    table = pa.table({"x": range(5), "key": ["a", "../b", None, "c=d %", "a"]})
    sp.read(table).write(tmp_path / "out", partition_by="key")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    theirs = pa.dataset.dataset(tmp_path / "out", partitioning="hive").to_table()
    for found in (sp.read(tmp_path / "out").to_arrow(), theirs):
        assert found.sort_by("x").to_pydict() == table.to_pydict()


def test_text_cannot_hold_nested_columns(tmp_path):
    with refused("'a'", "Parquet"):
        sp.read(EVERY_TYPE).write(tmp_path / "out.csv")


def test_every_type_survives_a_filter_and_dask():
    plain = EVERY_TYPE.drop_columns(["uuid", "zoned", "coded"])
    plain = plain.append_column("views", pa.array([["a"], None], pa.list_(pa.string_view())))
    data = sp.Outliers(action="drop", columns="x").fit_transform(plain)
    assert as_dict(data) == as_dict(data.to_dask()) == plain.to_pydict()
