"""For each job, ours and the peer's. A result that is a table is written as Parquet."""

import numpy as np
import polars as pl
import polars.selectors as cs

import scaleprep as sp

X, T = cs.starts_with("x"), cs.starts_with("t")
DECILES = [i / 10 for i in range(1, 10)]
FEW = ["t0", "t1", "t2"]


def got(query):
    return query.collect(engine="streaming")


def names(rows, selector):
    return list(cs.expand_selector(rows, selector))


def figures(rows, expression):
    return got(rows.select(expression)).row(0, named=True)


def tallies(rows, columns):
    queries = [rows.group_by(name).len() for name in columns]
    return dict(zip(columns, pl.collect_all(queries, engine="streaming"), strict=True))


def step(make, target=None):
    return lambda data: make().fit_transform(data, target)


def statistics(rows):
    kinds = ("count", "null_count", "mean", "std", "min", "max", "skew", "kurtosis")
    got(rows.select(getattr(X, kind)().name.suffix(kind) for kind in kinds))


def profile(rows):
    rows.describe()
    got(rows.select(pl.all().n_unique()))


def histogram(rows):
    got(rows.select(pl.col("x0").hist(bin_count=20)))


def correlations(rows):
    own = names(rows, X)[:20]
    got(rows.select(pl.corr(a, b).alias(a + b) for i, a in enumerate(own) for b in own[:i]))


def impute(rows):
    medians = figures(rows, X.quantile(0.5, "lower"))
    return rows.with_columns(pl.col(n).fill_null(value) for n, value in medians.items())


def clip(rows):
    found = figures(rows, X.quantile([0.25, 0.75], "lower"))
    return rows.with_columns(
        pl.col(n).clip(4 * low - 3 * high, 4 * high - 3 * low) for n, (low, high) in found.items()
    )


def scale(rows):
    found = figures(rows, [X.mean(), X.std(0).name.suffix(" std")])
    return rows.with_columns((pl.col(n) - found[n]) / found[f"{n} std"] for n in names(rows, X))


def discretize(rows):
    found = figures(rows, X.quantile(DECILES, "lower"))
    return rows.with_columns(
        pl.when(pl.col(n).is_not_null())
        .then(pl.lit(pl.Series(cuts)).search_sorted(pl.col(n)).cast(pl.Int8))
        .alias(n)
        for n, cuts in found.items()
    )


def one_hot(rows):
    flags = (
        pl.col(name).eq_missing(value).alias(f"{name}={value}")
        for name, tally in tallies(rows, FEW).items()
        for value in tally[name].drop_nulls().sort()
    )
    return rows.with_columns(flags).drop(FEW)


def encode(rows):
    found = tallies(rows, names(rows, T))
    return rows.with_columns(
        pl.col(n).cast(pl.Enum(tally[n].drop_nulls().sort())).to_physical()
        for n, tally in found.items()
    )


def merge_rare(rows):
    def merged(name, tally):
        tally = tally.drop_nulls()
        common = tally.filter(pl.col("len") >= pl.col("len").sum() / 100)[name]
        rare = ~pl.col(name).is_in(common.implode())
        return pl.when(rare).then(pl.lit("(other)")).otherwise(name).alias(name)

    return rows.with_columns(merged(*pair) for pair in tallies(rows, names(rows, T)).items())


def drop_columns(rows):
    shares = figures(rows, pl.all().is_null().mean())
    return rows.drop(name for name, share in shares.items() if share > 0.95)


def sample(rows):
    place = pl.int_range(pl.len()).shuffle(0).over("label")
    return rows.filter(place < pl.len().over("label") // 100)


def balance(rows):
    least = tallies(rows, ["label"])["label"]["len"].min()
    return rows.filter(pl.int_range(pl.len()).shuffle(0).over("label") < least)


def split(rows):
    return rows.filter(pl.int_range(pl.len()).shuffle(0) >= pl.len() // 5)


def facts():
    return pl.DataFrame({"t2": [f"t2_{i}" for i in range(20)], "weight": np.arange(20.0)})


def matrix(rows):
    return got(rows.select(X.fill_null(0))).to_numpy()


def pca(rows):
    """scikit-learn, in memory"""
    from sklearn.decomposition import PCA

    PCA(2, svd_solver="covariance_eigh").fit(matrix(rows))


def bayes(rows):
    moments = rows.group_by("label").agg(X.mean(), X.var().name.suffix(" var"), pl.len())
    counts = (rows.group_by(name, "label").len() for name in names(rows, T))
    pl.collect_all([moments, *counts], engine="streaming")


ZEROS = sp.Impute("constant", value=0)
JOBS = {
    "statistics": (sp.statistics, statistics),
    "quantiles": (
        lambda data: sp.quantiles(data, DECILES),
        lambda rows: got(rows.select(X.quantile(DECILES, "lower"))),
    ),
    "histogram": (lambda data: sp.histogram(data, "x0", 20), histogram),
    "profile": (lambda data: sp.profile(data), profile),
    "correlations": (
        lambda data: sp.correlations(data, [n for n in data.schema if n[0] == "x"][:20]),
        correlations,
    ),
    "convert": (lambda data: data, lambda rows: rows),
    "sample": (lambda data: sp.sample(data, fraction=0.01, stratify="label"), sample),
    "split": (lambda data: sp.split(data)[0], split),
    "shuffle": (sp.shuffle, lambda rows: rows.sort(pl.int_range(pl.len()).hash())),
    "aggregate": (
        lambda data: sp.aggregate(data, "t2", mean="mean(x0)", n="count(*)"),
        lambda rows: rows.group_by("t2").agg(pl.mean("x0"), pl.len()),
    ),
    "deduplicate": (
        lambda data: sp.deduplicate(data, FEW),
        lambda rows: rows.unique(FEW, keep="first", maintain_order=True),
    ),
    "join": (
        lambda data: sp.join(data, facts(), "t2"),
        lambda rows: rows.join(facts().lazy(), "t2", "left", maintain_order="left"),
    ),
    "Impute": (step(lambda: sp.Impute("median", columns=sp.numeric())), impute),
    "Outliers": (step(lambda: sp.Outliers(action="clip")), clip),
    "Scale": (step(sp.Scale), scale),
    "Discretize": (step(sp.Discretize), discretize),
    "OneHot": (step(lambda: sp.OneHot(columns=FEW)), one_hot),
    "Encode": (step(sp.Encode, "label"), encode),
    "Hash": (step(sp.Hash, "label"), lambda rows: rows.with_columns(T.hash() % 1024)),
    "MergeRare": (step(sp.MergeRare, "label"), merge_rare),
    "DropMissing": (step(lambda: sp.DropMissing("columns", max_share=0.95)), drop_columns),
    "Derive": (
        step(lambda: sp.Derive(ratio="x0 / x1")),
        lambda rows: rows.with_columns(ratio=pl.col("x0") / pl.col("x1")),
    ),
    "Filter": (
        step(lambda: sp.Filter("x0 > x1")),
        lambda rows: rows.filter(pl.col("x0") > pl.col("x1")),
    ),
    "Balance": (step(sp.Balance, "label"), balance),
    "PCA": (lambda data: sp.Pipeline([ZEROS, sp.PCA(2, standardize=False)]).fit(data), pca),
    "NaiveBayes": (lambda data: sp.NaiveBayes().fit(data, "label"), bayes),
}
