import datetime
from decimal import Decimal

import dask.dataframe as dd
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import scaleprep as sp
from tests.helpers import as_dict, assert_same, mixed, refused

TABLE = {"n": [1.5, None, 3.0], "c": ["a", None, "b"]}


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pa.table,
        pa.record_batch,
        pd.DataFrame,
        pl.DataFrame,
        lambda table: pl.DataFrame(table).cast({"c": pl.Categorical}),
        lambda table: pd.DataFrame(table).astype({"c": "category"}),
        lambda table: dd.from_pandas(pd.DataFrame(table), npartitions=2),
    ],
)
def test_tables_in_memory_are_read(make):
    assert as_dict(make(TABLE)) == TABLE
    assert sp.read(make(TABLE)).head(2).to_pydict() == {"n": [1.5, None], "c": ["a", None]}
    assert sp.Impute().fit(make(TABLE)).fills_ == {"n": 2.25, "c": "a"}


def test_a_named_index_is_data_and_an_ordered_categorical_is_ordinal():
    size = pd.Categorical(["L", "S"], ["S", "M", "L"], ordered=True)
    schema = sp.read(pd.DataFrame({"size": size}, index=pd.Index([7, 8], name="id"))).schema
    assert (schema.names, schema["size"].levels) == (["id", "size"], ("S", "M", "L"))


def test_nothing_lazy_is_collected_unasked():
    with refused("LazyFrame", "collect"):
        sp.read(pl.LazyFrame(TABLE))


def test_kinds_follow_types():
    table = {
        "numeric": [Decimal(1)],
        "boolean": [True],
        "nominal": ["a"],
        "time": [datetime.date.min],
        "items": [["a"]],
        "other": [{"a": 1}],
    }
    assert [column.kind for column in sp.read(table).schema.values()] == list(table)


@pytest.mark.parametrize("rows", [1, 64, 100, 5000])
def test_batches_have_the_size_asked_and_keep_the_order(rows, tiny_tasks):
    batches = list(sp.read(mixed(1000), block_rows=77).batches(rows))
    assert {len(batch) for batch in batches[:-1]} <= {rows}
    assert_same(pa.Table.from_batches(batches), mixed(1000))


def test_pandas_and_dask_get_the_same_rows(tiny_tasks):
    data = sp.read(mixed(500).append_column("big", [[2**62 + 1, None] * 250]))
    for frame in (data.to_pandas(), data.to_dask().compute()):
        assert frame["id"].tolist() == list(range(500))
        assert frame["big"].iloc[498] == 2**62 + 1


def test_options_apply_to_typed_tables():
    table = {"zip": [1, 2], "n": ["1.5", "NA"], "x": [-200.0, 1.0], "c": ["?!", "a"], "z": [0, 0]}
    data = sp.read(
        table,
        columns=["c", "x", "n", "zip"],
        types={"zip": "nominal", "n": "numeric"},
        missing={"x": [-200], "c": ["?!"]},
    )
    assert as_dict(data) == {"c": [None, "a"], "x": [None, 1], "n": [1.5, None], "zip": [1, 2]}
    assert data.schema["zip"].kind == "nominal"


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"columns": ["nn"]}, "Did you mean 'n'"),
        ({"types": {"n": "numerc"}}, "Did you mean 'numeric'"),
        ({"types": {"c": ["a"]}}, "'b', which is not among"),
        ({"missing": {"z": [1]}}, "no column 'z'"),
        ({"block_rows": 0}, "at least 1"),
        ({"separator": "::"}, "one ASCII character"),
        ({"date_order": "dym"}, "date_order"),
    ],
)
def test_wrong_options_are_named(options, advice):
    with refused(advice):
        sp.read(TABLE, **options).to_arrow()


def test_memory_must_be_a_size_that_can_work():
    for memory in ("lots", "10MB"):
        with refused(repr(memory)), sp.settings(memory=memory):
            pass


def test_later_changes_to_a_frame_do_not_show():
    frame = pd.DataFrame({"x": [1.0], "band": pd.cut([1], [0, 2])})
    data = sp.read(frame)
    frame.loc[0, "x"] = 99
    assert as_dict(data) == {"x": [1], "band": ["(0, 2]"]}
