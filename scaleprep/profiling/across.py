"""Findings about several columns, or whole rows."""

from collections.abc import Iterator, Mapping

import numpy as np

from scaleprep.profiling.coding import Coded
from scaleprep.profiling.pairs import Pairs, spearman
from scaleprep.profiling.survey import Survey
from scaleprep.profiling.wording import finding, percent, quoted
from scaleprep.views.fits import plural
from scaleprep.views.profile_data import Finding

_REDUNDANT, _MOST_REDUNDANT = 0.98, 500
_LEAST_ROWS = 20
_MOST_LIFT, _MOST_IMPROBABLE = 0.01, 10


def duplicates(survey: Survey) -> Iterator[Finding]:
    repeats = survey.repeats
    if not repeats.at_least or any(one.variety is None for one in survey.columns.values()):
        return
    if all(one.column.kind == "items" for one in survey.columns.values()):
        return  # Equal baskets are what mining counts.
    share = repeats.count / survey.rows
    yield finding(
        "duplicates",
        "medium" if share >= 0.01 else "low",
        [],
        f"{'About ' * (repeats.at_least < repeats.at_most)}{repeats.count:,} of the rows "
        f"({percent(share)}) repeat{'s' * (repeats.count == 1)} an earlier one.",
        "If they are copies, deduplicate before splitting, or tests will see training rows.",
        {**vars(repeats), "share": share},
    )


def redundant(
    coded: Mapping[str, Coded], pairs: Pairs, spared: set[str], sampled: bool
) -> Iterator[Finding]:
    """Each column that adds nothing to an earlier one, which itself is not reported."""
    advice, done = "One of the two is enough for most models.", set(spared)
    firsts: dict[bytes, str] = {}
    for one in coded.values():
        size, rows = len(one.counts), len(one.codes)
        if one.name in done or size < 2 or one.present < max(5 * size, _LEAST_ROWS):
            continue
        if rows - one.counts.max() < 5:
            continue
        # Two columns divide the rows alike if the first rows of their values are the same.
        earliest = np.zeros(size + 1, np.int32)
        earliest[one.codes[::-1]] = np.arange(rows)[::-1]
        if (first := firsts.setdefault(earliest[one.codes].tobytes(), one.name)) != one.name:
            done.add(one.name)
            message = f"{one.name!r} repeats {first!r}: their {size:,} values match one to one."
            evidence = {"distinct": size}
            yield finding(
                "redundant", "medium", [one.name, first], message, advice, evidence, sampled
            )
    for i, j in pairs.strongest(_REDUNDANT, 20 * _MOST_REDUNDANT):
        a, b = coded[pairs.columns[i].name], coded[pairs.columns[j].name]
        if len(b.counts) > 2 * len(a.counts):  # A month adds little to a date, but not the reverse.
            a, b = b, a
        if (
            j >= pairs.ordered
            or {a.name, b.name} & done
            or len(done) > _MOST_REDUNDANT + len(spared)
        ):
            continue
        shared = np.count_nonzero((a.codes < len(a.counts)) & (b.codes < len(b.counts)))
        rho = round(spearman(a, b), 9)
        if abs(rho) >= _REDUNDANT and shared >= max(_LEAST_ROWS, 0.9 * b.present):
            done.add(b.name)
            yield finding(
                "redundant",
                "medium" if abs(rho) >= 0.999 else "low",
                [b.name, a.name],
                f"{b.name!r} adds little to {a.name!r}: their rank correlation is {rho:.3f}.",
                advice,
                {"spearman": rho},
                sampled,
            )


def improbable(pairs: Pairs, rows: int, sampled: bool) -> Iterator[Finding]:
    """Two values that meet, but a hundredth as often as by chance."""
    counts, nominal = pairs.meetings.diagonal(), pairs.columns[pairs.ordered :]
    expected = np.outer(counts, counts) / max(rows, 1)
    found = np.argwhere(np.triu((pairs.meetings > 0) & (pairs.meetings <= _MOST_LIFT * expected)))
    lifts = pairs.meetings[*found.T] / expected[*found.T]
    items = [(at, code) for at, own in enumerate(pairs.groups) for code in range(own.size - 1)]
    for i, j in found[np.argsort(lifts, kind="stable")[:_MOST_IMPROBABLE]]:
        sides = [(nominal[at].name, pairs.groups[at], code) for at, code in (items[i], items[j])]
        if any(own.pooled and code == own.size - 2 for _, own, code in sides):
            continue
        (a, x), (b, y) = ((name, own.labels[code]) for name, own, code in sides)
        count, chance = int(pairs.meetings[i, j]), float(expected[i, j])
        yield finding(
            "improbable",
            "low",
            [a, b],
            f"{a!r} is {quoted(x)} while {b!r} is {quoted(y)} in {plural(count, 'row')}"
            f"{' of the sample' * sampled}, where chance would give {chance:,.0f}.",
            "They may be errors. forbidden_itemsets finds all such rows, and repair mends them.",
            {"values": [x, y], "count": count, "expected": chance, "lift": count / chance},
            sampled,
        )
