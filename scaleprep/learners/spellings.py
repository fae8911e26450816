"""Which values are other spellings of commoner ones."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays
from scaleprep.kernels import Ints

_LONGEST = 64
_WORD = re.compile(r"\w+")


def proper_spellings(values: pa.Array, counts: Ints, ratio: float, fixed: arrays.Numbers) -> Ints:
    """For values with the commonest first, the place of each one's proper spelling.

    The `fixed` ones are their own.
    """
    own = np.arange(len(values))
    lower = pc.utf8_lower(pc.utf8_normalize(values, "NFC"))
    spaced = pc.utf8_trim_whitespace(pc.replace_substring_regex(lower, r"[\s\pZ]+", " "))
    # Between digits a space tells values apart, as "1 23" from "12 3".
    squeezed = pc.replace_substring_regex(spaced, r" (\D)", r"\1")
    commonest = _first_alike(pc.replace_substring_regex(squeezed, r"(\D) ", r"\1"))
    # In a short value case may be the meaning, as in "mW" or "Aa", so that needs to be rare.
    wordy = arrays.flags(pc.match_substring_regex(squeezed, r"^\D*\pL{4}\D*$"))
    merged = (wordy | (counts <= ratio * counts[commonest])) & ~fixed
    padded = _first_alike(pc.utf8_trim_whitespace(values))
    proper = np.where(merged, commonest, np.where(fixed, own, padded))
    proper = proper[proper]
    totals = np.bincount(proper, counts, len(values))
    may_slip = arrays.flags(pc.match_substring_regex(spaced, r"\pL{4}")) & (proper == own)
    places = np.flatnonzero(may_slip & (arrays.view(pc.utf8_length(spaced)) <= _LONGEST))
    places = places[np.argsort(-totals[places], kind="stable")]
    # Two values are one slip apart only if they are equal with at most a letter left out of each.
    common: dict[str, list[tuple[int, str]]] = {}
    for place, text in zip(places, spaced.take(arrays.wrap(places)).to_pylist(), strict=True):
        may_attract = ratio * totals[place] >= 1
        if not (common or may_attract):
            break
        keys = set(_shortened(text))
        near = {
            other
            for key in keys & common.keys()
            for other, spelling in common[key]
            if totals[place] <= ratio * totals[other] and _is_slip(text, spelling)
        }
        if len(near) == 1 and not fixed[place]:
            proper[place] = near.pop()
        elif may_attract:
            for key in keys:
                common.setdefault(key, []).append((int(place), text))
    return np.asarray(proper[proper], np.int64)


def _first_alike(keys: pa.Array) -> Ints:
    codes = arrays.view(keys.dictionary_encode().indices)
    return np.unique(codes, return_index=True)[1][codes]


def _shortened(text: str) -> Iterator[str]:
    yield text
    yield from (text[:at] + text[at + 1 :] for at in range(1, len(text)))


def _is_slip(text: str, proper: str) -> bool:
    """Whether one word has a letter too many, too few or wrong, or two of them swapped."""
    if _WORD.sub("_", text) != _WORD.sub("_", proper):
        return False
    pairs = zip(_WORD.findall(text), _WORD.findall(proper), strict=True)
    differing = [(left, right) for left, right in pairs if left != right]
    if len(differing) != 1:
        return False
    short, long = sorted(differing[0], key=len)
    if not (short + long).isalpha() or short[0] != long[0]:
        return False
    at = next((i for i, letter in enumerate(short) if letter != long[i]), len(short))
    if len(short) < len(long):
        return len(long) >= 5 and short[at:] == long[at + 1 :]
    if short[at + 1 :] == long[at + 1 :]:
        return len(long) >= 5
    swapped = short[at : at + 2] == long[at : at + 2][::-1]
    return len(long) >= 4 and swapped and short[at + 2 :] == long[at + 2 :]
