"""A JSON account of a job, for whoever was not there to watch it."""

import json
import platform
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy as np

import scaleprep
from scaleprep import arrays
from scaleprep.block import Block
from scaleprep.engine import journal
from scaleprep.engine.graphs import scan
from scaleprep.engine.journal import Input, Journal, Vocabulary
from scaleprep.engine.plan import Plan
from scaleprep.engine.program import Tap
from scaleprep.errors import ScaleprepError, exit_status, without_secrets
from scaleprep.formats.files import PathLike
from scaleprep.formats.output import Destination
from scaleprep.summaries import Rows
from scaleprep.summaries.base import ColumnSummary

FORMAT = "scaleprep run record"
MOST_PATHS = 1000
_LIBRARIES = ("dask", "distributed", "numba", "numpy", "polars", "pyarrow", "scikit-learn")


@contextmanager
def record(path: PathLike | None = None, *, shares: bool = True) -> Iterator[dict[str, Any]]:
    """Record the work of a `with` block, whether it succeeds or fails.

    It gives a dict, which is complete once the block has ended.

    Args:
        path: Also write it here as JSON. Only an earlier run record is ever replaced.
        shares: Count each input's rows, missing values and unseen values. That takes one more
            pass over each, at the end of a block that succeeds.

    >>> import scaleprep as sp
    >>> step = sp.OneHot().fit({"color": ["red", "blue"]})
    >>> with record() as run:
    ...     table = step.transform({"color": ["red", "pink", None, "red"]}).to_arrow()
    >>> run["status"], run["rows_in"], run["inputs"][0]["missing"], run["unseen"]
    ('succeeded', 4, {'color': 0.25}, [{'step': 'one_hot', 'column': 'color', 'share': 0.25}])
    """
    with Run(path, shares).recorded() as run:
        yield run.content
        run.count()


class Run:
    def __init__(
        self, path: PathLike | None, shares: bool, command: Sequence[str] | None = None
    ) -> None:
        self.path, self.shares, self.command = path, shares, command
        self.journal = Journal()
        self.counted: dict[int, dict[str, Any]] = {}
        self.began = time.perf_counter()
        self.content: dict[str, Any] = {
            "format": FORMAT,
            "format_version": 1,
            "status": "running",
            "exit_code": None,
            "error": None,
            "command": command and [without_secrets(argument) for argument in command],
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "seconds": None,
            "rows_in": None,
            "rows_out": None,
            "inputs": [],
            "outputs": [],
            "unseen": None,
            "not_counted": None,
            "passes": [],
            "cluster": None,
            "versions": {"scaleprep": scaleprep.__version__, "python": platform.python_version()}
            | {name: version(name) for name in _LIBRARIES},
        }

    @contextmanager
    def recorded(self) -> Iterator["Run"]:
        # Written now too, so that a killed job does not leave an earlier job's success standing.
        self._write()
        try:
            with journal.kept(self.journal):
                yield self
        except BaseException as error:
            stopped = isinstance(error, KeyboardInterrupt)
            self._close("stopped" if stopped else "failed", exit_status(error))
            message = without_secrets(str(error))
            self.content["error"] = {"type": type(error).__name__, "message": message}
            try:
                self._write()
            except ScaleprepError as second:  # The job's own error matters more.
                warnings.warn(str(second), stacklevel=1)
            raise
        self._close("succeeded", self.content["exit_code"] or 0)
        self._write()

    def count(self) -> None:
        """The job is done by now, so a column that it never needed must not fail it."""
        if not self.shares:
            return
        readers, known = self._readers(), list(self.journal.vocabularies.values())
        try:
            wanted = [_missing_in(reader.plan) for reader in readers] + list(map(_unseen_in, known))
            answers = iter(_answered(wanted))
        except ScaleprepError as error:
            self.content["not_counted"] = str(error)
            return
        for reader, (plan, summaries) in zip(readers, wanted, strict=False):
            rows, *counts = next(answers)
            missing = {s.column: n / max(rows, 1) for s, n in zip(summaries, counts, strict=True)}
            self.counted[id(reader)] = {
                "rows": rows,
                "columns": len(plan.schema),
                "missing": missing,
            }
        self.content["rows_in"] = sum(one["rows"] for one in self.counted.values())
        self.content["unseen"] = [
            {"step": one.step, "column": one.column, "share": count / max(rows, 1)}
            for one, (rows, count) in zip(known, answers, strict=True)
        ]

    def _readers(self) -> list[Input]:
        """One for each input, which may have been opened for its header, or read in two ways."""
        # The only tables that a command has in memory are its own results.
        noted = [one for one in self.journal.inputs.values() if one.files or self.command is None]
        read = {id(one.files or one.table): one for one in noted if "plan" in vars(one)}
        named = set(map(_identity, read.values()))
        unread = {name: one for one in noted if (name := _identity(one)) not in named}
        return [*read.values(), *unread.values()]

    def _close(self, status: str, exit_code: int) -> None:
        inputs = [
            {
                "paths": [str(file) for file in reader.files[:MOST_PATHS]],
                "files": len(reader.files),
                "bytes": sum(file.size for file in reader.files),
            }
            | self.counted.get(id(reader), dict.fromkeys(["rows", "columns", "missing"]))
            for reader in self._readers()
        ]
        self.content.update(
            status=status,
            exit_code=exit_code,
            seconds=round(time.perf_counter() - self.began, 3),
            rows_out=sum(output["rows"] for output in self.journal.outputs),
            inputs=inputs,
            outputs=self.journal.outputs,
            passes=self.journal.passes,
            cluster=self.journal.cluster,
        )

    def _write(self) -> None:
        if self.path is None:
            return
        destination = Destination.checked(self.path, is_folder=False, overwrite=True)
        if destination.system.exists(destination.path):
            start = destination.system.cat_file(destination.path, 0, 64)
            if start and FORMAT.encode() not in start:
                raise ScaleprepError(
                    f"{destination} is not a run record, so it is not replaced. Record elsewhere."
                )
        destination.put(f"{json.dumps(self.content, indent=2)}\n".encode())


