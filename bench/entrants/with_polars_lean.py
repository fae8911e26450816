"""Polars on CSV, with the shortcuts that these jobs allow."""

import polars as pl

from bench.entrants.with_polars import figures_of, prepare
from bench.jobs import FLOATS


def describe(data, output):
    return figures_of(pl.scan_csv(data).select(FLOATS).describe(percentiles=None))


def pipeline(data, output):
    prepare(pl.read_csv(data).lazy(), output)
