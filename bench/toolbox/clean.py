"""Dropping and filling missing values, smoothing, and outlying rows."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import scaleprep as sp
from bench.jobs import FLOATS

GAPPY, WHOLE = list(FLOATS[1::2]), list(FLOATS[:8:2])
FEW = [GAPPY[0], *WHOLE]


def ours(step: Callable[[], Any], columns: list[str], data: str, output: str) -> None:
    step().fit_transform(sp.read(data, columns=columns)).write(output)


def scan(data: str, columns: list[str]) -> pl.LazyFrame:
    return pl.scan_parquet(f"{data}/*.parquet").select(columns)


def drop_rows(data: str, output: str) -> None:
    """Polars"""
    scan(data, GAPPY).drop_nulls().drop_nans().sink_parquet(output)


def by_group(measure: str, data: str, output: str) -> None:
    table, gappy = scan(data, [*GAPPY, "t3"]), pl.col(GAPPY)
    each = gappy.mean() if measure == "mean" else gappy.quantile(0.5, "lower")
    fills = table.group_by("t3").agg(each).collect(engine="streaming").lazy()
    joined = table.join(fills, on="t3", how="left", maintain_order="left")
    joined.select(*(pl.coalesce(n, f"{n}_right") for n in GAPPY), "t3").sink_parquet(output)


def group_means(data: str, output: str) -> None:
    """Polars"""
    by_group("mean", data, output)


def group_medians(data: str, output: str) -> None:
    """Polars"""
    by_group("median", data, output)


def bin_means(data: str, output: str) -> None:
    """Polars, with exact cuts"""
    table, shares = scan(data, WHOLE), [i / 10 for i in range(1, 10)]
    cuts = table.select(pl.all().quantile(shares, "lower")).collect(engine="streaming")
    codes = {n: pl.sum_horizontal(pl.col(n) > cut for cut in cuts[n][0]) for n in WHOLE}
    queries = [table.group_by(bin=codes[n]).agg(pl.mean(n)) for n in WHOLE]
    means = dict(zip(WHOLE, pl.collect_all(queries, engine="streaming"), strict=True))
    smoothed = (codes[n].replace_strict(means[n]["bin"], means[n][n]).alias(n) for n in WHOLE)
    table.select(smoothed).sink_parquet(output)


def normal(table: pl.LazyFrame) -> tuple[Any, Any]:
    pairs = [pl.cov(a, b, ddof=0).alias(a + b) for i, a in enumerate(WHOLE) for b in WHOLE[i:]]
    row = table.select(pl.all().mean(), *pairs).collect(engine="streaming").row(0, named=True)
    covariance = [[row.get(a + b, row.get(b + a)) for b in WHOLE] for a in WHOLE]
    return np.array([row[name] for name in WHOLE]), np.array(covariance)


def weighted(names: list[str], weights: Any, means: Any) -> pl.Expr:
    terms = zip(names, weights, means, strict=True)
    return pl.sum_horizontal((pl.col(name) - mean) * weight for name, weight, mean in terms)


def regression(data: str, output: str) -> None:
    """Polars and NumPy"""
    table = scan(data, WHOLE)
    means, covariance = normal(table)
    weights = np.linalg.solve(covariance[1:, 1:], covariance[0, 1:])
    fit = weighted(WHOLE[1:], weights, means[1:]) + means[0]
    table.with_columns(fit.alias(WHOLE[0])).sink_parquet(output)


def mahalanobis(data: str, output: str) -> None:
    """Polars and NumPy"""
    from scipy.special import chdtri

    table = scan(data, WHOLE)
    means, covariance = normal(table)
    rows = np.linalg.inv(np.linalg.cholesky(covariance))
    squares = pl.sum_horizontal(weighted(WHOLE, row, means) ** 2 for row in rows)
    table.with_columns(outlier=squares > chdtri(len(WHOLE), 0.001)).sink_parquet(output)


def sample(data: str, columns: list[str], rows: int) -> Any:
    table = scan(data, columns)
    step = max(table.select(pl.len()).collect().item() // rows, 1)
    return table.gather_every(step).drop_nulls().collect(engine="streaming").to_numpy()


def batches(data: str, columns: list[str], output: str) -> Iterator[tuple[pl.DataFrame, Path]]:
    Path(output).mkdir()
    for index, batch in enumerate(scan(data, columns).collect_batches(chunk_size=500_000)):
        yield batch, Path(output, f"{index:05}.parquet")


def predicted(model: Any, rows: int, data: str, output: str) -> None:
    known = sample(data, FEW, rows)
    low, span = known[:, 1:].min(axis=0), np.ptp(known[:, 1:], axis=0)
    model.fit((known[:, 1:] - low) / span, known[:, 0])
    for batch, path in batches(data, FEW, output):
        gaps = batch[FEW[0]].is_null().arg_true()
        guesses = model.predict((batch[gaps, WHOLE].to_numpy() - low) / span)
        batch.with_columns(batch[FEW[0]].scatter(gaps, guesses)).write_parquet(path)


def boosted(data: str, output: str) -> None:
    """LightGBM on a sample of the same size, and Polars"""
    from lightgbm import LGBMRegressor

    predicted(LGBMRegressor(verbose=-1), 50_000, data, output)


def neighbors(data: str, output: str) -> None:
    """scikit-learn's k-d tree on a sample of the same size, and Polars"""
    from sklearn.neighbors import KNeighborsRegressor

    predicted(KNeighborsRegressor(n_jobs=-1), 10_000, data, output)


