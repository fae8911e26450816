"""Expressions, conversions, and merging and mapping values."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

import scaleprep as sp

Job = Callable[[str, str], Any]
STREETS = {f"t4_{i}": f"city_{i % 50}" for i in range(5_000)}
BANDS = {"low": float("-inf"), "middle": 40, "high": 60}


def ours(step: Callable[[], Any], *columns: str) -> Job:
    return lambda data, output: step().fit_transform(sp.read(data, columns=columns)).write(output)


def peer(work: Callable[[pl.LazyFrame], pl.LazyFrame], *columns: str, note: str = "") -> Job:
    def job(data: str, output: str) -> None:
        work(pl.scan_parquet(Path(data) / "*.parquet").select(columns)).sink_parquet(output)

    job.__doc__ = f"Polars, streaming{note}"
    return job


def case(
    step: Callable[[], Any],
    work: Callable[[pl.LazyFrame], pl.LazyFrame],
    *columns: str,
    note: str = "",
) -> tuple[Job, Job]:
    return ours(step, *columns), peer(work, *columns, note=note)


def merge_rare(rows: pl.LazyFrame) -> pl.LazyFrame:
    names = rows.collect_schema().names()
    common = [rows.group_by(n).len().filter(pl.col("len") >= 1_000) for n in names]
    return rows.with_columns(
        pl.when(pl.col(n).is_in(kept[n].implode())).then(n).otherwise(pl.lit("(other)"))
        for n, kept in zip(names, pl.collect_all(common, engine="streaming"), strict=True)
    )


def fix_spelling(rows: pl.LazyFrame) -> pl.LazyFrame:
    names, fixes = rows.collect_schema().names(), []
    tallies = pl.collect_all([rows.group_by(n).len() for n in names], engine="streaming")
    for name, tally in zip(names, tallies, strict=True):
        key = pl.col(name).str.to_lowercase().str.replace_all(r"\s", "")
        pairs = tally.sort("len", descending=True).with_columns(to=pl.first(name).over(key))
        pairs = pairs.filter(pl.col(name) != pl.col("to"))
        fixes.append(pl.col(name).replace(pairs[name], pairs["to"]))
    return rows.with_columns(fixes)


x0, x1, x2, x3 = (pl.col(f"x{i}") for i in range(4))
CASES = {
    "derive": case(
        lambda: sp.Derive(ratio="x0 / x1", size="LN(x2 + 1) * x3"),
        lambda rows: rows.with_columns(ratio=x0 / x1, size=(x2 + 1).log() * x3),
        *("x0", "x1", "x2", "x3"),
    ),
    "filter": case(
        lambda: sp.Filter("x0 > 50 AND t1 <> 't1_0'"),
        lambda rows: rows.filter(x0 > 50, pl.col("t1") != "t1_0"),
        *("x0", "x1", "x2", "t1"),
    ),
    "cast": case(
        lambda: sp.Cast({"x3": "integer", "x0": "float32"}),
        lambda rows: rows.cast({"x3": pl.Int64, "x0": pl.Float32}),
        *("x0", "x3"),
    ),
    "drop_and_rename": case(
        lambda: sp.Pipeline([sp.Drop("x1"), sp.Rename({"x0": "first"})]),
        lambda rows: rows.drop("x1").rename({"x0": "first"}),
        *("x0", "x1", "t2"),
    ),
    "split_cells": case(
        lambda: sp.SplitCells("rows", separator="_", columns="t3"),
        lambda rows: (
            rows.with_columns(pl.col("t3").str.split("_"))
            .explode("t3")
            .with_columns(pl.col("t3").str.strip_chars())
        ),
        *("x0", "t3"),
    ),
    "map_values": case(
        lambda: sp.MapValues(STREETS, columns="t4"),
        lambda rows: rows.with_columns(pl.col("t4").replace(STREETS)),
        "t4",
    ),
    "map_bands": case(
        lambda: sp.MapValues(bands=BANDS, columns="x0"),
        lambda rows: rows.with_columns(
            pl.when(x0 < 40)
            .then(pl.lit("low"))
            .when(x0 < 60)
            .then(pl.lit("middle"))
            .otherwise(pl.lit("high"))
            .alias("x0")
        ),
        "x0",
    ),
    "merge_rare": case(lambda: sp.MergeRare(min_count=1_000), merge_rare, "t3", "t4", "t5"),
    "fix_spelling": case(
        sp.FixSpelling, fix_spelling, "t2", "t3", "t4", note="; case and spacing only"
    ),
}
