"""Functional dependencies and keys: refuted on a sample if possible, else verified on all rows.

A claim is that some columns, its left side, determine another or are a key. Its violations are the
fewest rows that must go for it to hold. Any subset of the rows has no more, which is what lets a
sample refute it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pyarrow as pa

from scaleprep import arrays, hashing
from scaleprep.engine.numbering import numbered
from scaleprep.engine.plan import Operation, Plan
from scaleprep.engine.planner import learn
from scaleprep.errors import ScaleprepError
from scaleprep.formats.memory import whole
from scaleprep.formats.source import bundled
from scaleprep.kernels import Ints
from scaleprep.kernels.hashes import Hashes
from scaleprep.learners.violations import Left, Repeats, repeats_of, violations_of
from scaleprep.schema import Column
from scaleprep.summaries import Rows
from scaleprep.summaries.base import asking
from scaleprep.summaries.determined import Violations, combined, violations
from scaleprep.summaries.draws import Reservoir

Claims = Mapping[Left, Sequence[str | None]]
"""For each left side, the columns that it may determine. None is the claim that it is a key."""
Verdicts = dict[Left, dict[str | None, int]]
"""The claims that hold, with their violations."""
MOST_CLAIMS = 2_000_000
_SAMPLE_ROWS, _SAMPLE_CELLS, _FIRST_LOOK = 100_000, 4_000_000, 1_000
_CELLS_PER_PASS, _LEAST_KEPT, _MOST_KEPT = 1 << 21, 1 << 12, 1 << 18
_LEFTS_PER_SHUFFLE = 32
_LOG_ODDS = math.log(1e12)


@dataclass(frozen=True)
class Dependency:
    left: Left
    right: str | None
    """None if the left side is a key."""
    error: float


def discover(
    plan: Plan, max_error: float, max_size: int, among: Sequence[str] | None = None
) -> list[Dependency]:
    """The minimal ones, with left sides from `among`. Those that follow from a key are left out."""
    names = plan.schema.names
    among = names if among is None else among
    sizes = range(min(max_size, len(among)) + 1)
    if sum(math.comb(len(among), size) for size in sizes) * len(names) > MOST_CLAIMS:
        raise ScaleprepError(
            f"{len(names):,} columns with up to {max_size} on the left give over {MOST_CLAIMS:,} "
            "dependencies to try, the limit. Choose fewer columns, or a lower max_size."
        )
    if not names or not (judge := Judge.of(plan, max_error)).rows:
        return []
    found: list[Dependency] = []
    open_claims: dict[Left, list[str | None]] = {}
    for size in sizes:
        claims = {left: _minimal(left, names, open_claims) for left in combinations(among, size)}
        verdicts = judge.holding({left: own for left, own in claims.items() if own})
        open_claims = {}
        for left, own in claims.items():
            held = verdicts.get(left, {})
            held = {None: held[None]} if None in held else held
            found += [Dependency(left, right, count / judge.rows) for right, count in held.items()]
            open_claims[left] = [] if None in held else [one for one in own if one not in held]
    return found


def _minimal(left: Left, names: Sequence[str], still_open: Claims) -> list[str | None]:
    """The claims that hold for no part of the left side."""
    claims: list[str | None] = [*(name for name in names if name not in left), None]
    for at in range(len(left)):
        undecided = set(still_open[left[:at] + left[at + 1 :]])
        claims = [claim for claim in claims if claim in undecided]
    return claims


@dataclass(frozen=True)
class Judge:
    plan: Plan
    """Every column is replaced by its hashes."""
    rows: int
    sample: dict[str, Hashes]
    max_error: float

    @classmethod
    def of(cls, plan: Plan, max_error: float, sampling: bool = True) -> "Judge":
        """A sample is not worth its pass if the claims are expected to hold."""
        names = tuple(plan.schema)
        if not sampling:
            nothing = dict.fromkeys(names, np.empty(0, np.uint64))
            return cls(_with_hashes(plan, names), learn(plan, asking(Rows())), nothing, max_error)
        plan = numbered(plan)
        size = min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(names))
        # Numbers are hashed once drawn, which is less work, and text before, which is less memory.
        short = [name for name in names if pa.types.is_primitive(plan.schema[name].type)]
        plan = _with_hashes(plan, [name for name in names if name not in short])
        rows, drawn = learn(plan, asking([Rows(), Reservoir(names, size, 0)]))
        cells = {name: whole(drawn[name]) for name in names if rows}
        sample = {
            n: hashing.of_keys([c]) if n in short else arrays.view(c) for n, c in cells.items()
        }
        return cls(_with_hashes(plan, short), rows, sample, max_error)

    @property
    def sampled(self) -> int:
        return len(next(iter(self.sample.values()), ()))

    @property
    def allowed(self) -> int:
        return math.floor(self.max_error * self.rows * (1 + 1e-12))

    def holding(self, claims: Claims) -> Verdicts:
        """Each stage drops the claims that it refutes, and settles those that it can."""
        sampled = self.sampled
        verdicts: Verdicts = {left: dict.fromkeys(own, 0) for left, own in claims.items()}
        for rows in sorted({min(_FIRST_LOOK, sampled), min(10 * _FIRST_LOOK, sampled), sampled}):
            looks = {left: self._on_sample(left, own, rows) for left, own in verdicts.items()}
            verdicts = {left: own for left, own in looks.items() if own}
        if sampled == self.rows:
            return verdicts
        unsettled = self._in_memory(verdicts)
        nearly_keys = [left for left in unsettled if self._is_nearly_key(left, verdicts[left])]
        for at in range(0, len(nearly_keys), _LEFTS_PER_SHUFFLE):
            self._by_repeats(verdicts, nearly_keys[at : at + _LEFTS_PER_SHUFFLE])
        for left in unsettled:
            if left not in nearly_keys:
                self._shuffled(verdicts, {left: None})
        return {left: own for left, own in verdicts.items() if own}

    def _by_repeats(self, verdicts: Verdicts, lefts: Sequence[Left]) -> None:
        """A key settles all its claims. Those of others hang on their few rows that repeat."""
        others = {}
        for left in lefts:
            repeats = repeats_of(self.plan, self.rows, left)
            if repeats.surplus <= (self.allowed if None in verdicts[left] else 0):
                verdicts[left] = dict.fromkeys(verdicts[left], repeats.surplus)
                continue
            verdicts[left].pop(None, None)
            if verdicts[left]:
                others[left] = repeats
        if others:
            self._shuffled(verdicts, others)

    def _is_nearly_key(self, left: Left, claims: Mapping[str | None, int]) -> bool:
        rows = self.sampled // 20
        return None in claims or bool(rows and self._on_sample(left, {None: 0}, rows))

    def _on_sample(
        self, left: Left, claims: Mapping[str | None, int], rows: int
    ) -> dict[str | None, int]:
        hashes = combined([self.sample[name][:rows] for name in left], rows)
        counts = violations(hashes, [self.sample[name][:rows] for name in _rights(claims)])
        return _within(claims, counts, self._allowed_in(rows / self.rows))

    def _allowed_in(self, share: float) -> float:
        """By Bernstein's inequality, a random share holds more of the violations once in 10^12."""
        mean = self.allowed * share
        return min(self.allowed, mean + math.sqrt(2 * _LOG_ODDS * mean) + 2 * _LOG_ODDS / 3)

    def _in_memory(self, verdicts: Verdicts) -> list[Left]:
        """Count violations in as many groups as fit. Returns the left sides that had more."""
        lefts, widths, unsettled = list(verdicts), [len(own) + 2 for own in verdicts.values()], []
        kept = min(max(_CELLS_PER_PASS // max(sum(widths), 1), _LEAST_KEPT), _MOST_KEPT)
        for batch in bundled(lefts, [kept * width for width in widths], _CELLS_PER_PASS):
            asked = [Violations(one, _rights(verdicts[one]), kept) for one in batch]
            for left, (counts, share) in zip(batch, learn(self.plan, asking(asked)), strict=True):
                verdicts[left] = _within(verdicts[left], counts, self._allowed_in(share))
                unsettled += [left] if verdicts[left] and share < 1 else []
        return unsettled

    def _shuffled(self, verdicts: Verdicts, lefts: Mapping[Left, Repeats | None]) -> None:
        rights = list(dict.fromkeys(name for left in lefts for name in _rights(verdicts[left])))
        found = violations_of(self.plan, self.rows, lefts, rights)
        for left, counts in zip(lefts, found, strict=True):
            own = [*(rights.index(name) for name in _rights(verdicts[left])), -1]
            verdicts[left] = _within(verdicts[left], counts[own], self.allowed)


def _with_hashes(plan: Plan, names: Sequence[str]) -> Plan:
    return plan.then(Operation((name,), (_hashed(name),), _hashes) for name in names)


def _hashed(name: str) -> Column:
    return Column(name, pa.uint64(), "numeric")


def _hashes(cells: pa.Array) -> list[pa.Array]:
    return [arrays.wrap(hashing.of_keys([cells]))]


def _rights(claims: Mapping[str | None, int]) -> tuple[str, ...]:
    return tuple(name for name in claims if name is not None)


def _within(claims: Mapping[str | None, int], counts: Ints, most: float) -> dict[str | None, int]:
    found = zip([*_rights(claims), None], counts.tolist(), strict=True)
    return {claim: count for claim, count in found if claim in claims and count <= most}
