"""A pass that keeps the summaries of each file, and reads only files that have none yet."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import Any

from scaleprep.engine import budget, graphs, scheduler
from scaleprep.engine.fingerprints import Fingerprints, file_of
from scaleprep.engine.plan import Plan
from scaleprep.engine.program import Program, Tap
from scaleprep.formats.leftovers import is_stale
from scaleprep.formats.shelf import Shelf
from scaleprep.formats.source import Piece, bundled, task_size
from scaleprep.summaries import Summary

_STATE_PER_BLOCK_BYTE = 3


class Cache:
    """An entry's name starts KIND-FILE.KEY: what sort of question, of which file, and exactly what.

    Answers that hang on the whole table would pile up, so a newer one replaces its like.
    """

    def __init__(self, shelf: Shelf) -> None:
        shelf.make()
        self.shelf, self.used = shelf, set[str]()

    def names(
        self, prints: Fingerprints, kind: object, question: object, parts: Sequence[Any]
    ) -> list[str]:
        """An entry for each run of pieces, or none at all if any cannot be told from others."""
        sort, asked = prints.of(kind), prints.of(question)
        keys = [prints.of(asked, part) for part in parts] if sort and asked else [None]
        files = (prints.of(str(file_of(part[0]))) for part in parts)
        return (
            [f"{sort}-{file}.{key}" for file, key in zip(files, keys, strict=True)]
            if all(keys)
            else []
        )

    def tidy(self) -> None:
        """Remove what was replaced and, once old, the entries of files that are no longer read."""
        slots, kinds = ({name.partition(end)[0] for name in self.used} for end in ".-")
        for name, info in self.shelf.listing().items():
            replaced = name.partition(".")[0] in slots
            if name not in self.used and (
                replaced or (name.partition("-")[0] in kinds and is_stale(info))
            ):
                with suppress(OSError):
                    self.shelf.system.rm_file(info["name"])

    def scan(self, plan: Plan, taps: Sequence[Tap], label: str) -> list[Any]:
        runs, prints, graph = _runs_by_file(plan), Fingerprints(), graphs.Graph()
        kept = self.shelf.listing().keys()
        groups, roots = _groups(taps), []
        for group in groups:
            own = [taps[index] for index in group]
            program = graphs.program_for(plan, own)
            kind = [(tap.position, type(tap.summary), tap.summary.columns) for tap in own]
            question = program.columns, program.actions, [tap.summary for tap in own]
            names = self.names(prints, kind, question, runs)
            primed = self._primed(plan, own, prints, names, kept) if names else None
            if primed is None:
                return graphs.scan(plan, taps, label)
            summaries, priming = primed
            names = [f"{name}.{priming}" for name in names]
            self.used.update(names)
            task = partial(_states, self.shelf, names, program, summaries)
            need = program.need(plan.source.pieces) if budget.applies() else None
            leaves = graph.over("summarise", task, plan, runs, need)
            roots.append(graphs.finished(graph, summaries, leaves))
        results: dict[int, Any] = {}
        for group, finished in zip(groups, graph.compute(roots, label), strict=True):
            results.update(zip(group, finished, strict=True))
        return [results[index] for index in range(len(taps))]

    def _primed(
        self,
        plan: Plan,
        taps: Sequence[Tap],
        prints: Fingerprints,
        names: list[str],
        kept: Iterable[str],
    ) -> tuple[list[Summary[Any, Any]], str] | None:
        """States merge only if they were primed alike, so the priming of most kept ones stays."""
        if not any(tap.summary.needs_head for tap in taps):
            return [tap.summary for tap in taps], "plain"
        kind = names[0].partition("-")[0]
        wanted, entries = set(names), (name.rpartition(".") for name in kept)
        votes = Counter(priming for name, _, priming in entries if name in wanted)
        for priming, _ in sorted(votes.items(), key=lambda vote: (-vote[1], vote[0])):
            if (summaries := self.shelf.get(f"{kind}-{priming}")) is not None:
                break
        else:
            summaries = graphs.primed(plan, taps)
            priming = prints.of(summaries) or ""
            if not priming or not self.shelf.put(f"{kind}-{priming}", summaries):
                return None
        self.used.add(f"{kind}-{priming}")
        return summaries, priming


def _runs_by_file(plan: Plan) -> list[list[Piece]]:
    files = (list(own) for _, own in groupby(plan.source.pieces, file_of))
    return [run for own in files for run in bundled(own, [p.size for p in own], task_size(0))]


def _groups(taps: Sequence[Tap]) -> list[list[int]]:
    """Taps whose states fit in a task together, whatever the table's size and the workers."""
    by_columns: dict[tuple[str, ...], list[int]] = {}
    for index, tap in enumerate(taps):
        by_columns.setdefault(tap.summary.columns, []).append(index)
    sets = list(by_columns.values())
    sizes = [sum(taps[index].summary.size for index in one) for one in sets]
    groups = bundled(sets, sizes, _STATE_PER_BLOCK_BYTE * scheduler.block_size())
    return [[index for one in group for index in one] for group in groups]


def _states(
    shelf: Shelf,
    names: Sequence[str],
    program: Program,
    summaries: list[Summary[Any, Any]],
    index: int,
    pieces: list[Piece],
) -> list[Any]:
    states: list[Any] | None = shelf.get(names[index])
    if states is None:
        states = graphs.summarise(program, summaries, index, pieces)
        shelf.put(names[index], states)
    elif file := file_of(pieces[0]):
        file.require_unchanged()
    return states
