"""Findings about one column's values, from the figures of every row."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays
from scaleprep.arrays import Numbers
from scaleprep.formats.text.values import spelt
from scaleprep.learners.spellings import proper_spellings
from scaleprep.profiling.survey import Surveyed, plain
from scaleprep.profiling.wording import finding, percent, quoted
from scaleprep.schema import is_bytes, is_list, is_text, value_type
from scaleprep.summaries import Sketch
from scaleprep.views.fits import plural
from scaleprep.views.numerals import number
from scaleprep.views.profile_data import Finding
from scaleprep.views.terminal import shown

MOST_SPELT_VALUES = 20_000
_MOST_EVIDENCE = 100
_FEWEST_IDENTIFIED = 30
_NUMBER_CODE = re.compile(
    r"-1|-9|-?9+[789]|-?9{2,}\.9+|-[1-9]00+|-?(32767|32768|65535|214748364[78]|4294967295)"
)
_WORD_CODE = (
    r"(?i)^\s*(|\?+|-+|#?n/a|n\.a\.|na|nan|null|unk|unknown|missing|unstated|undefined|unspecified"
    r"|not (available|known|stated|specified|recorded)|no data|tbd|-9{3,})\s*$"
)
_KEY_NAME = re.compile(r"(?i:(^|[\W_])(id|key|no|nr|code|uid|guid|uuid)$|^id[\W_])|[a-z]I[dD]$")
_WORD = re.compile(r"[^\W\d_]{4}")


def value_findings(one: Surveyed, is_target: bool) -> Iterator[Finding]:
    name = one.name
    if not one.present or (one.measures and not one.measures.count):
        advice = "Choose another target." if is_target else "Drop it."
        message, evidence = (
            f"{name!r} has no {'finite ' * bool(one.present)}values.",
            {"missing": one.missing},
        )
        yield finding("empty", "high" if is_target else "medium", [name], message, advice, evidence)
        return
    if (share := one.missing / one.rows) >= 0.05 and not is_target:
        yield finding(
            "missing",
            "medium" if share >= 0.3 else "low",
            [name],
            f"{name!r} is missing in {one.missing:,} of the rows ({percent(share)}).",
            "Fill it in and keep a flag, as Impute(indicator=True) does, or drop it.",
            {"missing": one.missing, "share": share},
        )
    if one.variety is None or is_list(one.column.type):
        return
    sentinel = _number_sentinel(one) or _word_sentinel(one)
    yield from filter(None, [sentinel, _sameness(one, is_target, sentinel), _unused(one)])
    if not is_target and (identifier := _identifier(one)):
        yield identifier
    elif one.is_quantity and one.column.kind == "numeric":
        yield from filter(None, [_suspect_zero(one) or _outliers(one, sentinel)])
    if one.measures and (infinite := int(one.measures.infinite)):
        yield finding(
            "infinite",
            "medium",
            [name],
            f"{name!r} has {plural(infinite, 'infinite value')}, which most models refuse.",
            "Read them as missing, or mend the division that made them.",
            {"count": infinite, "share": infinite / one.rows},
        )


def _sameness(one: Surveyed, is_target: bool, sentinel: Finding | None) -> Finding | None:
    common = one.commonest
    if one.rows < 2 or not len(common.values):
        return None
    share = int(common.at_least[0]) / one.rows
    if share < 0.95:
        return None
    (value,) = plain(common.values[:1])
    if share == 1:
        message = f"{one.name!r} is {quoted(value)} in every row."
        advice = "Choose another target." if is_target else "Drop it."
        evidence = {"value": value, "count": one.rows}
        return finding(
            "constant", "high" if is_target else "medium", [one.name], message, advice, evidence
        )
    if is_target or sentinel:
        return None
    return finding(
        "dominated",
        "low",
        [one.name],
        f"{one.name!r} is {quoted(value)} in {percent(share)} of the rows.",
        "Keep it only if the rare values matter.",
        {"value": value, "count": int(common.at_least[0]), "share": share},
    )


def _unused(one: Surveyed) -> Finding | None:
    if not one.column.levels or one.variety is None or one.variety.values is None:
        return None
    used = set(map(spelt, one.variety.values.to_pylist()))
    whole = {text.removesuffix(".0") for text in used} if not is_text(one.column.type) else used
    unused = [level for level in one.column.levels if not {spelt(level)} & (used | whole)]
    if not unused:
        return None
    return finding(
        "unused_values",
        "low",
        [one.name],
        f"{one.name!r} declares {plural(len(unused), 'value')} that no row has: {quoted(*unused)}.",
        "Check that no rows were lost. A model learns nothing about those values.",
        {"values": unused[:_MOST_EVIDENCE], "count": len(unused)},
    )


def _identifier(one: Surveyed) -> Finding | None:
    stored, variety = value_type(one.column.type), one.variety
    if one.present < _FEWEST_IDENTIFIED or one.distinct <= 0.96 * one.present or one.column.doubt:
        return None
    if one.sketch and one.is_quantity:
        # Amounts seldom repeat either, so numbers must also be consecutive, or named as keys are.
        values = one.sketch.finite_values
        dense = float(values[-1]) - float(values[0]) < 2 * one.present
        keylike = dense or _KEY_NAME.search(one.name) or (one.measures and one.measures.is_huge)
        fractions = values.dtype.kind == "f" and (
            np.modf(values)[0].any() or max(-values[0], values[-1]) >= arrays.EXACT_IN_FLOAT
        )
        if one.column.kind != "numeric" or fractions or not keylike:
            return None
    elif not (one.column.kind == "nominal" or is_bytes(stored)):
        return None
    prose = variety and variety.lengths and variety.lengths[2] > 50 * one.present
    return finding(
        "identifier",
        "medium",
        [one.name],
        f"{one.name!r} looks like {'free text' if prose else 'an identifier'}: it has "
        f"{'about ' * (not one.is_exact)}{one.distinct:,} distinct values in {one.present:,}.",
        "Carry it along with keep=, and do not learn from it.",
        {"distinct": one.distinct, "values": one.present},
    )


def _sentinel(one: Surveyed, values: list[object], count: int, why: str, sampled: bool) -> Finding:
    share = count / one.rows
    return finding(
        "sentinel",
        "high" if one.is_quantity else "medium" if share >= 0.01 else "low",
        [one.name],
        f"{one.name!r} has {quoted(*values)} in {'about ' * sampled}{count:,} of the rows "
        f"({percent(share)}), which looks like a code for missing{why}.",
        "If it is, list it in missing= when reading.",
        {"values": values, "count": count, "share": share},
        sampled,
    )


def _finite_part(sketch: Sketch) -> tuple[Numbers, Numbers]:
    """The values that the sketch holds, and the least count of each."""
    finite = np.isfinite(sketch.values)
    return sketch.values[finite], (sketch.upto - sketch.below)[finite]


def _leading_codes(values: Numbers, counts: Numbers) -> int:
    """How many of the first three values in a row look like codes. Vast ones must repeat."""
    for place, value in enumerate(values[:3].tolist()):
        spelt_so = _NUMBER_CODE.fullmatch(str(value).removesuffix(".0"))
        if not (spelt_so or (abs(value) >= 1e30 and counts[place] > 1)):
            return place
    return 3


def _number_sentinel(one: Surveyed) -> Finding | None:
    """Repeated extremes that are spelt like codes, and lie apart from the other values."""
    if one.sketch is None or not one.is_quantity or one.column.kind != "numeric":
        return None
    values, counts = _finite_part(one.sketch)
    ends = [_leading_codes(values[::step], counts[::step]) for step in (1, -1)]
    if not any(ends) or len(values) < 3:
        return None
    chosen: list[int] = []
    for sign, side, most, other in ((1, 0, *ends), (-1, 1, *ends[::-1])):
        places = np.arange(len(values))[::sign]
        for n in range(min(most, len(values) - 2), 0, -1):
            rest = places[n : max(len(values) - other, n + 2)]
            near, last = float(values[rest[0]]), float(values[rest[-1]])
            code, count = float(values[places[n - 1]]), int(counts[places[:n]].sum())
            gap, extent = abs(near / 2 - code / 2), abs(last / 2 - near / 2)
            far = gap > extent / 2 and gap > 2 and (count > 2 or gap > 10 * extent)
            # The only negative value of a count or an amount, and commoner than its neighbours.
            lone = not side and code < 0 <= near and len(rest) >= 5 and count > 2
            lone = lone and (code < -1 or count > 2 * counts[places[n + 1]] or near > 1)
            if (far and (len(rest) >= 5 or gap > 10 * extent)) or lone:
                chosen += places[:n].tolist()
                break
    if not chosen or len(others := np.delete(values, chosen)) == 0:
        return None
    low, high = plain(arrays.wrap(others[[0, -1]]))
    why = f": the other values run from {shown(low)} to {shown(high)}"
    found = plain(arrays.wrap(values[chosen]))
    return _sentinel(one, found, int(counts[chosen].sum()), why, False)


def _word_sentinel(one: Surveyed) -> Finding | None:
    if not is_text(one.column.type) or one.column.kind == "text" or one.variety is None:
        return None
    values, counts = one.variety.values, one.variety.counts
    if values is None:
        values, counts = one.commonest.values, (one.commonest.at_least + one.commonest.at_most) // 2
    codes = arrays.flags(pc.match_substring_regex(values, _WORD_CODE))
    if not codes.any():
        return None
    found = dict(zip(values.filter(arrays.wrap(codes)).to_pylist(), counts[codes], strict=True))
    lengths = one.variety.lengths
    if lengths and lengths[1] <= 2 and one.distinct > 3:  # Among short codes, NA is Namibia.
        found = {word: count for word, count in found.items() if not word.isalpha()}
    if one.distinct > 100:
        found = {word: count for word, count in found.items() if count > 1}
    if "+" in values[:10].to_pylist():
        found.pop("-", None)
    if not found:
        return None
    return _sentinel(one, [*sorted(found)], int(sum(found.values())), "", not one.is_exact)


def _suspect_zero(one: Surveyed) -> Finding | None:
    assert one.sketch is not None and one.quantiles is not None
    values, counts = _finite_part(one.sketch)
    if values[0] != 0 or len(values) < 10 or counts[0] < 3:
        return None
    least, lower, upper = float(values[1]), float(one.quantiles[2]), float(one.quantiles[4])
    if lower < 2 * (upper - lower) or least < 0.15 * upper or least < 3 * (values[2] - least):
        return None
    return finding(
        "suspect_zero",
        "medium",
        [one.name],
        f"{one.name!r} is 0 in {counts[0]:,} of the rows, and otherwise at least {shown(least)}.",
        "If 0 means that nothing was measured, list it in missing= when reading.",
        {"count": int(counts[0]), "share": int(counts[0]) / one.rows, "next_value": least},
    )


def _outliers(one: Surveyed, sentinel: Finding | None) -> Finding | None:
    """Sentinels would bend the quartiles, so such a column waits until they are gone."""
    assert one.sketch is not None and one.quantiles is not None and one.measures is not None
    lower, upper = float(one.quantiles[2]), float(one.quantiles[4])
    low, high = lower - 3 * (upper - lower), upper + 3 * (upper - lower)
    if sentinel or lower == upper or one.present < 10 or not np.isfinite([low, high]).all():
        return None
    fewest, most = (n - int(one.measures.infinite) for n in one.sketch.count_outside(low, high))
    least, greatest = float(one.measures.min), float(one.measures.max)
    beyond = max(lower - least, greatest - upper) / (upper - lower)
    # A large table has a few values just past the bounds even if it is normal.
    if fewest <= 0 or (fewest < 1e-4 * one.present and beyond < 10):
        return None
    count = (fewest + most) // 2
    farthest = greatest if greatest - upper > lower - least else least
    return finding(
        "outliers",
        "medium" if beyond > 100 else "low",
        [one.name],
        f"{one.name!r} has {'about ' * (fewest < most)}{plural(count, 'value')} "
        f"({percent(count / one.present)}) outside {number(low, high - low)} to "
        f"{number(high, high - low)}, as far as {number(farthest, abs(farthest - upper))}.",
        "If they are errors, clip them with Outliers. If the tail is real, take logarithms or "
        "use Scale('quantile').",
        {"at_least": fewest, "at_most": most, "share": count / one.rows, "low": low, "high": high},
    )


def may_have_variants(one: Surveyed) -> bool:
    """A quick look, since the full search takes milliseconds a column."""
    variety, column = one.variety, one.column
    if column.kind != "nominal" or not is_text(column.type) or variety is None:
        return False
    if variety.values is None or not 1 < one.distinct <= MOST_SPELT_VALUES:
        return False
    texts: list[str] = variety.values.to_pylist()
    if len({"".join(text.casefold().split()) for text in texts}) < len(texts):
        return True
    rare = np.flatnonzero(variety.counts * 20 <= variety.counts.max())
    return any(_WORD.search(texts[place]) for place in rare)


def spelling(one: Surveyed) -> Finding | None:
    assert one.variety is not None
    values, counts = one.variety.commonest(one.distinct)
    values = values.cast(pa.string())
    proper = proper_spellings(values, counts, 0.05, np.zeros(len(values), bool))
    variants = np.flatnonzero(proper != np.arange(len(values)))
    if not len(variants):
        return None
    listed = variants[:_MOST_EVIDENCE]
    wrong, right = (values.take(arrays.wrap(own)).to_pylist() for own in (listed, proper[listed]))
    examples = ", ".join(
        f"{quoted(a)} for {quoted(b)}" for a, b in zip(wrong, right[:3], strict=False)
    )
    count = int(counts[variants].sum())
    return finding(
        "spelling",
        "medium",
        [one.name],
        f"{one.name!r} seems to have {plural(len(variants), 'variant spelling')} in "
        f"{plural(count, 'row')}: {examples}{' and more' * (len(variants) > 3)}.",
        "FixSpelling merges them. List those that are right as they are in its protect=.",
        {"variants": wrong, "spellings": right, "count": count, "share": count / one.rows},
    )
