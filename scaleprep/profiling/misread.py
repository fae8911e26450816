"""Columns of text that hold numbers or times."""

from dataclasses import dataclass, replace

import pyarrow.compute as pc

from scaleprep.engine.planner import learn
from scaleprep.formats.text.evidence import MOST_EXAMPLES, Evidence, of_text
from scaleprep.formats.text.kinds import Witness, settle
from scaleprep.profiling.survey import Survey, Surveyed
from scaleprep.profiling.wording import finding, quoted
from scaleprep.reading import Spellings
from scaleprep.schema import Column, is_text
from scaleprep.summaries.base import asking
from scaleprep.views.profile_data import Finding

_PROBED = 200
_STARTS_AS_NUMBER = r"^\s*[-+(]?[$€£¥]?\s?[-+]?\.?\d"


@dataclass(frozen=True)
class Misread:
    finding: Finding
    column: Column | None = None
    """What it is sure to be read as, once the strays are missing. None if the user must choose."""
    strays: tuple[str, ...] = ()


def suspects(survey: Survey, declared: set[str]) -> list[Surveyed]:
    return [
        one
        for name, one in survey.columns.items()
        if one.column.doubt or (name not in declared and _seems_typed(one))
    ]


def _seems_typed(one: Surveyed) -> bool:
    column = one.column
    if column.kind != "nominal" or column.levels or not is_text(column.type) or one.cells is None:
        return False
    cells = one.cells.drop_null()[:_PROBED]
    if not len(cells) or 2 * pc.match_substring_regex(cells, _STARTS_AS_NUMBER).true_count < len(
        cells
    ):
        return False
    return _is_typed(of_text(cells.dictionary_encode(), ".", ()), 0.7)


def _is_typed(evidence: Evidence, share: float) -> bool:
    amounts = evidence.others * evidence.all_amounts
    return max(evidence.numbers + amounts, evidence.dates) >= share * max(evidence.values, 1)


def misread(survey: Survey, chosen: list[Surveyed]) -> dict[str, Misread]:
    """Read these columns again, so that what is advised holds for every row."""
    requests = [Spellings(one.name, one.column.spelling) for one in chosen]
    found = zip(chosen, learn(survey.plan, asking(requests)), strict=True)
    return {one.name: own for one, evidence in found if (own := _judged(one, evidence))}


def _judged(one: Surveyed, evidence: Evidence) -> Misread | None:
    name, doubt = one.name, one.column.doubt
    if not doubt and not _is_typed(evidence, 0.8):
        return None
    times = evidence.dates > evidence.numbers
    what, typed = ("times", evidence.dates) if times else ("numbers", evidence.numbers)
    amounts = evidence.others > 0 and evidence.all_amounts
    cleaned = replace(evidence, others=0, examples=())
    column = settle([Witness("the table", {name: cleaned}, ",")], {})[name].in_file(0)
    if not doubt and not amounts and column.kind == "nominal":
        return None  # Codes, such as 02134.
    strays = (*evidence.examples, *sorted(evidence.words))
    # A stray with a digit, such as "<5" or "12 kg", says something that missing would lose.
    wordy = all(len(text) < 100 and not any(map(str.isdigit, text)) for text in strays)
    readable = column.kind in ("numeric", "time") and not column.doubt and not one.column.unreadable
    readable = readable and wordy and len(evidence.examples) < MOST_EXAMPLES
    message = f"{name!r} is text, but {typed:,} of its {one.present:,} values are {what}."
    if amounts:
        message = f"{name!r} is text, but holds amounts such as {quoted(*strays[:3])}."
    elif strays:
        message += f" Among the others: {quoted(*strays)}."
    advice = f"Read it with types={{{name!r}: {column.kind!r}}}"
    advice += ", and list the others in missing=." if strays else "."
    if not readable:
        advice = (
            doubt or column.doubt or "Mend the other values with Derive or MapValues, and Cast."
        )
    figures = {what: typed, "values": one.present, "others": list(strays)}
    found = finding(
        f"{what}_as_text", "high" if doubt else "medium", [name], message, advice, figures
    )
    column = replace(column, spelling=replace(column.spelling, missing=strays))
    return Misread(found, column, strays) if readable else Misread(found)
