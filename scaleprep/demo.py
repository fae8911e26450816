"""A dirty table of made-up orders, and a recipe that cleans it."""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from scaleprep import arrays
from scaleprep.engine.graphs import run_tasks

RECIPE = """\
target = "returned"
keep = ["order"]

[read]
missing = { age = [-1], region = ["unknown"] }

[[step]]
use = "impute"
method = "median"

[[step]]
use = "outliers"
action = "clip"

[[step]]
use = "discretize"
bins = 8
columns = ["age", "items"]

[[step]]
use = "scale"

[[step]]
use = "one_hot"
max_values = 5
"""
_ROWS_PER_FILE = 250_000


def generate(folder: Path, rows: int) -> None:
    folder.mkdir(parents=True)
    spans = [range(at, min(at + _ROWS_PER_FILE, rows)) for at in range(0, rows, _ROWS_PER_FILE)]
    run_tasks(partial(_write_orders, folder.resolve()), spans, f"Making {rows:,} orders")


def _write_orders(folder: Path, span: range) -> None:
    rng, size = np.random.default_rng(span.start), len(span)

    def sometimes(share: float) -> arrays.Numbers:
        return rng.random(size) < share

    def pick(words: list[str]) -> pa.Array:
        weights = 1 / np.arange(1, len(words) + 1) ** 1.5
        chosen = rng.choice(len(words), size, p=weights / weights.sum())
        return arrays.strings(words).take(arrays.wrap(chosen, arrays.bitmap(~sometimes(0.02))))

    # Some prices were typed in cents, and some scales failed.
    price = (rng.lognormal(3.5, 0.5, size) * np.where(sometimes(0.004), 100, 1)).round(2)
    items = rng.geometric(0.45, size)
    weight = np.where(sometimes(0.001), np.inf, rng.gamma(4 * items, 0.25))
    table = {
        "order": arrays.wrap(np.arange(span.start, span.stop)),
        "age": arrays.wrap(np.where(sometimes(0.08), -1, 18 + rng.poisson(22, size))),
        "items": arrays.wrap(items),
        "price": arrays.wrap(price, arrays.bitmap(~sometimes(0.05))),
        "weight": arrays.wrap(np.where(sometimes(0.03), np.nan, weight)),
        "region": pick(["north", "south", "unknown", "east", "west"]),
        "product": pick([f"P{number:04}" for number in range(2000)]),
        "returned": arrays.wrap(rng.random(size) < np.minimum(price / 400, 0.5)),
    }
    pq.write_table(pa.table(table), folder / f"orders-{span.start // _ROWS_PER_FILE:04}.parquet")
