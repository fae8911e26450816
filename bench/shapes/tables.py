"""Tables of every shape. Numbers are named x…, texts t…, and the class is `label`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from bench.tables import labelled

ROWS = 1_000_000
SEED = 7


def usual(rows: int) -> pa.Table:
    return labelled(rows, 0, SEED)


def wide(rows: int) -> pa.Table:
    rng, base = np.random.default_rng(SEED), usual(rows // 50)
    numbers = {f"x{i}": rng.normal(i, 1 + i % 7, len(base)) for i in range(1_990)}
    gappy = {n: pa.array(x, mask=rng.random(len(x)) < 0.02) for n, x in numbers.items()}
    texts = {f"t{i}": base[f"t{i % 3}"].take(rng.permutation(len(base))) for i in range(9)}
    return pa.table(gappy | texts | {"label": base["label"]})


def narrow_types(rows: int) -> pa.Table:
    frame = pl.from_arrow(usual(rows))
    whole = pl.col([f"x{i}" for i in range(3, 20, 5)])
    return frame.with_columns(whole.cast(pl.Int8)).cast({pl.Float64: pl.Float32}).to_arrow()


def mostly_text(rows: int) -> pa.Table:
    rng, base = np.random.default_rng(SEED), usual(rows)
    texts = {f"t{i}": base[f"t{i % 6}"].take(rng.permutation(rows)) for i in range(24)}
    return pa.table({"x0": base["x0"], "x1": base["x1"]} | texts | {"label": base["label"]})


def mostly_missing(rows: int) -> pa.Table:
    rng, base = np.random.default_rng(SEED), usual(rows)
    holed = {
        name: base[name].take(pa.array(np.arange(rows), mask=rng.random(rows) < 0.9))
        for name in base.column_names[:-1]
    }
    return pa.table(holed | {"label": base["label"]})


def in_files(count: int) -> Callable[[pa.Table, Path], Any]:
    def write(table: pa.Table, folder: Path) -> None:
        step = -(-len(table) // count)
        for start in range(0, len(table), step):
            part = table.slice(start, step)
            pq.write_table(part, folder / f"{start:09}.parquet", row_group_size=step)

    return write


def as_csv(table: pa.Table, folder: Path) -> None:
    pl.from_arrow(table).write_csv(folder / "table.csv")


SHAPES = {
    "1,000 rows": (lambda rows: usual(1_000), in_files(1)),
    "2,000 columns": (wide, in_files(2)),
    "5,000 files": (lambda rows: usual(rows // 4), in_files(5_000)),
    "one row group": (lambda rows: usual(2 * rows), in_files(1)),
    "narrow types": (narrow_types, in_files(4)),
    "mostly text": (mostly_text, in_files(4)),
    "mostly missing": (mostly_missing, in_files(4)),
    "CSV": (lambda rows: usual(rows // 2), as_csv),
    "pandas": (usual, in_files(1)),
    "Polars": (usual, in_files(1)),
}


def generate(root: Path, shape: str, rows: int) -> Path:
    folder = root / f"shape-{shape.replace(' ', '-').replace(',', '')}-{rows}"
    if not folder.exists():
        make, write = SHAPES[shape]
        (unfinished := folder.with_suffix(".unfinished")).mkdir(parents=True, exist_ok=True)
        write(make(rows), unfinished)
        unfinished.rename(folder)
    return folder


def opened(shape: str, folder: Path) -> tuple[Any, Callable[[], pl.LazyFrame]]:
    """What scaleprep is given, and how the peer starts from the same."""
    if shape == "CSV":
        return str(folder), lambda: pl.scan_csv(folder / "table.csv")
    if shape == "pandas":
        frame = pq.read_table(folder).to_pandas()
        return frame, lambda: pl.from_pandas(frame).lazy()
    if shape == "Polars":
        held = pl.read_parquet(folder)
        return held, held.lazy
    return str(folder), lambda: pl.scan_parquet(folder / "*.parquet")
