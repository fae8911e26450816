"""The seeded tables that the benchmarks run on, written once and reused."""

import gzip
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from bench import census
from bench.jobs import FLOATS, SHARED

TEXTS = {"t0": 3, "t1": 8, "t2": 20, "t3": 200, "t4": 5_000, "t5": 100_000}
ROWS_PER_FILE = 1_000_000


def mixed(rows: int, file: int, seed: int) -> pa.Table:
    """Twenty floats of five shapes, half of them 3% missing, six Zipf texts and a class."""
    rng = np.random.default_rng([seed, file])
    shapes: list[Callable[[], np.ndarray]] = [
        lambda: rng.normal(50, 10, rows),
        lambda: rng.lognormal(3, 1, rows),
        lambda: rng.gamma(2, 40, rows).round(2),
        lambda: rng.poisson(6, rows).astype(float),
        lambda: rng.normal(file, 2, rows),
    ]
    columns = {}
    for i, name in enumerate(FLOATS):
        missing = rng.random(rows) < 0.03 if i % 2 else None
        columns[name] = pa.array(shapes[i % len(shapes)](), mask=missing)
    for name, size in TEXTS.items():
        weights = 1 / np.arange(1, size + 1)
        words = pa.array([f"{name}_{i}" for i in range(size)])
        columns[name] = words.take(rng.choice(size, rows, p=weights / weights.sum()))
    columns["label"] = pa.array(["a", "b", "c"]).take(rng.choice(3, rows, p=[0.6, 0.3, 0.1]))
    return pa.table(columns)


def labelled(rows: int, file: int, seed: int) -> pa.Table:
    """The mixed table with a noisy class that depends on eleven columns, and not linearly."""
    table, rng = mixed(rows, file, seed), np.random.default_rng([seed, file, 1])
    x = [table[name].to_numpy() for name in FLOATS]
    z = [np.nan_to_num((own - np.nanmedian(own)) / np.nanstd(own)) for own in x]
    t0, t2 = (
        pc.utf8_slice_codeunits(table[name], 3).cast("int64").to_numpy() for name in ("t0", "t2")
    )
    scores = [
        z[0] * z[5] + np.sin(2 * z[10]) + (t0 == 1) + 0.5,
        np.abs(z[2]) + np.where(x[3] > 6, z[15], -z[15]) + np.isnan(x[1]) - 0.5,
        np.log(np.nan_to_num(x[6], nan=20) / 20) + (t2 % 3 == 0) * z[8] - 0.5,
    ]
    label = (1.5 * np.array(scores) + rng.gumbel(size=(3, rows))).argmax(axis=0)
    return table.drop_columns("label").append_column("label", pa.array(["a", "b", "c"]).take(label))


def numbers(rows: int, file: int, seed: int) -> pa.Table:
    return labelled(rows, file, seed).select([*FLOATS, "label"])


def factors(rows: int, file: int, seed: int) -> pa.Table:
    """Ten noisy views of each of twenty factors, half of which decide the class."""
    rng = np.random.default_rng([seed, file])
    hidden = rng.normal(size=(20, rows))
    label = np.digitize(hidden[:10].sum(axis=0) + rng.normal(size=rows), [-2, 1])
    columns = {f"x{i}": hidden[i % 20] + rng.normal(0, 0.2 + i / 100, rows) for i in range(200)}
    return pa.table(columns | {"label": pa.array(["a", "b", "c"]).take(label)})


def wide(rows: int, file: int, seed: int) -> pa.Table:
    """A hundred floats driven by ten hidden factors."""
    loadings = np.random.default_rng(seed).normal(size=(100, 10))
    rng = np.random.default_rng([seed, file])
    values = loadings @ rng.normal(size=(10, rows)) + rng.normal(size=(100, rows))
    return pa.table({f"x{i}": column for i, column in enumerate(values)})


