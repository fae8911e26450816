"""Encodings and quantile scaling. Each side reads only the columns that it works on."""

from pathlib import Path

import numpy as np
import polars as pl

import scaleprep as sp
from bench.jobs import FLOATS

TEXTS = ["t2", "t3", "t4", "t5"]
SIZES = [f"t1_{i}" for i in range(8)]
SCALED = FLOATS[:4]


def scan(data, columns):
    return pl.scan_parquet(f"{data}/*.parquet").select(columns)


def streamed(queries):
    return pl.collect_all(queries, engine="streaming")


def ours(step, columns, target=None, **options):
    def job(data, output):
        table = sp.read(data, columns=columns, **options)
        step().fit_transform(table, target).write(output)

    return job


def looked_up(rows, tables, output):
    for name, table in zip(TEXTS, tables, strict=True):
        rows = rows.join(table.lazy(), on=name, how="left", maintain_order="left")
    rows.select(pl.col(f"{name}_new").alias(name) for name in TEXTS).sink_parquet(output)


def polars_codes(data, output):
    """Polars, streaming: sorted distinct values, then a cast to Enum"""
    rows = scan(data, TEXTS)
    found = streamed([rows.select(pl.col(name).unique().sort()) for name in TEXTS])
    codes = (pl.col(one.columns[0]).cast(pl.Enum(one.to_series())).to_physical() for one in found)
    rows.select(codes).sink_parquet(output)


def polars_counts(data, output):
    """Polars, streaming: group and join"""
    rows = scan(data, TEXTS)
    looked_up(rows, streamed([rows.group_by(name).len(f"{name}_new") for name in TEXTS]), output)


def polars_target_means(data, output):
    """Polars, streaming: group by value and fold, and join"""
    fold = (pl.col("row").hash() % 5).cast(pl.UInt8)
    rows = scan(data, [*TEXTS, FLOATS[0]]).with_row_index("row").with_columns(fold=fold)
    totals = {"n": pl.len(), "s": pl.col(FLOATS[0]).sum()}
    tables = streamed([rows.group_by(name, "fold").agg(**totals) for name in TEXTS])
    n, s = pl.col("n"), pl.col("s")
    for name, table in zip(TEXTS, tables, strict=True):
        mean = (s.sum().over(name) - s + 10 * s.sum() / n.sum()) / (n.sum().over(name) - n + 10)
        means = table.select(name, "fold", mean.alias(f"{name}_new")).lazy()
        rows = rows.join(means, on=[name, "fold"], how="left", maintain_order="left")
    encoded = [pl.col(f"{name}_new").alias(name) for name in TEXTS]
    rows.select(*encoded, FLOATS[0]).sink_parquet(output)


def polars_thermometer(data, output):
    """Polars, streaming"""
    code = pl.col("t1").cast(pl.Enum(SIZES)).to_physical()
    flags = ((code >= i).alias(f"t1>={size}") for i, size in enumerate(SIZES) if i)
    scan(data, ["t1"]).select(flags).sink_parquet(output)


def polars_hash(data, output):
    """Polars, streaming; its hash may change between releases"""
    scan(data, TEXTS).select((pl.all().hash() % 1024).cast(pl.Int32)).sink_parquet(output)


def times_of(data):
    return f"{data}-times"


def prepare(data):
    folder = Path(times_of(data))
    if not folder.exists():
        folder.mkdir()
        for seed, file in enumerate(sorted(Path(data).glob("*.parquet"))):
            rows = pl.scan_parquet(file).select(pl.len()).collect().item()
            ticks = np.random.default_rng(seed).integers(14 * 10**14, 17 * 10**14, rows)
            pl.DataFrame({"at": ticks.astype("M8[us]")}).write_parquet(folder / file.name)


def date_parts(data, output):
    sp.DateParts(holidays="US").fit_transform(times_of(data)).write(output)


def polars_date_parts(data, output):
    """Polars, streaming; told the years for its list of holidays"""
    import holidays

    at, days = pl.col("at").dt, list(holidays.country_holidays("US", years=range(2014, 2024)))
    scan(times_of(data), ["at"]).select(
        at_year=at.year().cast(pl.Int16),
        at_month=at.month(),
        at_day=at.day(),
        at_weekday=at.weekday() - 1,
        at_hour=at.hour(),
        at_holiday=at.date().is_in(days),
    ).sink_parquet(output)


def polars_ranks(data, output):
    """Polars: exact ranks, which need each column in memory and cannot be applied to new data"""
    scan(data, SCALED).select((pl.all().rank() - 1) / (pl.all().count() - 1)).sink_parquet(output)


CASES = {
    "ordinal codes": (ours(sp.Encode, TEXTS), polars_codes),
    "count codes": (ours(lambda: sp.Encode("count"), TEXTS), polars_counts),
    "target means": (ours(sp.TargetEncode, [*TEXTS, FLOATS[0]], FLOATS[0]), polars_target_means),
    "thermometer": (ours(sp.Thermometer, ["t1"], types={"t1": SIZES}), polars_thermometer),
    "hash": (ours(sp.Hash, TEXTS), polars_hash),
    "date parts": (date_parts, polars_date_parts),
    "quantile scaling": (ours(lambda: sp.Scale("quantile"), SCALED), polars_ranks),
}
