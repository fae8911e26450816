"""The target's classes, what each column tells of them, and columns that tell too much."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.block import Block
from scaleprep.engine.planner import learn
from scaleprep.kernels import Ints
from scaleprep.learners.domains import Domain
from scaleprep.learners.targets import giveaways
from scaleprep.profiling.coding import OTHER, Coded, Groups, crossed
from scaleprep.profiling.pairs import spearman
from scaleprep.profiling.survey import Survey, Surveyed
from scaleprep.profiling.wording import finding, percent, quoted
from scaleprep.schema import Column, kind_of, value_type
from scaleprep.selection.measures import info_gain
from scaleprep.summaries.base import answered
from scaleprep.views.profile_data import ColumnFigures, Finding, TargetFigures

_MOST_CLASSES, _TARGET_BINS = 20, 5
_VALUES, _BINS, _SHOWN_VALUES = 100, 10, 10
_LEAST_ROWS, _FEW_OTHERS = 30, 100
_SURE, _SUSPECT = 0.98, 0.85
"""Shares of the target's entropy."""


@dataclass(frozen=True, eq=False)
class Classes:
    """The target's groups in the sample, and their counts in the table."""

    survey: Survey
    target: Surveyed
    coded: Coded | None
    groups: Groups
    counts: Ints
    exact: bool

    @classmethod
    def of(cls, survey: Survey, name: str, coded: Coded | None) -> "Classes":
        target = survey.columns[name]
        few = target.distinct <= _MOST_CLASSES
        most = _MOST_CLASSES - (not few)
        if target.is_exact and target.distinct and (few or not target.is_quantity):
            assert target.variety is not None and target.cells is not None
            values, counts = target.variety.commonest(most)
            counts = counts if few else np.append(counts, target.present - counts.sum())
            codes = Domain(name, values).places(target.cells).astype(np.int64)
            codes[codes < 0] = len(values)
            codes[arrays.flags(arrays.is_missing(target.cells))] = len(counts)
            groups = Groups(codes, len(counts) + 1, not few, lambda: values)
            return cls(survey, target, coded, groups, counts, True)
        if coded is None:
            groups = Groups(np.zeros(survey.sample_rows, np.int64), 1, False, lambda: pa.nulls(0))
            return cls(survey, target, None, groups, np.empty(0, np.int64), not target.present)
        groups = coded.grouped(most, _TARGET_BINS)
        seen = np.bincount(groups.codes, minlength=groups.size)[:-1]
        counts = np.diff(np.round(np.cumsum(seen) * (target.present / coded.present)), prepend=0)
        return cls(survey, target, coded, groups, counts.astype(np.int64), not survey.is_sampled)

    def figures(self) -> TargetFigures:
        each = zip(self.groups.labels, self.counts.tolist(), strict=False)
        present = self.target.present
        return {
            "name": self.target.name,
            "classes": [{"label": text, "count": n, "share": n / present} for text, n in each],
            "binned": self.groups.binned,
            "entropy": _entropy(self.counts),
            "missing": self.target.missing,
            "approximate": not self.exact,
        }

    def describe(self, one: Coded, figures: ColumnFigures) -> None:
        """Add the column's distribution by class, and its information gain."""
        groups = one.grouped(_VALUES, _BINS)
        table = crossed(self.groups, groups)[:-1]
        figures["information_gain"] = info_gain(table.astype(float)) if table.any() else 0.0
        labels = groups.labels
        if not one.is_ordered and groups.size > _SHOWN_VALUES + 2:
            rest = table[:, _SHOWN_VALUES:-1].sum(axis=1)
            table = np.column_stack([table[:, :_SHOWN_VALUES], rest, table[:, -1]])
            labels = [*labels[:_SHOWN_VALUES], OTHER, labels[-1]]
        if one.present == len(one.codes):
            table, labels = table[:, :-1], labels[:-1]
        figures["by_class"] = {"labels": labels, "counts": table.tolist()}
        figures["approximate"] += ["by_class", "information_gain"] * self.survey.is_sampled

    def findings(self, coded: Mapping[str, Coded]) -> Iterator[Finding]:
        yield from self._balance()
        if len(self.counts) < 2:
            return
        features = {name: one for name, one in coded.items() if name != self.target.name}
        given_away, seen = self._giveaways(features), set()
        for name, one in features.items():
            if leak := self._leak(one, name in given_away or self._is_determined(one)):
                seen.add(name)
                yield leak
        for name in given_away:
            if name not in seen:
                yield self._leaking(name, True, "its values alone tell the class", {})

    def _balance(self) -> Iterator[Finding]:
        name, present, missing = self.target.name, self.target.present, self.target.missing
        if missing:
            share = missing / self.target.rows
            yield finding(
                "unlabelled",
                "high" if share > 0.5 else "medium" if share > 0.01 else "low",
                [name],
                f"The target {name!r} is missing in {missing:,} of the rows ({percent(share)}).",
                "Leave those rows out of training. Do not fill them in.",
                {"missing": missing, "share": share},
            )
        if self.groups.binned or self.groups.pooled or len(self.counts) < 2:
            return
        rarest, most = int(self.counts.argmin()), int(self.counts.max())
        if (least := int(self.counts[rarest])) * 5 <= most:
            label = self.groups.labels[rarest]
            yield finding(
                "imbalance",
                "medium" if least * 20 <= most else "low",
                [name],
                f"The classes of {name!r} are uneven: {quoted(label)} has "
                f"{percent(least / present)} of the rows, and the commonest "
                f"{percent(most / present)}.",
                "Split with stratify=, judge models by recall in each class, and consider Balance.",
                {"rarest": label, "rarest_count": least, "commonest_count": most},
            )

    @property
    def has_rare_classes(self) -> bool:
        """Whether the sample has too few rows outside its commonest class to show a leak."""
        seen = np.bincount(self.groups.codes, minlength=self.groups.size)[:-1]
        listed = len(seen) > 1 and not (self.groups.binned or self.groups.pooled)
        return bool(listed and self.survey.is_sampled and seen.sum() - seen.max() < _FEW_OTHERS)

    def _giveaways(self, features: Mapping[str, Coded]) -> list[str]:
        if self.has_rare_classes:
            columns = [
                one.column
                for one in self.survey.columns.values()
                if one is not self.target
                and one.distinct
                and kind_of(value_type(one.column.type)) not in ("items", "other")
            ]
            return learn(self.survey.plan, giveaways(columns, self.target.column))
        labelled = self.groups.codes < self.groups.size - 1
        cells = {name: arrays.wrap(one.codes) for name, one in features.items()}
        cells[self.target.name] = arrays.wrap(self.groups.codes, arrays.bitmap(labelled))
        columns = [
            Column(name, pa.int64(), "numeric" if one.surveyed.is_quantity else "nominal")
            for name, one in features.items()
        ]
        block = Block(cells, range(len(labelled)), origin=0)
        return answered(giveaways(columns, self.target.column), block)

    def _is_determined(self, one: Coded) -> bool:
        """Whether rows that share one of very many values share their class too."""
        if one.surveyed.is_quantity or len(one.counts) <= _VALUES:
            return False
        both = (one.codes < len(one.counts)) & (self.groups.codes < self.groups.size - 1)
        order = np.argsort(one.codes[both], kind="stable")
        labels, repeats = self.groups.codes[both][order], np.diff(one.codes[both][order]) == 0
        shares = np.bincount(labels[1:][repeats]) / max(repeats.sum(), 1)
        by_chance = repeats.sum() * (1 - shares @ shares)
        changes = np.count_nonzero(np.diff(labels)[repeats])
        return bool(by_chance >= _LEAST_ROWS and changes < by_chance / 100)

    def _leak(self, one: Coded, given_away: bool) -> Finding | None:
        table = crossed(self.groups, one.grouped(_VALUES, 4 * _BINS))[:-1]
        share, others = _told(table)
        if table.sum() < _LEAST_ROWS or not others:
            return None
        sure = given_away or (share >= _SURE and others >= _LEAST_ROWS // 3)
        if sure or (share >= _SUSPECT and others >= _LEAST_ROWS // 3):
            why = "its values alone tell the class"
            why = f"it holds {percent(share)} of its information" if share >= _SUSPECT else why
            return self._leaking(one.name, sure, why, {"share_of_entropy": share})
        share, others = _told(table[:, :-1])
        if share >= _SURE and others >= _LEAST_ROWS:
            why = f"where it has a value, it holds {percent(share)} of its information"
            return self._leaking(one.name, True, why, {"share_of_entropy": share})
        if self.coded and self.target.is_quantity and one.is_ordered:
            shared = np.count_nonzero(
                (one.codes < len(one.counts)) & (self.coded.codes < len(self.coded.counts))
            )
            rho = spearman(one, self.coded) if shared >= _LEAST_ROWS else 0.0
            if abs(rho) >= 0.98:
                why = f"their rank correlation is {rho:.4f}"
                return self._leaking(one.name, abs(rho) >= 0.999, why, {"spearman": rho})
        return None

    def _leaking(self, name: str, sure: bool, why: str, evidence: Mapping[str, float]) -> Finding:
        return finding(
            "leak" if sure else "possible_leak",
            "high" if sure else "medium",
            [name],
            f"{name!r} {'gives' if sure else 'nearly gives'} away the target "
            f"{self.target.name!r}: {why}.",
            "Leave it out, unless it is known when predictions are needed and does not merely "
            "reflect the rows' order.",
            {"target": self.target.name, **evidence},
            self.survey.is_sampled,
        )


def _told(table: Ints) -> tuple[float, int]:
    """The share of the classes' entropy that the groups hold, and the rows of rarer classes."""
    classes = table.sum(axis=1)
    if not (others := int(classes.sum() - classes.max())):
        return 0.0, 0
    # Small groups are pure by chance, so they count as one.
    small = table.sum(axis=0) < 5
    table = np.column_stack([table[:, ~small], table[:, small].sum(axis=1)])
    return min(info_gain(table.astype(float)) / _entropy(classes), 1), others


def _entropy(counts: Ints) -> float:
    """What a column tells of itself."""
    return info_gain(np.diag(counts).astype(float)) if counts.any() else 0.0