def _identity(reader: Input) -> object:
    return tuple(file.path for file in reader.files) or id(reader.table)


@dataclass(frozen=True)
class _Flagged(ColumnSummary[int, int]):
    """How many of a column's values a function flags."""

    flags: Any

    def empty(self) -> int:
        return 0

    def update(self, state: int, block: Block) -> int:
        return state + int(np.count_nonzero(self.flags(block[self.column])))

    def merge(self, left: int, right: int) -> int:
        return left + right

    def finish(self, state: int) -> int:
        return state


_Wanted = tuple[Plan, list[_Flagged]]


def _is_missing(values: Any) -> Any:
    return arrays.flags(arrays.is_missing(values))


def _missing_in(plan: Plan) -> _Wanted:
    return plan, [_Flagged(c.name, _is_missing) for c in plan.schema.values() if not c.unreadable]


def _unseen_in(known: Vocabulary) -> _Wanted:
    return known.plan, [_Flagged(known.column, known.is_unknown)]


def _answered(wanted: Sequence[_Wanted]) -> list[list[int]]:
    """Each plan's rows and counts. A plan shares the pass of a longer one that it leads to."""
    scans: list[tuple[Plan, list[int]]] = []
    for index in sorted(range(len(wanted)), key=lambda i: -len(wanted[i][0].operations)):
        plan = wanted[index][0]
        shared = next((members for longer, members in scans if _leads_to(plan, longer)), None)
        if shared is None:
            scans.append((plan, shared := []))
        shared.append(index)
    answers: list[list[int]] = [[] for _ in wanted]
    for plan, members in scans:
        taps = [
            (index, Tap(len(wanted[index][0].operations), summary))
            for index in members
            for summary in (Rows(), *wanted[index][1])
        ]
        results = scan(plan, [tap for _, tap in taps], "Counting for the record")
        for (index, _), result in zip(taps, results, strict=True):
            answers[index].append(result)
    return answers


def _leads_to(plan: Plan, longer: Plan) -> bool:
    pairs = zip(plan.operations, longer.operations, strict=False)
    return plan.source is longer.source and all(one is other for one, other in pairs)
