"""Tables made from the census: larger ones like it, and ones with known errors."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from bench.jobs import SHARED

STRATA = ["Age", "Sex", "Income"]
RELATED = [
    ["Maritalstatus", "Relationship"],
    ["Workclass", "Education", "Occupation"],
    ["Race", "Country"],
    ["HoursPerWeek"],
]


def original(path: Path = SHARED / "tables/census.csv.gz") -> pa.Table:
    options = pa.csv.ConvertOptions(column_types={"HoursPerWeek": pa.string()})
    return pa.csv.read_csv(path, convert_options=options).combine_chunks()


def corrupted(table: pa.Table, share: float, rng: np.random.Generator) -> pa.Table:
    """Give a share of the cells another value of their column, each as likely as any other."""
    columns = {}
    for name in table.column_names:
        cells = table[name].combine_chunks().dictionary_encode()
        codes, size = cells.indices.to_numpy().copy(), len(cells.dictionary)
        wrong = np.flatnonzero(rng.random(len(codes)) < share)
        codes[wrong] = (codes[wrong] + rng.integers(1, size, len(wrong))) % size
        columns[name] = cells.dictionary.take(codes)
    return pa.table(columns)


def alike(rows: int, file: int, seed: int) -> pa.Table:
    """Each row joins parts of five people of one age, sex and income. 0.01% of cells are wrong."""
    census, rng = original(), np.random.default_rng([seed, file])
    keys = np.unique(
        np.column_stack([census[n] for n in STRATA]).astype(str), axis=0, return_inverse=True
    )[1]
    order, sizes = np.argsort(keys, kind="stable"), np.bincount(keys)
    people = rng.integers(len(census), size=rows)
    columns = {name: census[name].take(people) for name in STRATA}
    for names in RELATED:
        peers = order[(np.cumsum(sizes) - sizes)[keys[people]] + rng.integers(sizes[keys[people]])]
        columns |= {name: census[name].take(peers) for name in names}
    return corrupted(pa.table(columns).select(census.column_names), 1e-4, rng)
