from datetime import date

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import scaleprep as sp
from tests.helpers import as_dict, assert_same, mixed, refused


@pytest.fixture
def parts(tmp_path):
    def write(*tables):
        for number, table in enumerate(tables, 9):
            pq.write_table(pa.table(table), tmp_path / f"part-{number}.parquet")
        return tmp_path

    return write


def test_columns_match_by_name_and_widen(parts):
    folder = parts({"x": pa.array([1], pa.int8()), "c": ["a"]}, {"new": [True], "x": [2.5]})
    expected = {"x": [1, 2.5], "c": ["a", None], "new": [None, True]}
    assert as_dict(folder) == as_dict(folder / "*.parquet") == expected


def test_text_files_settle_their_kinds_together(file, tmp_path):
    file("zip,x,day\n10027,1,01/02/2024\n", "a.csv")
    file("day;x;zip\n25/02/2024;2,5;02134\n", "b.csv")
    days = [date(2024, 2, 1), date(2024, 2, 25)]
    assert as_dict(tmp_path) == {"zip": ["10027", "02134"], "x": [1, 2.5], "day": days}


def test_dictionaries_are_unified(parts):
    def coded(start):
        values = pa.array([f"v{i}" for i in range(start, start + 100)]).dictionary_encode()
        return {"c": values.cast(pa.dictionary(pa.int8(), pa.string()))}

    data = sp.read(parts(coded(0), coded(99)))
    assert data.to_pandas()["c"].nunique() == 199
    assert sp.Impute().fit(data).fills_ == {"c": "v99"}


def test_a_true_conflict_names_both_files(parts):
    folder = parts({"x": [1], "y": [1]}, {"x": ["a"], "y": [2]})
    with refused("'x'", "part-9.parquet", "part-10.parquet"):
        as_dict(folder)
    assert as_dict(sp.read(folder, columns=["y"])) == {"y": [1, 2]}


def test_an_empty_column_conflicts_with_nothing(parts):
    assert as_dict(parts({"c": [float("nan")]}, {"c": ["a"]})) == {"c": [None, "a"]}


def test_widening_never_rounds(parts):
    with refused("part-9.parquet", "9007199254740993"):
        as_dict(parts({"id": [2**53 + 1]}, {"id": [0.5]}))


def test_markers_and_notes_are_passed_over(parts, file):
    for name in ("_SUCCESS", ".part-9.parquet.crc", "_temporary/0.parquet", "README.md"):
        file("x", name)
    assert as_dict(parts({"x": [1]})) == {"x": [1]}


def test_nothing_to_read_is_an_error(tmp_path):
    for source in (tmp_path, tmp_path / "*.csv"):
        with refused(str(source), "no data files"):
            sp.read(source)


def test_hive_folders_are_columns(tmp_path):
    table = pa.table({"x": [1, 2, 3], "month": [2, 10, None], "zip": ["01", "a/b", "NA"]})
    pq.write_to_dataset(table, tmp_path, partition_cols=["month", "zip"])
    assert_same(tmp_path, table)
    assert_same(tmp_path / "*/*/*.parquet", table)


@pytest.mark.parametrize("name", ["t.parquet", "t.feather"])
def test_a_cut_file_is_named(tmp_path, name):
    sp.read(mixed(500)).write(tmp_path / name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-100])
    with refused(name, "cut short"):
        as_dict(tmp_path / name)


def test_arrow_files_and_streams(tmp_path):
    table = mixed(500)
    pa.feather.write_feather(table, tmp_path / "t.feather", chunksize=99)
    with pa.ipc.new_stream(tmp_path / "t.arrows", table.schema) as writer:
        writer.write_table(table, 99)
    for path in tmp_path.iterdir():
        assert_same(sp.read(path, columns=["color", "id"]), table.select(["color", "id"]))


def test_one_large_row_group_comes_in_bounded_blocks(parts):
    batches = sp.read(parts({"x": range(700_000)})).batches()
    assert max(map(len, batches)) <= 1 << 19


def test_data_is_not_taken_for_notes(file, tmp_path):
    for name in ("a/license_2023.csv", "a/LicensePlates/b.csv"):
        file("x\n1\n", name)
    for name in ("a/schema.json", "b/part-0.json", "b/more.jsonl"):
        file('{"x": 1}', name)
    file("", "b/part-1.json")
    assert as_dict(tmp_path / "a") == as_dict(tmp_path / "b") == {"x": [1, 1]}


def test_text_files_with_no_column_in_common_are_refused(file, tmp_path):
    file("x,y\n1,2\n", "a.csv")
    file("5,6\n7,8\n", "b.csv")
    with refused("a.csv", "b.csv", "none in common"):
        as_dict(tmp_path)


@pytest.mark.parametrize("value", ["x" * 20_000, b"x" * 20_000], ids=["text", "bytes"])
def test_long_repeated_values_come_in_bounded_blocks(tmp_path, value):
    coded = pa.DictionaryArray.from_arrays(pa.array([0] * 10_000, pa.int32()), [value])
    pq.write_table(pa.table({"x": coded}), tmp_path / "t.parquet", store_schema=False)
    assert max(batch.nbytes for batch in sp.read(tmp_path).batches()) < 34e6


def test_ordered_categories_keep_their_order(parts):
    size = pa.DictionaryArray.from_arrays([2, 0], ["S", "M", "L"], ordered=True)
    assert sp.read(parts({"size": size})).schema["size"].levels == ("S", "M", "L")


@pytest.mark.parametrize("sampled", [False, True])
def test_tiny_files_share_a_block_and_errors_still_name_their_own(parts, sampled):
    folder = parts(*({"n": [3 * i, 3 * i + 1, 3 * i + 2], "t": ["1", "2", "3"]} for i in range(9)))
    assert [len(batch) for batch in sp.read(folder).batches()] == [27]
    drawn = [as_dict(sp.sample(sp.read(folder, block_rows=rows), 5)) for rows in (1, None)]
    assert drawn[0] == drawn[1]
    data = sp.sample(folder, 27) if sampled else sp.read(folder)
    step = sp.MapValues(dict.fromkeys({*range(27)} - {13}, 0), unmatched="error", columns="n")
    with refused("row 2 of", "part-13.parquet"):
        step.fit_transform(data).to_arrow()
