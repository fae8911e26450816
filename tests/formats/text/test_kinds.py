from datetime import UTC, date, datetime

import pyarrow as pa
import pytest

import scaleprep as sp
from tests.helpers import as_dict, refused


@pytest.fixture
def column(file):
    """Open cells as a column x beside a column n."""

    def read(*cells, separator=";", **options):
        rows = "".join(f"{cell}{separator}1\n" for cell in cells)
        return sp.read(file(f"x{separator}n\n{rows}"), **options)

    return read


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-2", "+3", ""], [1, -2, 3, None]),
        (["1", "2.5", "1e3", ".5", "-inf"], [1.0, 2.5, 1000.0, 0.5, float("-inf")]),
        (["94110", "02134"], ["94110", "02134"]),
        (["9007199254740993", "?"], [9007199254740993, None]),
        (["123456789012345678901234", "1"], ["123456789012345678901234", "1"]),
        (["+14155550100", "+4930123456"], ["+14155550100", "+4930123456"]),
        (["1,23,456.50", "7.5"], [123456.5, 7.5]),
        (["0x1F", "0x20"], ["0x1F", "0x20"]),
        (["1,5", "1.234,5", "1.000"], [1.5, 1234.5, 1000.0]),
        (["1,234,567", "1,000", "12"], [1234567, 1000, 12]),
        (["1 234,5", "1'000", "2\xa0000"], [1234.5, 1000.0, 2000.0]),
        (["true", "FALSE", "True", "NA"], [True, False, True, None]),
        (["1", "NA", "n/a", "null", "NaN", "#N/A", "-"], [1, *[None] * 6]),
        (["2024-02-01", "NaT"], [date(2024, 2, 1), None]),
        (["01/02/2024", "25/02/2024"], [date(2024, 2, 1), date(2024, 2, 25)]),
        (["2/1/2024", "2/25/2024"], [date(2024, 2, 1), date(2024, 2, 25)]),
        (["1 Feb 2024", "February 1, 2024", "01-FEB-24"], [date(2024, 2, 1)] * 3),
        (["2024-02-01", "2024-02-01 1:05 PM"], [datetime(2024, 2, 1), datetime(2024, 2, 1, 13, 5)]),
        (["2024-02-01T01:00:00+01:00"], [datetime(2024, 2, 1, tzinfo=UTC)]),
        (["None", "NA", "null", "?", ""], ["None", "NA", "null", None, None]),
        (["10.0.0.1", "192.168.100.200"], ["10.0.0.1", "192.168.100.200"]),
    ],
    ids=lambda cells: str(cells)[:30],
)
def test_cells_give_values(column, cells, values):
    found = as_dict(column(*cells))["x"]
    assert (found, list(map(type, found))) == (values, list(map(type, values)))


@pytest.mark.parametrize(
    ("usual", "late", "first", "last"),
    [
        ("2", "2.7", 2.0, 2.7),
        ("1e2", "007", "1e2", "007"),
        ("", "word", None, "word"),
        ("1.500", "2,5", 1500.0, 2.5),
        ("1.500", "2.5", 1.5, 2.5),
        ("01/02/2024", "01/13/2024", date(2024, 1, 2), date(2024, 1, 13)),
    ],
)
def test_the_last_row_has_its_say(column, usual, late, first, last, tiny_tasks):
    values = as_dict(column(*[usual] * 3000, late))["x"]
    assert repr([values[0], values[-1]]) == repr([first, last])


def test_a_float_after_a_million_rows_widens_the_column(file):
    data = sp.read(file("x,y\n" + "1,2\n" * 1_000_001 + "2.7,2\n"))
    assert data.schema.to_arrow().types == [pa.float64(), pa.int64()]
    assert sp.statistics(data, "x")["max"].to_pylist() == [2.7]


def test_missing_words_in_text_follow_the_numbers_but_spare_codes(columns):
    found = columns("n,plane,country,cover\nNA,NA,NA,None\n1,N14228,DE,Full\n")
    assert [values[0] for values in found.values()] == [None, None, "NA", "None"]


class TestAmbiguousDates:
    CELLS = ("01/02/2024", "03/04/2024")

    def test_stop_only_work_on_their_column(self, column):
        data = column(*self.CELLS)
        assert (data.count(), len(sp.statistics(data))) == (2, 1)
        assert sp.Scale().fit(data).centers_ == {"n": 1}
        with refused("'x'", "table.csv", "date_order"):
            data.to_arrow()

    def test_are_settled_by_the_option(self, column):
        assert as_dict(column(*self.CELLS, date_order="mdy"))["x"][0] == date(2024, 1, 2)
        with refused("row 3", "'13/01/2024'", "date_order='mdy'"):
            as_dict(column(*self.CELLS, "13/01/2024", date_order="mdy"))


class TestStrayWords:
    CELLS = (*map(str, range(50)), "unknown", "tbc")

    def test_keep_their_text(self, column):
        assert as_dict(column(*self.CELLS))["x"] == list(self.CELLS)

    @pytest.mark.parametrize("learn", [sp.statistics, sp.Scale().fit, sp.OneHot().fit])
    def test_are_shown_to_whoever_learns(self, column, learn):
        with refused("'x'", "missing={'x': ['tbc', 'unknown']}"):
            learn(column(*self.CELLS))

    def test_yield_to_either_remedy(self, column):
        data = column(*self.CELLS, missing={"x": ["tbc", "unknown"]})
        assert as_dict(data)["x"] == [*range(50), None, None]
        assert (
            len(sp.OneHot().fit_transform(column(*self.CELLS, types={"x": "nominal"})).schema) == 53
        )


def test_a_mark_that_could_be_either_needs_the_option(column):
    with refused("'x'", "decimal="):
        sp.statistics(column("1,234", "5,678"))
    assert as_dict(column("1,234", decimal=","))["x"] == [1.234]
    assert as_dict(column("1,234", decimal="."))["x"] == [1234]


def test_declared_kinds(column):
    assert as_dict(column("1", "2.50", types={"x": "nominal"}))["x"] == ["1", "2.50"]
    assert as_dict(column("007", types={"x": "numeric"}))["x"] == [7]
    assert as_dict(column("0", "1", types={"x": "boolean"}))["x"] == [False, True]
    assert as_dict(column("20240201", types={"x": "time"}, date_order="%Y%m%d"))["x"] == [
        date(2024, 2, 1)
    ]
    with refused("row 2", "'x'", "'many'"):
        as_dict(column("1", "many", types={"x": "numeric"}))


@pytest.mark.parametrize("form", ["({}.50)", "${}", "{}%"])
def test_amounts_are_not_taken_for_categories(column, form):
    with refused("'x'", "signs"):
        sp.OneHot().fit(column(*map(form.format, range(99)), "1"))


def test_a_missing_number_may_be_given_with_a_decimal_comma(columns):
    text = "a;b\n-200,0;0,5\n-200;1,25\n3,5;1\n"
    expected = {"a": [None, None, 3.5], "b": [None, 1.25, 1]}
    assert columns(text, missing=["-200,0", "0,5", "1,000"]) == expected
