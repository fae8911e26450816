"""Real files, and suites of hard ones, read with no options."""

import csv
import gzip
import json

import numpy as np
import pandas as pd
import pytest
from scipy.io import arff

import scaleprep as sp
from tests.helpers import as_dict, assert_same, refused

ADULT = {"header": None, "skipinitialspace": True}
TABLES = {
    "adult.data": ADULT,
    "adult.test": ADULT | {"skiprows": 1},
    "adult-with-header.csv": {"skipinitialspace": True},
    "census.csv.gz": {},
    "bank-full.csv": {"sep": ";"},
    "AirQualityUCI.csv": {"sep": ";", "decimal": ",", "usecols": range(15)},
    "letter-recognition.data": {"header": None},
    "mushroom.csv": {},
    "covertype-sample.csv": {},
    "airports.csv.gz": {"keep_default_na": False},  # NA is text where no number is NA.
    **{f"{name}.csv.gz": {} for name in ("flights", "planes", "airlines", "weather")},
}
POLLOCK_REFUSED = {
    "file_escape_char_0x00.csv": "quote",
    "file_field_delimiter_0x20.csv": "separator",
    "file_multitable_less.csv": "Line 85",
    "file_multitable_more.csv": "Line 85",
    "file_multitable_same.csv": "quote",
    "file_header_multirow_2.csv": "repeats its header",
    "file_header_multirow_3.csv": "repeats its header",
    "file_no_payload.csv": "is empty",
    "file_quotation_char_0x27.csv": "Line 3",
}


def test_intake(shared):
    for name, expected in json.loads((shared / "intake/expected.json").read_text()).items():
        if "error" in expected:
            with refused(name, *expected["error"]):
                as_dict(shared / "intake" / name)
        else:
            found = json.dumps(as_dict(shared / "intake" / name), default=str)
            assert found == json.dumps(expected["columns"]), name


def test_csv_spectrum(shared):
    for path in (shared / "csv-suites/csv-spectrum/csvs").iterdir():
        expected = json.loads((path.parent.with_name("json") / f"{path.stem}.json").read_text())
        rows = sp.read(path).to_arrow().to_pylist()
        spelt = [{name: "" if v is None else str(v) for name, v in row.items()} for row in rows]
        assert spelt == expected, path.name


def test_pollock(shared):
    for path in (shared / "csv-suites/pollock/csv").iterdir():
        if path.name in POLLOCK_REFUSED:
            with refused(path.name, POLLOCK_REFUSED[path.name]):
                as_dict(path)
            continue
        with (path.parent.with_name("clean") / path.name).open(newline="") as clean:
            expected = list(csv.reader(clean))
        table = sp.read(path, date_order="dmy").to_arrow()
        found = [table.column_names]
        if "no_header" in path.name:  # Its last column has neither a name nor a value.
            found, expected = [], [row[:-1] for row in expected]
        for day, *rest in (row.values() for row in table.to_pylist()):
            found.append([f"{day:%d/%m/%Y}", *("" if v is None else str(v) for v in rest)])
        assert found == [[cell.strip() for cell in row] for row in expected], path.name


@pytest.mark.parametrize("name", TABLES)
def test_tables_agree_with_pandas(shared, name):
    path, options = shared / "tables" / name, TABLES[name]
    expected = pd.read_csv(path, na_values="?", **options)
    expected, data = expected.dropna(how="all"), sp.read(path)
    found = data.to_pandas()
    assert found.shape == expected.shape
    assert "header" in options or list(found) == list(expected)
    for ours, theirs in zip(found, expected, strict=True):
        a, b = found[ours], expected[theirs]
        if data.schema[ours].kind == "time":
            a, b = pd.to_datetime(a), pd.to_datetime(b, dayfirst=ours == "Date")
        assert a.isna().tolist() == b.isna().tolist(), ours
        assert a.dropna().tolist() == b.dropna().tolist(), ours
        # That column has the band 18-21 among its numbers.
        assert (data.schema[ours].doubt is None) == (ours != "HoursPerWeek")


def test_a_missing_number_matches_however_it_is_spelt(shared):
    data = sp.read(shared / "tables/AirQualityUCI.csv", missing=[-200])
    figures = sp.statistics(data).to_pandas().set_index("column")
    assert (figures["min"] > -200).all()
    assert figures["missing"]["CO(GT)"] == 1683


def test_arff_agrees_with_scipy_and_reads_back(shared, tmp_path):
    compared = 0
    for path in (shared / "arff").iterdir():
        data = sp.read(path)
        for sparse in (False, True):
            data.write(tmp_path / "out.arff", overwrite=True, sparse=sparse)
            assert_same(tmp_path / "out.arff", data)
            levels = [[c.levels for c in d.schema.values()] for d in (data, sp.read(tmp_path))]
            assert levels[0] == levels[1]
        try:
            records, declared = arff.loadarff(path)
        except (NotImplementedError, ValueError, IndexError):
            continue
        compared += 1
        for (name, found), theirs in zip(as_dict(data).items(), declared, strict=True):
            kind, levels = declared[theirs]
            if kind == "nominal":
                values = [value.decode().strip("'") for value in records[theirs]]
                assert found == [None if value == "?" else value for value in values], path.name
                assert data.schema[name].levels == tuple(one.strip("'") for one in levels)
            else:
                np.testing.assert_array_equal(
                    np.array(found, records[theirs].dtype), records[theirs]
                )
    assert compared >= 10


def test_sparse_arff(shared):
    path = shared / "arff/medical.sparse.arff"
    rows = [line for line in path.read_text().splitlines() if line.startswith("{")]
    expected = [[int(pair.split()[0]) for pair in row.strip("{}").split(",")] for row in rows]
    found = sp.read(path).to_pandas().to_numpy(int)
    assert [np.flatnonzero(row).tolist() for row in found] == expected


def test_baskets(shared):
    for path in (shared / "baskets").glob("*.dat.gz"):
        expected = [
            line.split() for line in gzip.decompress(path.read_bytes()).decode().splitlines()
        ]
        assert as_dict(path) == {"items": expected}
    groceries = as_dict(sp.read(shared / "baskets/groceries.csv", format="baskets"))["items"]
    assert (len(groceries), len({item for basket in groceries for item in basket})) == (9835, 169)
