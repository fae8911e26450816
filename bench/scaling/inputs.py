"""The tables of the scaling runs, written once and reused."""

import os
import shutil
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench.tables import ROWS_PER_FILE, generate

DISTINCT_ROWS = 10_000_000
_FILES = 8
_BLOCK_ROWS = 16
_LINKS_PER_FILE = 1000
"""File systems limit the links to one file, some to 1,023."""


def standard(root: Path, table: str, rows: int, form: str = "parquet") -> Path:
    return generate(root, table, rows, seed=0, one_row_group=False, form=form)


def mixed(root: Path, rows: int) -> Path:
    """The mixed table. Past ten million rows, its files repeat as hard links."""
    if rows < ROWS_PER_FILE:
        return standard(root, "mixed", rows)

    def link(folder: Path) -> None:
        files = cycle(sorted(standard(root, "mixed", DISTINCT_ROWS).iterdir()))
        for index, file in enumerate(islice(files, rows // ROWS_PER_FILE)):
            os.link(file, folder / f"{index:05}.parquet")

    return _once(root / f"mixed-{rows}-linked", link)


def floats(root: Path, columns: int, rows: int) -> Path:
    """Normal floats, 3% missing in every other column: one file, linked eight times."""

    def write(folder: Path) -> None:
        rng, own = np.random.default_rng(0), rows // _FILES
        table = {
            f"x{i}": pa.array(rng.normal(i, 1, own), mask=rng.random(own) < 0.03 * (i % 2))
            for i in range(columns)
        }
        pq.write_table(pa.table(table), folder / "0.parquet")
        for index in range(1, _FILES):
            os.link(folder / "0.parquet", folder / f"{index}.parquet")

    return _once(root / f"floats-{rows}x{columns}", write)


def blocks(root: Path, files: int, groups: int) -> Path:
    """Files of so many row groups each, of 16 rows and four columns."""

    def write(folder: Path) -> None:
        rng, rows = np.random.default_rng(0), groups * _BLOCK_ROWS
        table = pa.table(
            {f"x{i}": rng.normal(size=rows) for i in range(3)}
            | {"label": rng.choice(["a", "b", "c"], rows)}
        )
        for index in range(files):
            path = folder / f"{index:06}.parquet"
            if index % _LINKS_PER_FILE:
                os.link(folder / f"{index - 1:06}.parquet", path)
            else:
                pq.write_table(table, path, row_group_size=_BLOCK_ROWS)

    return _once(root / f"blocks-{files}x{groups}", write)


def _once(path: Path, fill: Callable[[Path], None]) -> Path:
    if not path.exists():
        unfinished = path.with_name(f"{path.name}.unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        fill(unfinished)
        unfinished.rename(path)
    return path


def keyed(root: Path, rows: int) -> Path:
    """A row for each value of the mixed table's first column."""

    def write(folder: Path) -> None:
        keys = np.unique(pq.read_table(mixed(root, rows), columns=["x0"])["x0"].to_numpy())
        pq.write_table(pa.table({"x0": keys, "rank": np.arange(len(keys))}), folder / "0.parquet")

    return _once(root / f"keyed-{rows}", write)
