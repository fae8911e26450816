"""Count, extremes and the first four central moments, for runs of values.

A state is one row of floats. Its mean is `PIVOT + OFFSET`, where the pivot lies among the values:
kept apart, they hold the digits that one float would lose at a large offset. The central sums are
in a unit near the values' range, so that fourth powers neither overflow nor vanish.
"""

import math

import numpy as np

from scaleprep.kernels import Bytes, Floats, Ints, helper, kernel, summing_helper
from scaleprep.kernels.words import INFINITY, MAGNITUDE, fill_nulls

COUNT, MISSING, INFINITE, LOW, HIGH, PIVOT, OFFSET, UNIT, M2, M3, M4 = range(11)
FIELDS = 11
_CHUNK = 2048


@helper
def _unit(low: float, high: float) -> float:
    """A power of two near the range, so that dividing by it is exact."""
    return math.ldexp(1.0, max(math.frexp(high / 2 - low / 2)[1] - 1, -1000))


@helper
def _absorb(into: Floats, other: Floats) -> None:
    """Merge two states, by Pébay's formulas."""
    missing, infinite = into[MISSING] + other[MISSING], into[INFINITE] + other[INFINITE]
    a, b = into[COUNT], other[COUNT]
    if a == 0:
        for field in range(FIELDS):
            into[field] = other[field]
    elif b > 0:
        n = a + b
        low, high = min(into[LOW], other[LOW]), max(into[HIGH], other[HIGH])
        unit = _unit(low, high)
        # A constant run has no spread, and its unit means nothing.
        ua = into[UNIT] / unit if into[M2] else 0.0
        ub = other[UNIT] / unit if other[M2] else 0.0
        a2, a3, a4 = into[M2] * ua**2, into[M3] * ua**3, into[M4] * ua**4
        b2, b3, b4 = other[M2] * ub**2, other[M3] * ub**3, other[M4] * ub**4
        half_gap = (other[PIVOT] / 2 - into[PIVOT] / 2) + (other[OFFSET] - into[OFFSET]) / 2
        gap = half_gap / unit * 2
        step = gap / n
        into[M2] = a2 + b2 + gap * step * a * b
        into[M3] = a3 + b3 + gap * step**2 * a * b * (a - b) + 3 * step * (a * b2 - b * a2)
        into[M4] = (
            a4
            + b4
            + gap * step**3 * a * b * (a * a - a * b + b * b)
            + 6 * step**2 * (a * a * b2 + b * b * a2)
            + 4 * step * (a * b3 - b * a3)
        )
        if b > a:  # Moving the heavier side's mean rounds least.
            into[PIVOT], into[OFFSET] = other[PIVOT], other[OFFSET] - step * a * unit
        else:
            into[OFFSET] += step * b * unit
        into[COUNT], into[LOW], into[HIGH], into[UNIT] = n, low, high, unit
    into[MISSING], into[INFINITE] = missing, infinite


@helper
def _float_of(key: int) -> float:
    return np.int64(key ^ ((key >> 63) & MAGNITUDE)).view(np.float64) + 0.0


@summing_helper
def _power_sums(values: Floats, pivot: float, scale: float) -> tuple[float, float, float, float]:
    s1 = s2 = s3 = s4 = 0.0
    for i in range(len(values)):
        d = (values[i] - pivot if abs(values[i]) < np.inf else 0.0) * scale
        square = d * d
        s1 += d
        s2 += square
        s3 += square * d
        s4 += square * square
    return s1, s2, s3, s4


@summing_helper
def _first_look(values: Floats) -> tuple[int, int, float]:
    count, missing, total = 0, 0, 0.0
    for i in range(len(values)):
        value = values[i]
        finite = abs(value) < np.inf
        count += finite
        missing += value != value
        total += value if finite else 0.0
    return count, missing, total


@helper
def _extreme_keys(all_bits: Ints) -> tuple[int, int]:
    """Extremes are taken on integers that sort as the floats do, because those vectorise."""
    least, greatest = INFINITY, ~INFINITY
    for i in range(len(all_bits)):
        bits = all_bits[i]
        key = bits ^ ((bits >> 63) & MAGNITUDE)
        finite = (bits & MAGNITUDE) < INFINITY
        least = min(least, key if finite else INFINITY)
        greatest = max(greatest, key if finite else ~INFINITY)
    return least, greatest


@helper
def _measure(values: Floats, bits: Ints, state: Floats) -> None:
    """The state of values that fit the first-level cache, and so are cheap to read twice."""
    count, missing, total = _first_look(values)
    for field in range(FIELDS):
        state[field] = 0.0
    state[COUNT], state[MISSING], state[INFINITE] = count, missing, len(values) - count - missing
    if count:
        least, greatest = _extreme_keys(bits)
        low, high = _float_of(least), _float_of(greatest)
        pivot = min(max(total / count, low), high) if abs(total) < np.inf else low / 2 + high / 2
        unit = _unit(low, high)
        s1, s2, s3, s4 = _power_sums(values, pivot, 1 / unit)
        mean = s1 / count
        state[LOW], state[HIGH], state[UNIT] = low, high, unit
        state[PIVOT], state[OFFSET] = pivot, mean * unit
        state[M2] = s2 - s1 * mean
        state[M3] = s3 - 3 * mean * s2 + 2 * s1 * mean**2
        state[M4] = s4 - 4 * mean * s3 + 6 * mean**2 * s2 - 3 * s1 * mean**3


@kernel("f8[] u1[] i8[]")
def measure_runs(values: Floats, validity: Bytes, bounds: Ints) -> Floats:
    """The state of the values between each two bounds."""
    states = np.zeros((len(bounds) - 1, FIELDS))
    state, copy = np.empty(FIELDS), np.empty(_CHUNK)
    copy_bits = copy.view(np.int64)
    for run in range(len(states)):
        for start in range(bounds[run], bounds[run + 1], _CHUNK):
            source = values[start : min(start + _CHUNK, bounds[run + 1])]
            chunk = copy[: len(source)]
            for i in range(len(source)):
                chunk[i] = source[i]
            fill_nulls(validity, start, np.nan, chunk)
            _measure(chunk, copy_bits[: len(source)], state)
            _absorb(states[run], state)
    return states


@kernel("f8[,] i8[]")
def merge_runs(states: Floats, bounds: Ints) -> Floats:
    """Merge the states between each two bounds into one."""
    out = np.zeros((len(bounds) - 1, FIELDS))
    for run in range(len(out)):
        for row in range(bounds[run], bounds[run + 1]):
            _absorb(out[run], states[row])
    return out
