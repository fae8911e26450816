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
    return figures_of(_scan(data).describe())


def figures_of(description):
    rows = description.filter(pl.col("statistic").is_in(["count", "mean", "std", "min", "max"]))
    return {name: rows[name].to_list() for name in FLOATS}


def quantiles(data, output):
    return _row(_scan(data), pl.col(FLOATS).quantile(SHARES, "equiprobable"))


def pipeline(data, output):
    prepare(_scan(data), output)


def prepare(frame, output):
    """Medians where needed, the other quantiles in one query, moments, and then the write."""
    gaps = [name for name, nulls in _row(frame, pl.col(FLOATS).null_count()).items() if nulls]
    medians = _row(frame, pl.col(gaps).quantile(0.5, "equiprobable")) if gaps else {}
    frame = frame.with_columns(pl.col(name).fill_null(median) for name, median in medians.items())
    found = _row(
        frame,
        pl.col(SCALED).quantile([0.25, 0.75], "equiprobable"),
        pl.col(BINNED).quantile(SHARES, "equiprobable"),
    )
    quartiles = {n: q if n in SCALED else q[BINS // 4 - 1 :: BINS // 2] for n, q in found.items()}
    bounds = {
        n: (low - 3 * (high - low), high + 3 * (high - low)) for n, (low, high) in quartiles.items()
    }
    frame = frame.with_columns(pl.col(name).clip(*bounds[name]) for name in SCALED)
    # Clipping a column's cuts gives the same bins as clipping its values.
    cuts = {n: sorted({max(c, bounds[n][0]) for c in found[n] if c < bounds[n][1]}) for n in BINNED}
    learned = _row(
        frame,
        pl.col(SCALED).mean().name.suffix("mean"),
        pl.col(SCALED).std(ddof=0).name.suffix("std"),
        pl.col(ENCODED).unique().sort().implode(),
    )
    frame.with_columns(
        *((pl.col(name) - learned[f"{name}mean"]) / learned[f"{name}std"] for name in SCALED),
        *(
            pl.col(name).bin_intervals(cuts[name], labels=False, right_closed=True).cast(pl.Int8)
            for name in BINNED
        ),
        *((pl.col(n) == value).alias(f"{n}={value}") for n in ENCODED for value in learned[n]),
    ).drop(ENCODED).sink_parquet(f"{output}/part.parquet", mkdir=True)


def sample(data, output):
    frame = _scan(data).with_row_index()
    drawn = pl.col("index").sample(fraction=0.01, seed=0)
    chosen = (
        frame.select("index", "label").collect().group_by("label").agg(drawn)["index"].explode()
    )
    frame = frame.filter(pl.col("index").is_in(chosen.implode())).drop("index")
    frame.sink_parquet(f"{output}/part.parquet", mkdir=True)