def clusters(data: str, output: str) -> None:
    """scikit-learn's KMeans on a sample of the same size, and Polars; one radius for all"""
    from sklearn.cluster import KMeans

    known = sample(data, WHOLE, 10_000)
    scales = known.std(axis=0)
    model = KMeans(8, random_state=0).fit(known / scales)
    lower, upper = np.quantile(model.transform(known / scales).min(axis=1), [0.25, 0.75])
    squares = (
        pl.sum_horizontal(
            (pl.col(n) / s - c) ** 2 for n, s, c in zip(WHOLE, scales, centre, strict=True)
        )
        for centre in model.cluster_centers_
    )
    far = pl.min_horizontal(squares) > (upper + 3 * (upper - lower)) ** 2
    scan(data, WHOLE).with_columns(outlier=far).sink_parquet(output)


def density(data: str, output: str) -> None:
    """SciPy's k-d tree, and Polars; both sample 1,000 rows, for the peer's sake"""
    from scipy.spatial import KDTree

    known = sample(data, WHOLE[:2], 1_000)
    scales = known.std(axis=0)
    tree = KDTree(known / scales)
    for batch, path in batches(data, WHOLE[:2], output):
        reach, _ = tree.query(batch.to_numpy() / scales, [11], distance_upper_bound=1, workers=-1)
        batch.with_columns(outlier=np.isinf(reach[:, 0])).write_parquet(path)


def case(
    columns: list[str], peer: Any, step: str, method: str, /, **options: Any
) -> tuple[Any, Any]:
    return partial(ours, lambda: getattr(sp, step)(method, **options), columns), peer


ONE = {"columns": [FEW[0]]}
CASES = {
    "drop-missing": case(GAPPY, drop_rows, "DropMissing", "rows"),
    "impute-group-means": case([*GAPPY, "t3"], group_means, "Impute", "mean", by="t3"),
    "impute-group-medians": case([*GAPPY, "t3"], group_medians, "Impute", "median", by="t3"),
    "impute-model": case(FEW, boosted, "Impute", "model", **ONE),
    "impute-neighbors": case(FEW, neighbors, "Impute", "neighbors", **ONE),
    "smooth-means": case(WHOLE, bin_means, "Smooth", "means"),
    "smooth-regression": case(WHOLE, regression, "Smooth", "regression", predictors=WHOLE[1:]),
    "outliers-probability": case(WHOLE, mahalanobis, "Outliers", "probability"),
    "outliers-density": case(WHOLE[:2], density, "Outliers", "density", radius=1.0, rows=1_000),
    "outliers-cluster": case(WHOLE, clusters, "Outliers", "cluster"),
}
