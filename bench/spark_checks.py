"""Spark's answers against ours, where it promises less or gives them in another form."""

from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench import checks


def shares(ours: list, theirs: list) -> str:
    return checks.variances(np.divide(ours, sum(ours)), np.divide(theirs, sum(theirs)), exact=True)


def strata(ours: Path, theirs: Path) -> str:
    """Spark tosses a coin for each row, so a class's count is binomial."""
    a, b = (Counter(_table(one, ["label"])["label"].to_pylist()) for one in (ours, theirs))
    off = {label: abs(a[label] - b[label]) for label in a | b}
    if any(off[label] > 5 * a[label] ** 0.5 for label in off):
        raise checks.Disagreement("the rows of each class")
    return f"rows per class differ by up to {max(off.values())}"


def outputs(ours: Path, theirs: Path) -> str:
    """Spark writes its files in an order of its own, so both are sorted.

    Scaling keeps the order of x0 and x5, whose values are distinct, so they identify a row.
    """
    folders = []
    for folder in (ours, theirs):
        table = _table(folder, None)
        order = [(name, "ascending") for name in ("t5", "t4", "t3", "x0", "x5")]
        folders.append(folder.with_name("sorted"))
        folders[-1].mkdir(exist_ok=True)
        pq.write_table(table.sort_by(order), folders[-1] / "0.parquet", compression="none")
    return checks.outputs(*folders, exact=True)


def _table(folder: Path, columns: list[str] | None) -> pa.Table:
    return pq.read_table(sorted(folder.glob("*.parquet")), columns=columns)