def clustered(rows: int, file: int, seed: int) -> pa.Table:
    """Twenty floats around 150 overlapping centres of unequal size."""
    fixed, rng = np.random.default_rng(seed), np.random.default_rng([seed, file])
    centres, shares = fixed.normal(0, 2, (20, 150)), fixed.dirichlet(np.ones(150))
    values = centres[:, rng.choice(150, rows, p=shares)] + rng.normal(size=(20, rows))
    return pa.table(dict(zip(FLOATS, values, strict=True)))


def retail(rows: int, file: int, seed: int) -> pa.Table:
    """Baskets drawn from the public retail set, with a tenth of their items drawn anew."""
    rng = np.random.default_rng([seed, file])
    with gzip.open(SHARED / "baskets/retail.dat.gz", "rt") as lines:
        real = pa.array([line.split() for line in lines])
    baskets = real.take(rng.integers(len(real), size=rows))
    items, places = baskets.values, np.arange(len(baskets.values))
    anew = rng.random(len(places)) < 0.1
    places[anew] = rng.integers(len(places), size=anew.sum())
    lists = pa.ListArray.from_arrays(baskets.offsets, items.take(places))
    return pa.table({"items": pc.binary_join(lists, " ")})


def letters(rows: int, file: int, seed: int) -> pa.Table:
    options = pa.csv.ReadOptions(autogenerate_column_names=True)
    return pa.csv.read_csv(SHARED / "tables/letter-recognition.data", options)[:rows]


TABLES = {
    "mixed": mixed,
    "wide": wide,
    "clustered": clustered,
    "census": census.alike,
    "retail": retail,
    "numbers": numbers,
    "factors": factors,
    "labelled": labelled,
    "sorted": labelled,
    "letters": letters,
}


def generate(
    root: Path, table: str, rows: int, *, seed: int, one_row_group: bool, form: str
) -> Path:
    """A folder of Parquet files as pyarrow writes them by default, or one file of text."""
    name = f"{table}-{rows}-seed{seed}"
    path = root / (f"{name}.{form}" if form != "parquet" else name + "-one-group" * one_row_group)
    if path.exists():
        return path
    unfinished = root / f"{path.name}.unfinished"
    (unfinished if form == "parquet" else root).mkdir(parents=True, exist_ok=True)
    parts = (
        TABLES[table](min(ROWS_PER_FILE, rows - start), file, seed)
        for file, start in enumerate(range(0, rows, ROWS_PER_FILE))
    )
    if table == "sorted":
        whole = pa.concat_tables(parts).sort_by("label")
        parts = (whole.slice(start, ROWS_PER_FILE) for start in range(0, rows, ROWS_PER_FILE))
    if form != "parquet":
        _write_text(parts, unfinished, form)
    elif one_row_group:
        pq.write_table(pa.concat_tables(parts), unfinished / "00000.parquet", row_group_size=rows)
    else:
        for file, part in enumerate(parts):
            pq.write_table(part, unfinished / f"{file:05}.parquet")
    return unfinished.rename(path)


def _write_text(parts: Iterator[pa.Table], path: Path, form: str) -> None:
    with path.open("wb") as out:
        for file, part in enumerate(parts):
            if file == 0 and form != "dat":
                out.write(_header(part, form).encode())
            if form == "arff":
                cells = [column.cast(pa.string()).fill_null("?") for column in part.columns]
                part = pa.table(cells, names=part.column_names)
            options = pa.csv.WriteOptions(include_header=False, quoting_style="none")
            pa.csv.write_csv(part, out, options)


def _header(part: pa.Table, form: str) -> str:
    if form == "csv":
        return ",".join(part.column_names) + "\n"
    declared = dict.fromkeys(FLOATS, "numeric")
    declared |= {n: f"{{{','.join(f'{n}_{i}' for i in range(size))}}}" for n, size in TEXTS.items()}
    declared |= {"label": "{a,b,c}"}
    lines = [
        f"@attribute {name} {kind}" for name, kind in declared.items() if name in part.column_names
    ]
    return "\n".join(["@relation mixed", *lines, "@data", ""])
