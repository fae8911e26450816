"""Correlations, dependencies, redundancy and decomposition."""

from itertools import combinations
from pathlib import Path

import polars as pl

import scaleprep as sp
from bench.jobs import FLOATS

NOMINAL = ["t0", "t1", "t2", "t3", "label"]
RANKED = FLOATS[:3]
SEARCHED = ["t0", "t1", "t3", "t4", "region", "country"]
FACTS = {"t4": ["region"], "region": ["country"]}


def prepare(data):
    """A table as a join leaves it: t4 determines its region, and that its country."""
    number = pl.col("t4").str.slice(3).cast(pl.Int64)
    facts = {"region": pl.format("r{}", number % 100), "country": pl.format("c{}", number % 10)}
    scan(data).with_columns(**facts).select(SEARCHED).sink_parquet(flat(data))


def flat(data):
    return f"{data}-flat.parquet"


def scan(data):
    return pl.scan_parquet(f"{data}/*.parquet")


def polars_correlations(data, names, method):
    pairs = combinations(names, 2)
    wanted = [pl.corr(a, b, method=method).alias(f"{a} {b}") for a, b in pairs]
    return scan(data).select(wanted).collect(engine="streaming")


def polars_pearson(data, _):
    """Polars, streaming, 190 pairs"""
    return polars_correlations(data, FLOATS, "pearson")


def polars_spearman(data, _):
    """Polars, 3 pairs, with exact ranks"""
    return polars_correlations(data, RANKED, "spearman")


def polars_cramer(data, _):
    """Polars, streaming: the ten tables of counts"""
    tables = [scan(data).group_by(pair).len() for pair in combinations(NOMINAL, 2)]
    return pl.collect_all(tables, engine="streaming")


def polars_dependencies(data, _):
    """Polars, streaming: distinct counts of each column and pair, with no sample"""
    table = pl.scan_parquet(flat(data))
    sets = [names for size in (1, 2) for names in combinations(SEARCHED, size)]
    queries = [table.select(names).unique().select(pl.len()) for names in sets]
    counts = dict(zip(sets, pl.collect_all(queries, engine="streaming"), strict=True))
    pairs = [names for names in sets if len(names) == 2]
    return [(a, pair) for pair in pairs for a in pair if counts[a,].item() == counts[pair].item()]


def polars_redundancy(data, _):
    """Polars, streaming: only the correlations"""
    return polars_pearson(data, _)


def decompose(data, output):
    for name, part in sp.decompose(flat(data), FACTS).items():
        part.write(f"{output}/{name}/")


def polars_decompose(data, output):
    """Polars, streaming, verifying the same dependencies"""
    Path(output).mkdir()
    table = pl.scan_parquet(flat(data))
    queries = [table.select(key, *rest).unique(maintain_order=True) for key, rest in FACTS.items()]
    for key, part in zip(FACTS, pl.collect_all(queries, engine="streaming"), strict=True):
        assert part[key].is_unique().all()
        part.write_parquet(f"{output}/{key}.parquet")
    table.drop("region", "country").sink_parquet(f"{output}/main.parquet")


CASES = {
    "pearson": (lambda data, _: sp.correlations(data, FLOATS), polars_pearson),
    "spearman": (lambda data, _: sp.correlations(data, RANKED, method="spearman"), polars_spearman),
    "cramers_v": (lambda data, _: sp.correlations(data, NOMINAL), polars_cramer),
    "dependencies": (lambda data, _: sp.dependencies(flat(data), max_size=1), polars_dependencies),
    "redundancy": (
        lambda data, _: sp.SelectAttributes("redundancy", columns=FLOATS).fit(data),
        polars_redundancy,
    ),
    "decompose": (decompose, polars_decompose),
}
