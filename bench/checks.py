"""Whether two entrants gave the same answer. Each check returns a finding, or raises."""

from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from bench.jobs import BINNED, FLOATS, SCALED, SHARES


class Disagreement(Exception):
    pass


def _require(condition: bool, what: str) -> None:
    if not condition:
        raise Disagreement(what)


def moments(ours: dict, theirs: dict) -> str:
    _require(all(np.allclose(ours[n], theirs[n], rtol=1e-9, atol=1e-9) for n in FLOATS), "moments")
    return "agrees to 1e-9"


def scores(ours: dict, theirs: dict) -> str:
    error = max(abs(ours[name] - theirs[name]) for name in FLOATS)
    # At a million rows, one marginal cut that Weka does not make is worth 2e-5 bits.
    _require(error < 1e-4, f"scores differ by {error:.0e}")
    return f"scores agree to {error:.0e}"


def equal(ours: object, theirs: object) -> str:
    _require(ours == theirs, f"{ours} against {theirs}")
    return "the same answer"


def rank_error(answer: dict, data: Path) -> float:
    """The worst distance from the asked share to the shares that the answer truly covers."""
    worst = 0.0
    for name in FLOATS:
        values = np.sort(pq.read_table(data, columns=[name])[name].drop_null().to_numpy())
        low, high = (
            values.searchsorted(answer[name], side) / len(values) for side in ("left", "right")
        )
        worst = max(worst, *(low - SHARES), *(SHARES - high))
    return worst


def quantiles(answer: dict, data: Path, bounded: bool) -> str:
    error = rank_error(answer, data)
    _require(error <= 0.001 or not bounded, f"a rank error of {error:.3%}")
    return f"rank error {error:.3%}"


def outputs(ours: Path, theirs: Path, exact: bool) -> str:
    """Compare column by column. Quantiles that differ a little move a few rows to the next bin."""
    names = pq.ParquetDataset(ours).schema.names
    _require(sorted(names) == sorted(pq.ParquetDataset(theirs).schema.names), "the columns")
    moved = drift = 0.0
    for name in names:
        a, b = (_column(folder, name) for folder in (ours, theirs))
        _require(len(a) == len(b), "the number of rows")
        if name in SCALED:
            drift = max(drift, np.abs(a.to_numpy() - b.to_numpy()).mean())
        elif name in BINNED:
            moved = max(moved, (a.to_numpy() != b.to_numpy()).mean())
        else:
            _require(a.equals(b.cast(a.type)), f"column {name}")
    finding = f"scaled values differ by {drift:.1g} on average; {moved:.2%} of bin codes differ"
    _require(not exact or (drift < 0.005 and moved < 0.031), finding)
    return finding


def strata(ours: Path, theirs: Path) -> str:
    a, b = (Counter(_column(folder, "label").to_pylist()) for folder in (ours, theirs))
    _require(all(abs(a[label] - b[label]) <= 1 for label in a | b), "the rows of each class")
    return "the same rows per class, to within one"


def variances(ours: list, theirs: list, exact: bool) -> str:
    error = np.abs(np.divide(ours, theirs) - 1).max()
    _require(error < (1e-8 if exact else 1e-2), f"variances differ by {error:.0e}")
    return f"variances agree to {error:.0e}"


def inertia(centres: list, data: Path) -> str:
    from sklearn.metrics import pairwise_distances_argmin_min

    parts = (np.column_stack(pq.read_table(file).columns) for file in data.iterdir())
    distances = [pairwise_distances_argmin_min(part, centres)[1] ** 2 for part in parts]
    return f"inertia {np.concatenate(distances).mean():.3f} a row"


def _column(folder: Path, name: str):
    files = sorted(folder.glob("*.parquet"), key=lambda path: (len(path.name), path.name))
    return pq.read_table(files, columns=[name])[name]
