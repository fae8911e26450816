"""One table, saved in the ways that people save it."""

import bz2
import gzip

import pyarrow as pa
import pytest

import scaleprep as sp
from tests.helpers import refused

CLEAN = "town,rain,days\nZürich,1.5,4\nMálaga,20.25,12\nKöln,3.0,7\n"
EXPECTED = {"town": ["Zürich", "Málaga", "Köln"], "rain": [1.5, 20.25, 3.0], "days": [4, 12, 7]}
QUOTED = "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines())
SPELLINGS = {
    **{repr(one): CLEAN.replace(",", one) for one in (";", "\t", "|", ", ", " ; ", " | ")},
    **{repr(end): CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\r\r\n", ",,\n", "\n\n")},
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")},
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": QUOTED.replace(".", ","),
    "all quoted": QUOTED,
    "quoted after spaces": QUOTED.replace(",", ", "),
    "single quotes": QUOTED.replace('"', "'"),
    "no last line end": CLEAN.strip(),
    "title": "Rainfall\n" + CLEAN,
    "titles and a gap": "Rainfall, by town\nExported 2024-01-02\n\n" + CLEAN,
    "padded titles": "Rainfall,,\nSource,Met office,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\nM", "\n,,\n \nM") + ",,\n\n",
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip members": gzip.compress(CLEAN[:9].encode()) + gzip.compress(CLEAN[9:].encode()),
    "bz2": bz2.compress(CLEAN.encode("utf-16")),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_reads_as_the_clean_one(columns, name):
    assert columns(SPELLINGS[name]) == EXPECTED


def test_no_header(columns):
    rows = CLEAN.partition("\n")[2]
    assert columns(rows) == {f"column{i}": v for i, v in enumerate(EXPECTED.values(), 1)}
    assert columns(rows, names=list(EXPECTED)) == EXPECTED
    assert columns("a,b\nc,d\n", header=False) == {"column1": ["a", "c"], "column2": ["b", "d"]}
    with refused("2 names", "3 columns"):
        columns(rows, names=["a", "b"])


@pytest.mark.parametrize("header", ["id,2022,2023", "0,1,2", "name,2024-01-01,2024-02-01"])
def test_names_may_be_numbers_or_dates(columns, header):
    assert list(columns(f"{header}\n1.5,2.5,3.5\n4.5,5.5,6.5\n")) == header.split(",")


def test_repeated_and_absent_names_are_made_unique(columns):
    assert list(columns(",a,a,a_2\n0,1,2,3\n")) == ["column1", "a", "a_3", "a_2"]


def test_an_unnamed_last_column_stays_if_any_row_fills_it(columns):
    assert columns("a,b,\n" + "1,2,\n" * 500 + "1,2,x\n")["column3"][-1] == "x"


def test_a_header_alone_is_a_table_with_no_rows(columns):
    assert columns("a,b\n") == {"a": [], "b": []}


def test_a_blank_line_in_one_column_is_a_missing_value(columns):
    assert columns("x\n1\n\n2\n\n") == {"x": [1, None, 2]}


def test_options_override(columns):
    assert columns("a b\n1  2\n", separator=" ") == {"a": [1], "b": [2]}
    assert columns("x,y\na,b\n1,2\n", skip=1) == {"a": [1], "b": [2]}
    assert columns("a,b\nЖ,2\n".encode("cp1251"), encoding="cp1251") == {"a": ["Ж"], "b": [2]}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", ["is empty"]),
        ("a,b\n1,2\n3\n4,5\n", ["Line 3", "1 field "]),
        ('a,b\n"x\ny",2\n3,4\n5,6,7\n', ["Line 5", "3 fields"]),
        ('a,b\n1,2\n3,"cut', ["Line 3", "never closed"]),
        ("a,b\n1,2\n3,4\na,b\n5,6\n", ["repeats its header"]),
        ("a b\n1 2\n3 4\n", ["separator=' '"]),
        ("x\n1,5\n2,5\n", ["decimal=','"]),
        (gzip.compress(CLEAN.encode() * 99, mtime=0)[:-30], ["cut short"]),
        (b"PK\x03\x04" + bytes(50), ["zip archive"]),
        (b"a,b\n" + b"1,x\n" * 400_000 + b"2,\xe9\n", ["Line 400002", "encoding="]),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_what_cannot_be_read_is_refused_with_its_place(columns, content, words):
    with refused("table.csv", *words):
        columns(content)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: "a," * 100_001 + "a\n", ["100,000"]),
        (lambda: "a,b\n1," + "x" * (17 << 20) + "\n", ["Line 2", "16 MB"]),
        (lambda: "a,b\n" + ("x" * (15 << 20) + ",") * 10, ["Line 2", "64 MB"]),
    ],
    ids=["columns", "field", "row"],
)
def test_limits(file, make, words):
    with refused(*words, "limit"):
        sp.read(file(make())).count()


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("country,2020\nFrance,67.4\nSpain,47.3\n", ["country", "2020"], 2),
        ("product,1,2,3\nA,1.5,2.5,3.5\nB,4.5,5.5,6.5\n", ["product", "1", "2", "3"], 2),
        (",0\n0,1.5\n1,2.5\n", ["column1", "0"], 2),
        (",0,1\n0,5,7\n1,4,3\n", ["column1", "0", "1"], 2),
        ("0,0\n0.1,0.5\n0.2,0.7\n", ["column1", "column2"], 3),
        ("Ann,$5.00\nBob,$7.25\n", ["column1", "column2"], 2),
        ("10:00:00,on\n10:05:00,off\n", ["column1", "column2"], 2),
        ("# station 5, Oslo\n# unit: C\nday,t\n2024-01-15,3.5\n", ["day", "t"], 1),
        ("#id,t\n,unknown\n1,3.5\n2,4.5\n3,5.5\n", ["#id", "t"], 4),
        ("Staff list\nname,town\nAnn,Rome\nBob,Oslo\n", ["name", "town"], 2),
        ("Last, First;age\nSmith, J;3\nLee, K;4\n", ["Last, First", "age"], 2),
        ("Time, s\tU, V\n0,1\t1,50\n0,2\t2,25\n", ["Time, s", "U, V"], 2),
        ("1,A|B|C\n2,A|C|D\n3,B|C|E\n", ["column1", "column2"], 3),
        ("1 Feb 2024\n2 Feb 2024\n", ["column1"], 2),
    ],
)
def test_the_header_and_the_separator_are_told_from_data(file, content, names, rows):
    data = sp.read(file(content))
    assert (data.schema.names, data.count()) == (names, rows)


