"""Parallel reading gives the rows that reading from the start would."""

import csv
import gc
import io
import tempfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

import scaleprep as sp
from scaleprep.formats.text import rows, scratch
from scaleprep.formats.text.stream import Text
from tests.helpers import as_dict, refused

TRICKY = st.text('ab,;"\n\r é', max_size=30).map("<{}>".format)


@given(
    st.lists(st.tuples(TRICKY, TRICKY), min_size=1, max_size=40),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_quoted_line_breaks_cross_any_boundary(file, tiny_tasks, table, separator, end):
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator, lineterminator=end, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([("n", "a", "b"), *((i, *row) for i, row in enumerate(table))])
    found = as_dict(file(out.getvalue()))
    assert list(zip(found["a"], found["b"], strict=True)) == table


def test_a_field_that_looks_like_rows_and_a_stray_quote_fool_no_split(columns, tiny_tasks):
    inside = "\n".join(f"{i},x" for i in range(3000))
    found = columns(f'n,note\n1,5" disk\n2,"{inside}"\n3,last\n')
    assert found == {"n": [1, 2, 3], "note": ['5" disk', inside, "last"]}


def test_the_first_bad_line_is_named_whichever_task_meets_it(columns, tiny_tasks):
    with refused("Line 702 of"):
        columns("a,b\n" + "1,2\n" * 700 + "1\n" + "1,2\n" * 700 + "1,2,3\n")


@given(st.lists(st.sampled_from([*",,,;\t\"'\n\n\r 1.-x?{}%\\\0é", "NA", "1/2/03"]), max_size=60))
@pytest.mark.parametrize("name", ["fuzz.csv", "fuzz.dat", "fuzz.arff"])
def test_any_text_is_read_or_refused_alike_at_any_split(file, monkeypatch, name, parts):
    header = "@attribute a string\n@attribute b numeric\n@data\n" * name.endswith("arff")
    path, outcomes = file(header + "".join(parts), name), []
    for least in (1 << 20, 4):
        monkeypatch.setattr("scaleprep.formats.source.LEAST_TASK_BYTES", least)
        try:
            outcomes.append(as_dict(path))
        except sp.ScaleprepError as error:
            # Of several unreadable values, any may be met first.
            outcomes.append("bad value" if str(error).startswith("In row") else str(error))
    assert outcomes[0] == outcomes[1]


@given(
    st.lists(st.lists(TRICKY, min_size=1, max_size=4), min_size=1, max_size=9), st.integers(0, 80)
)
def test_rows_cross_the_end_of_the_buffer(file, table, shift):
    table = [["x" * (4096 - shift)], *table]
    out = io.StringIO()
    csv.writer(out).writerows(table)
    text = Text(sp.read(file(out.getvalue()))._reader.files[0])
    chunks = rows.chunks(text, rows.Dialect(quotes_protect=False), 0, None, 4096)
    found = [(cells.binary().to_pylist(), cells.row_ends.tolist()) for cells in chunks]
    listed = [cells[a:b] for cells, ends in found for a, b in zip([0, *ends], ends, strict=False)]
    assert [[cell.decode() for cell in row] for row in listed] == table


@given(
    st.lists(
        st.text("ab1.é", max_size=70) | st.sampled_from(["", "a b", "x,y", "#"]), max_size=200
    ),
    st.integers(2, 90),
    st.sampled_from(",;\t|"),
)
def test_runs_of_plain_cells_agree_with_pythons_csv(file, cells, width, separator):
    table = [[f"r{i}", *(cells * width + [""] * 99)[i : i + width - 1]] for i in range(9)]
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows(table)
    text = Text(sp.read(file(out.getvalue()))._reader.files[0])
    dialect = rows.Dialect(separator, quotes_protect=False, fewest=width, width=width)
    found = [
        c.decode()
        for one in rows.chunks(text, dialect, 0, None, 4096)
        for c in one.binary().to_pylist()
    ]
    assert found == [cell for row in table for cell in row]


class TestScratchCopy:
    @pytest.fixture
    def temporary(self, tmp_path, monkeypatch):
        (tmp_path / "temporary").mkdir()
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
        return tmp_path / "temporary"

    def test_spares_later_passes_the_parsing(self, file, monkeypatch):
        data = sp.read(file("x,c\n1,a\n3,b\n"))
        assert data.schema.names == ["x", "c"]
        monkeypatch.delattr(rows, "chunks")
        assert as_dict(sp.Scale().fit_transform(data)) == {"x": [-1, 1], "c": ["a", "b"]}

    def test_lives_as_long_as_what_was_derived(self, file, temporary):
        scaled = sp.Scale().fit_transform(file("x\n1\n3\n"))
        gc.collect()
        assert len(list(temporary.iterdir())) == 1
        del scaled
        gc.collect()
        assert not list(temporary.iterdir())

    def test_left_by_a_crash_goes_with_the_next(self, file, temporary):
        living = scratch.Scratch()
        file("", "temporary/scaleprep-scratch-crashed/locked")
        other = scratch.Scratch()
        assert set(temporary.iterdir()) == {living.folder, other.folder}

    @pytest.mark.parametrize("name", ["table.csv", "table.jsonl"])
    def test_is_only_a_shortcut(self, file, temporary, name, tiny_tasks):
        lines = [f"{i},a{i}" if "csv" in name else f'{{"x":{i},"c":"a{i}"}}' for i in range(99)]
        data = sp.read(file("\n".join(["x,c"] * ("csv" in name) + lines), name))
        before = as_dict(data)
        for path in temporary.glob("*/*/0"):
            path.unlink()
        assert as_dict(data) == before

    def test_cannot_go_stale(self, file):
        data = sp.read(file("x\n1\n"))
        assert data.count() == 1
        file("x\n1\n2\n")
        with refused("has changed"):
            data.count()
