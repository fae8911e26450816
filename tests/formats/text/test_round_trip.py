"""What is written reads back the same."""

import csv
import datetime

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scaleprep as sp
from tests.helpers import as_dict, assert_same, mixed

AWKWARD = [
    "?",
    "",
    " ",
    "NA",
    "null",
    "None",
    "a,b",
    "a;b",
    "a\tb",
    "a|b",
    '"',
    "'",
    "\\",
    "%",
    "{",
]
AWKWARD += ["x\ny", "\r", " x ", "'x'", '\\"', "é", "\ufeffx", "sep=;", "#", "# x", "a b"]
WORDS = st.sampled_from(AWKWARD) | st.text(
    st.characters(min_codepoint=1, codec="utf-8"), max_size=6
)
VALUES = {
    pa.int64(): st.integers(-(2**63), 2**63 - 1),
    pa.float64(): st.floats(allow_nan=False) | st.sampled_from([1.234, 100.125]),
    pa.bool_(): st.booleans(),
    pa.date32(): st.dates(),
    pa.timestamp("us"): st.datetimes(),
    pa.timestamp("us", "UTC"): st.datetimes(timezones=st.just(datetime.UTC)),
    pa.string(): WORDS | st.sampled_from(["1", "2.5", "true", "2024-01-02", "007"]),
}


@st.composite
def tables(draw):
    rows = draw(st.integers(1, 8))
    names = draw(st.lists(WORDS.filter(bool) | st.just("1"), min_size=1, max_size=4, unique=True))
    types = [draw(st.sampled_from([*VALUES, pa.string(), pa.string()])) for _ in names]
    lists = (st.lists(st.none() | VALUES[one], min_size=rows, max_size=rows) for one in types)
    return pa.table(list(map(pa.array, map(draw, lists), types)), names=names)


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.arff", "sparse.arff"])
@given(table=tables())
def test_values_and_names_survive(table, name, tmp_path):
    if "arff" not in name:  # CSV marks text like "007" by leaving some other column unquoted.
        table = table.append_column("plain_name", pa.nulls(len(table)))
    sp.read(table).write(tmp_path / name, overwrite=True, sparse=name.startswith("sparse"))
    assert as_dict(tmp_path / name) == table.to_pydict()


@pytest.mark.parametrize("name", ["out.csv", "out.arff"])
@pytest.mark.parametrize("names", [["c"], ["c", "d"], ["c", "x"]])
def test_rows_with_no_values_and_a_literal_question_mark(names, name, tmp_path):
    table = {"c": [None, "?", None, "", None], "d": [None] * 5, "x": [None, 1, None, 2, None]}
    data = sp.read(table, columns=names)
    data.write(tmp_path / name)
    assert as_dict(tmp_path / name) == as_dict(data)


@pytest.mark.parametrize("name", ["out.csv", "out.csv.zst", "out.csv.bz2", "out.arff.gz"])
def test_parts_are_joined_in_order(name, tmp_path, tiny_tasks):
    table = mixed(500).drop_columns(["single", "skewed"])
    sp.read(table).write(tmp_path / name)
    assert_same(tmp_path / name, table)


@given(st.lists(st.none() | st.sampled_from(AWKWARD), min_size=1), st.integers(1, 3))
def test_tables_of_text_alone_survive(tmp_path, values, width):
    table = dict.fromkeys("abc"[:width], values)
    sp.read(table).write(tmp_path / "out.csv", overwrite=True)
    assert as_dict(tmp_path / "out.csv") == table


def test_other_readers_agree(tmp_path):
    table = {"c": [word for word in AWKWARD if word != "\r"]}
    table["x"] = [i / 7 for i in range(len(table["c"]))]
    sp.read(table).write(tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as written:
        assert [row["c"] for row in csv.DictReader(written)] == table["c"]
    assert pd.read_csv(tmp_path / "out.csv")["x"].tolist() == pytest.approx(table["x"])
