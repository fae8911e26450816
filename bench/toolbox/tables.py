"""Joins, groups and distinct rows."""

from pathlib import Path
from typing import Any

import numpy as np
import partd  # noqa: F401  The rehearsal is too small to shuffle, and so to load it.
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

import scaleprep as sp
from bench.tables import FLOATS, TEXTS

SOME = FLOATS[:4]
PAIR = FLOATS[:2]


def prepare(data: str) -> None:
    """A row for each value of t4, and a row for each value of the first float, in another order."""
    size = TEXTS["t4"]
    small = {"t4": [f"t4_{i}" for i in range(size)], "weight": np.arange(size) / 7}
    small["region"] = [f"region {i % 50}" for i in range(size)]
    pq.write_table(pa.table(small), f"{data}-small.parquet")
    if not Path(large := f"{data}-large.parquet").exists():
        keys = _scan(data, FLOATS[:1]).unique().sort(FLOATS[0])
        keys.with_columns(twice=pl.first() * 2).sink_parquet(large)


def _scan(data: str, columns: list[str]) -> pl.LazyFrame:
    return pl.scan_parquet(f"{data}/*.parquet").select(columns)


def _join(size: str, key: str, columns: list[str]) -> tuple[Any, Any]:
    def ours(data: str, output: str) -> None:
        sp.join(sp.read(data, columns=columns), f"{data}-{size}.parquet", key).write(output)

    def peer(data: str, output: str) -> None:
        """Polars, streaming, keeping the left order"""
        other = pl.scan_parquet(f"{data}-{size}.parquet")
        _scan(data, columns).join(other, key, "left", maintain_order="left").sink_parquet(output)

    return ours, peer


def _deduplicate(columns: list[str]) -> tuple[Any, Any]:
    def ours(data: str, output: str) -> None:
        sp.deduplicate(sp.read(data, columns=columns)).write(output)

    def peer(data: str, output: str) -> None:
        """Polars, streaming, keeping the first in order"""
        _scan(data, columns).unique(keep="first", maintain_order=True).sink_parquet(output)

    return ours, peer


def aggregate(data: str, output: str) -> None:
    measures = {f"{f} {name}": f"{f}({name})" for name in SOME for f in ("mean", "max")}
    sp.aggregate(data, "t4", measures, n="count(*)").write(output)


def aggregate_with_polars(data: str, output: str) -> None:
    """Polars, streaming, with groups in any order"""
    values = pl.col(SOME)
    measures = [values.mean().name.prefix("mean "), values.max().name.prefix("max "), pl.len()]
    _scan(data, ["t4", *SOME]).group_by("t4").agg(measures).sink_parquet(output)


def concat(data: str, output: str) -> None:
    sp.concat([sp.read(data, columns=names) for names in (SOME, PAIR)]).write(output)


def concat_with_polars(data: str, output: str) -> None:
    """Polars, streaming"""
    pl.concat([_scan(data, SOME), _scan(data, PAIR)], how="diagonal").sink_parquet(output)


CASES = {
    "broadcast-join": _join("small", "t4", ["t4", *SOME]),
    "shuffle-join": _join("large", FLOATS[0], PAIR),
    "deduplicate": _deduplicate(["t4", "t3", FLOATS[3]]),
    "aggregate": (aggregate, aggregate_with_polars),
    "concat": (concat, concat_with_polars),
}