@pytest.mark.parametrize(
    ("content", "remedy"),
    [
        ("day,t\n" + "2024-01-01,0\n" * 5 + "day,t,h\n" + "2024-02-01,3,4\n" * 50, "Line 7"),
        ("a,b\n1,2\n\nc,d,e\n1,2,3\n4,5,6\n7,8,9\n", "Line 4"),
        ("1\n" + "0,0,5\n" * 50, "skip=1"),
        ("genres\nA|B\nA|C\nB|C\n", "one column"),
        ("Full name\nSmith, John\nLee, Kim\n", "one column"),
        ("date\nJanuary 5, 2024\nMarch 7, 2024\n", "one column"),
        ("2024-01-01,1.5,ERR\n" + "2024-01-02,2.5,3.5\n" * 9, "header="),
        ("Ann,NA\nBob,3\nCy,4\n", "header="),
        ("Ann,\nBob,3\nCy,4\n", "header="),
        ("id,name,2024\n1,Ann,5\n2,Bob,7\n", "header="),
        ("# x y\n1.0 2.0\n3.0 4.0\n", "separator=' '"),
        ("name  age  city\nAnn   31   New York\nBob   42   Rome\n", "separator=' '"),
        ("id,t\n" + "1,hello\n" * 2000 + '2,"say \\"hi\\" now"\n', "escape="),
    ],
    ids=lambda value: value[:20],
)
def test_a_row_that_may_be_data_is_never_passed_over(columns, content, remedy):
    with refused("table.csv", remedy):
        columns(content)


def test_stated_options_leave_no_room_for_titles(columns):
    for options in ({"header": False}, {"names": ["a", "b", "c"]}):
        found = columns("Ann,,\nBob,Rome,dev\nCy,Oslo,ops\n", **options)
        assert next(iter(found.values())) == ["Ann", "Bob", "Cy"]


def test_the_extension_names_the_separator(columns):
    assert columns("a, b\tc\n1,2\tx\n3,4,5\ty\n", "t.tsv") == {
        "a, b": ["1,2", "3,4,5"],
        "c": ["x", "y"],
    }


def test_quotes_can_be_overridden_and_apostrophes_are_text(columns):
    assert columns('n,t\n1,"Hi\n2,5"\n', quote="none")["t"] == ['"Hi', '5"']
    assert columns('n,t\n1,"a \\"b\\""\n', escape="\\")["t"] == ['a "b"']
    assert columns("n,t\n1,'Heroes'\n2,Low\n3,Lodger\n")["t"][0] == "'Heroes'"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_row_of_totals_needs_a_decision(columns, pack, tiny_tasks):
    content = pack((CLEAN + "Total,24.75,23\n,,\n").encode())
    with refused("totals", "footer=1"):
        columns(content)
    assert columns(content, footer=1) == EXPECTED
    assert columns(content, footer=0)["town"][-1] == "Total"
    assert columns(CLEAN + "Total,1,2\n")["town"][-1] == "Total"
    assert columns(CLEAN + '\nSource: "Met\n(3 rows)', footer=2) == EXPECTED
