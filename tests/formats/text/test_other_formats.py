"""ARFF, baskets, JSON Lines and workbooks."""

import json
from datetime import date, datetime

import openpyxl
import pytest

import scaleprep as sp
from tests.helpers import as_dict, refused

ARFF = """% A comment
@RELATION 'a table'
@attribute 'the size' {small, 'very, big', NA}
@attribute x REAL  % metres
@attribute note string
@attribute day date "dd MMM yyyy"
@data
'very, big', 1.5, 'it\\'s\\n', "02 Jan 2024"
% Another
NA,?,'?',?
{1 7, 2 "a}"}
"""


class TestArff:
    def test_dense_and_sparse_rows(self, file):
        data = sp.read(file(ARFF, "t.arff"))
        assert as_dict(data) == {
            "the size": ["very, big", "NA", "small"],
            "x": [1.5, None, 7],
            "note": ["it's\n", "?", "a}"],
            "day": [date(2024, 1, 2), None, None],
        }
        assert [c.kind for c in data.schema.values()] == ["nominal", "numeric", "text", "time"]

    def test_the_declared_order_is_kept(self, file):
        names = sp.OneHot().fit_transform(file(ARFF, "t.arff")).schema.names
        assert names[:3] == ["the size=small", "the size=very, big", "the size=NA"]

    @pytest.mark.parametrize(
        ("old", "new", "words"),
        [
            ("NA,?,", "huge,?,", ["row 2", "'huge'", "declared"]),
            ("NA,?,", "NA,", ["Line 10", "3 fields"]),
            ("{1 7", "{9 7", ["Line 11", "sparse"]),
            ("REAL", "relational", ["Line 4", "'relational'"]),
            (ARFF[ARFF.index("@data") :], "", ["no @data"]),
        ],
    )
    def test_errors(self, columns, old, new, words):
        with refused("t.arff", *words):
            columns(ARFF.replace(old, new), "t.arff")


@pytest.mark.parametrize("text", ["1 2  3 \n4\n", "1, 2,3\r\n 4 ,,\r\n", "1\t2\t3\n4"])
def test_baskets(columns, text):
    assert columns(text, "t.dat") == {"items": [["1", "2", "3"], ["4"]]}


@pytest.mark.parametrize(
    ("text", "name", "first"),
    [
        ("whole milk\nsoda\n", "b.csv", ["whole milk"]),
        ("a b\n" * 50 + "a b,c\n", "b.dat", ["a", "b"]),
        ("1 2\t\n1\t\n", "b.dat", ["1", "2"]),
        ("milk 1,5%;bread\n", "b.csv", ["milk 1,5%", "bread"]),
    ],
)
def test_the_separator_of_baskets(columns, text, name, first):
    assert columns(text, name, format="baskets")["items"][0] == first


def test_missing_items_and_stray_quotes(columns):
    assert columns("a ? b\n?\n", "b.dat", missing=["?"])["items"] == [["a", "b"], []]
    text = 'a\na "b c\nd e" f\n'
    with refused("Line 2", "quote='none'"):
        columns(text, "b.dat")
    assert len(columns(text, "b.dat", quote="none")["items"]) == 3


def test_false_is_missing_however_it_is_spelt(columns):
    assert columns("a\nTrue\nFalse\nFALSE\n", missing=[False])["a"] == [True, None, None]


def test_basket_items_may_hold_spaces_and_a_basket_may_be_empty(columns):
    found = columns('whole milk,"salt, fine"\n\nNA\n', format="baskets")
    assert found == {"items": [["whole milk", "salt, fine"], [], ["NA"]]}


class TestJsonLines:
    def test_types_and_keys_come_from_all_rows(self, columns, tiny_tasks):
        rows = [{"x": i, "day": "2024-01-02", "zip": "01"} for i in range(200)]
        rows.append({"x": 0.5, "tags": ["a"], "at": {"lat": 1}})
        found = columns("\r\n".join(map(json.dumps, rows)) + "\n\n", "t.jsonl")
        assert found["x"] == [*range(200), 0.5]
        assert [values[0] for values in found.values()] == [0, date(2024, 1, 2), "01", None, None]
        assert (found["tags"][-1], found["at"][-1]) == (["a"], {"lat": 1})

    def test_nan_is_missing(self, columns):
        assert columns('{"x": NaN, "c": "NaN"}\n{"x": 1}', "t.jsonl") == {
            "x": [None, 1],
            "c": ["NaN", None],
        }

    @pytest.mark.parametrize("last", ['{"x": 1', '{"x": "a"}', "[1]"])
    def test_a_bad_line_is_named(self, columns, last):
        with refused("Line 3 of", "t.jsonl"):
            columns('{"x": 1}\n\n' + last, "t.jsonl")

    @pytest.mark.parametrize("other", ["0.5", str(2**64)])
    def test_long_integers_are_never_rounded(self, columns, other):
        with refused("t.jsonl", "'id'"):
            columns(f'{{"id": 9007199254740993}}\n{{"id": {other}}}\n', "t.jsonl")


class TestWorkbooks:
    @pytest.fixture
    def book(self):
        book = openpyxl.Workbook()
        book.active.append(["Rainfall"])
        book.active.append([])
        book.active.append(["zip", "rain", "days", "at", "wet"])
        book.active.append(["02134", 1.125, 4, datetime(2024, 1, 2, 3, 4), True])
        book.active.append(["10027", None, 5, datetime(2024, 1, 3), False])
        return book

    def test_a_sheet_is_read_as_a_file_is(self, book, tmp_path):
        book.save(tmp_path / "t.xlsx")
        assert as_dict(tmp_path / "t.xlsx") == {
            "zip": ["02134", "10027"],
            "rain": [1.125, None],
            "days": [4, 5],
            "at": [datetime(2024, 1, 2, 3, 4), datetime(2024, 1, 3)],
            "wet": [True, False],
        }

    def test_one_of_several_sheets_must_be_chosen(self, book, tmp_path):
        book.create_sheet("Notes").append(["note"])
        book.save(tmp_path / "t.xlsx")
        with refused("'Notes'", "sheet="):
            as_dict(tmp_path / "t.xlsx")
        assert as_dict(sp.read(tmp_path / "t.xlsx", sheet="Notes")) == {"note": []}

    def test_skip_counts_from_the_sheets_first_row(self, book, tmp_path):
        book.active.insert_rows(1, 2)
        book.save(tmp_path / "t.xlsx")
        assert as_dict(sp.read(tmp_path / "t.xlsx", skip=4))["days"] == [4, 5]

    def test_a_broken_one_is_named(self, columns):
        with refused("t.xlsx", "workbook"):
            columns(b"PK\x03\x04", "t.xlsx")
