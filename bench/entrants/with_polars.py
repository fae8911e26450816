import polars as pl

from bench.jobs import BINNED, BINS, ENCODED, FLOATS, SCALED, SHARES


def _scan(data):
    return pl.scan_csv(data) if data.endswith(".csv") else pl.scan_parquet(f"{data}/*.parquet")


def _row(frame, *expressions):
    return frame.select(*expressions).collect(engine="streaming").row(0, named=True)


def moments(data, output):
    figures = ["count", "mean", "std", "min", "max", "skew", "kurtosis"]
    row = _row(_scan(data), *(getattr(pl.col(FLOATS), f)().name.suffix(f) for f in figures))
    return {name: [row[name + figure] for figure in figures[:5]] for name in FLOATS}


def describe(data, output):
    table = _scan(data).select(FLOATS).describe(percentiles=None)
    table = table.filter(pl.col("statistic") != "null_count")
    return {name: table[name].to_list() for name in FLOATS}


def quantiles(data, output):
    return _row(_scan(data), pl.col(FLOATS).quantile(SHARES, "equiprobable"))


def pipeline(data, output):
    """Medians, then the other quantiles in one query, then moments, then the write."""
    frame = _scan(data)
    if data.endswith(".csv"):
        # Exact quantiles hold the columns in memory anyway, so parse the text only once.
        frame = frame.collect(engine="streaming").lazy()
    medians = _row(frame, pl.col(FLOATS).quantile(0.5, "equiprobable"))
    frame = frame.with_columns(pl.col(name).fill_null(medians[name]) for name in FLOATS)
    found = _row(
        frame,
        pl.col(SCALED).quantile([0.25, 0.75], "equiprobable"),
        pl.col(BINNED).quantile(SHARES, "equiprobable"),
    )
    quartiles = {n: q if n in SCALED else q[BINS // 4 - 1 :: BINS // 2] for n, q in found.items()}
    # Clipping at three IQRs moves no value across a cut, so binned columns skip it.
    frame = frame.with_columns(
        pl.col(name).clip(low - 3 * (high - low), high + 3 * (high - low))
        for name, (low, high) in quartiles.items()
        if name in SCALED
    )
    learned = _row(
        frame,
        pl.col(SCALED).mean().name.suffix("mean"),
        pl.col(SCALED).std(ddof=0).name.suffix("std"),
        pl.col(ENCODED).unique().sort().implode(),
    )
    frame.with_columns(
        *((pl.col(name) - learned[f"{name}mean"]) / learned[f"{name}std"] for name in SCALED),
        *(
            pl.col(name)
            .bin_intervals(sorted(set(found[name])), labels=False, right_closed=True)
            .cast(pl.Int8)
            for name in BINNED
        ),
        *((pl.col(n) == value).alias(f"{n}={value}") for n in ENCODED for value in learned[n]),
    ).drop(ENCODED).sink_parquet(f"{output}/part.parquet", mkdir=True)
