"""Saying what each cell of text is, and reading the numbers among them, correctly rounded."""

import numpy as np
from numpy.typing import NDArray

from scaleprep.kernels import Bytes, Ints, as_int, helper, kernel
from scaleprep.kernels.words import eight_bytes, high_product, leading_zeros, trailing_zeros

Flags = NDArray[np.uint16]
Words = NDArray[np.uint64]
Places = NDArray[np.int32]

# What a cell is. A cell with none of these is other text.
BLANK, WORD, TRUTH, INTEGER, FLOAT, LITERAL = (1 << bit for bit in range(6))
# What its spelling shows: the decimal mark for sure, or a mark with three digits after it.
POINT, COMMA, POINT_AND_THREE, COMMA_AND_THREE = (1 << bit for bit in range(6, 10))
FRACTION = 1 << 10
"""Not a plain integer, whatever the decimal mark."""
CODE = 1 << 11
"""Has a leading zero."""
MAYBE_CODE = 1 << 12
"""Could be a phone number or an address, or is too long for 64 bits."""
INEXACT = 1 << 13
"""An integer that a float would change."""
HARD = 1 << 14
"""A float that was not computed, since it needs more than 128 bits to round."""

MISSING_WORDS = ("na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "nat", "null", "(null)", "\\n")
WEAK_MISSING_WORDS = ("none", "nil", "missing", "-", "--", ".")
_QUOTED = 0xFF
_LOWER = np.uint64(0x2020202020202020)
_ZEROS = np.uint64(0x3030303030303030)
_TILE = 32
_LEAST_POWER, _GREATEST_POWER = -326, 308


def _packed(word: str) -> np.uint64:
    return np.uint64(int.from_bytes(word.encode(), "little")) | _LOWER


def _leading_bits(power: int) -> tuple[int, int]:
    """The first 128 bits of a power of ten, rounded down, as two words."""
    bits = 10**power << 128 if power >= 0 else (1 << 1400) // 10**-power
    leading: int = bits >> (bits.bit_length() - 128)
    return divmod(leading, 1 << 64)


_WORDS = np.array([_packed(word) for word in MISSING_WORDS + WEAK_MISSING_WORDS])
_TRUE, _FALSE, _INF, _INFINITY = map(_packed, ["true", "false", "inf", "infinity"])
_POWERS = np.array([_leading_bits(p) for p in range(_LEAST_POWER, _GREATEST_POWER + 1)], np.uint64)
_TENS = 10 ** np.arange(20, dtype=np.uint64)
# For each count of final bytes, the masks that keep them in a cell's last three words.
_TAILS = np.frombuffer(b"".join((b"\xff" * n).rjust(24, b"\0") for n in range(20)), np.uint64)


@helper
def _at(data: Bytes, position: int) -> int:
    return as_int(data[np.uint64(position)])


@helper
def _is_digit(byte: int) -> bool:
    return (byte >= 48) & (byte <= 57)


@helper
def _not_digits(word: np.uint64) -> np.uint64:
    """The top bit of each byte that is not a digit, in a word from which "0" has been taken."""
    return (word | (word + np.uint64(0x7676767676767676))) & np.uint64(0x8080808080808080)


@helper
def _value_of(word: np.uint64) -> np.uint64:
    """Eight digits as a number: pairs, then fours, then all, each by one multiplication."""
    word = (word * np.uint64(10 << 8 | 1)) >> np.uint64(8) & np.uint64(0x00FF00FF00FF00FF)
    word = (word * np.uint64(100 << 16 | 1)) >> np.uint64(16) & np.uint64(0x0000FFFF0000FFFF)
    return (word * np.uint64(10_000 << 32 | 1)) >> np.uint64(32)


@helper
def _some_digits(data: Bytes, position: int, end: int) -> tuple[int, np.uint64]:
    """How many digits come next, up to eight, and their value."""
    word = eight_bytes(data, position) ^ _ZEROS
    count = min(trailing_zeros(_not_digits(word)) >> 3, end - position)
    half_shift = np.uint64(32 - 4 * count)
    return count, _value_of(word << half_shift << half_shift)


@helper
def _digits(data: Bytes, position: int, end: int, value: np.uint64) -> tuple[int, np.uint64]:
    """Append a run of digits to a value, which wraps if there are too many."""
    count = 8
    while count == 8:
        count, more = _some_digits(data, position, end)
        position, value = position + count, value * _TENS[np.uint64(count)] + more
    return position, value


@helper
def _float_bits(digits: np.uint64, power: int) -> int:
    """The bits of the float nearest digits × 10**power, or -1 if that is too close to call.

    Multiplying by the leading bits of the power settles all but near ties (Eisel and Lemire).
    """
    if digits == 0:
        return 0
    if not _LEAST_POWER <= power <= _GREATEST_POWER:
        return -1
    shift = leading_zeros(digits)
    digits <<= np.uint64(shift)
    row = np.uint64(power - _LEAST_POWER)
    upper, lower = _POWERS[row, 0], _POWERS[row, 1]
    low = digits * upper + high_product(digits, lower)
    high = high_product(digits, upper) + np.uint64(low < digits * upper)
    spare = np.uint64(10) + (high >> np.uint64(63))
    half = np.uint64(1) << (spare - np.uint64(1))
    rest = high & (half + half - np.uint64(1))
    if (rest == half and low == 0) or (rest == half - np.uint64(1) and ~low <= np.uint64(1)):
        return -1
    # 217706 / 2**16 is log2(10), closely enough for every power in the table.
    exponent = ((217706 * power) >> 16) - shift + as_int(spare) + 1076
    if not 0 < exponent < 2046:
        return -1
    return ((exponent - 1) << 52) + as_int(high >> spare) + as_int(rest >= half)


@helper
def _group_mark(data: Bytes, position: int) -> tuple[int, int]:
    """A mark that may part thousands, and its length. Both no-break spaces count as 160."""
    word, byte = eight_bytes(data, position), _at(data, position)
    if word & np.uint64(0xFFFF) == np.uint64(0xA0C2):
        return 160, 2
    if word & np.uint64(0xFFFFFF) == np.uint64(0xAF80E2):
        return 160, 3
    return byte, as_int(byte in (32, 39, 44, 46))


@helper
def _thousands(
    data: Bytes, position: int, end: int, value: np.uint64
) -> tuple[int, np.uint64, int, int]:
    """Read groups of digits. Returns the position, the value, their digit count and their mark."""
    mark, length = _group_mark(data, position)
    whole, count = (position, value, 0, mark), 0
    while length and position + length < end:
        after, value = _digits(data, position + length, end, value)
        group = after - position - length
        if group != 3 and (group != 2 or mark != 44):  # Lakhs and crores come in twos.
            break
        position, count = after, count + group
        if group == 3:
            whole = (position, value, count, mark)
        following, length = _group_mark(data, position)
        length *= following == mark
    return whole


@helper
def _leading_digits(data: Bytes, start: int, end: int) -> tuple[np.uint64, int, int]:
    """The first 19 significant digits, how many more follow, and how many end in a nonzero."""
    value, count, significant = np.uint64(0), 0, 0
    for position in range(start, end):
        byte = _at(data, position)
        if _is_digit(byte) and (count or byte != 48):
            value = value * np.uint64(10) + np.uint64(byte - 48) if count < 19 else value
            count += 1
            significant = count if byte != 48 else significant
    return value, max(count - 19, 0), significant


@helper
def _number(data: Bytes, position: int, end: int, decimal: int) -> tuple[int, int]:
    """The flags and bits of a number, or no flags. `decimal` decides cases like 1,234."""
    byte = _at(data, position)
    negative, plus = byte == 45, byte == 43
    position += negative | plus
    if byte == 0xE2 and eight_bytes(data, position) & np.uint64(0xFFFFFF) == np.uint64(0x9288E2):
        negative, position = True, position + 3
    start = position
    position, value = _digits(data, start, end, np.uint64(0))
    count, flags, power, grouping = position - start, 0, 0, 0
    if _at(data, start) == 48:
        flags = CODE if count > 1 else 0
    elif 1 <= count <= 3 and end - position >= 4:
        byte = _at(data, position)
        # A fourth digit after the mark, the usual case, rules out thousands.
        fourth = _is_digit(_at(data, position + 3)) and _is_digit(_at(data, position + 4))
        if end - position == 4 or byte > 127 or not fourth:
            after, grouped, more, mark = _thousands(data, position, end, value)
            lone = (
                more == 3
                and mark in (44, 46)
                and not (after < end and _at(data, after) == 90 - mark)
            )
            if lone and after == end:
                flags = COMMA_AND_THREE if mark == 44 else POINT_AND_THREE
            if more and not (lone and (after < end or mark == decimal)):
                position, value, count, grouping = after, grouped, count + more, mark
                if not lone and mark in (44, 46):
                    flags = POINT if mark == 44 else COMMA
                if mark == 32 or (mark == 46 and more == 9):
                    flags |= MAYBE_CODE
    whole = True
    if position < end and _at(data, position) in (44, 46) and _at(data, position) != grouping:
        if not flags & (COMMA_AND_THREE | POINT_AND_THREE):
            flags |= FRACTION | (POINT if _at(data, position) == 46 else COMMA)
        after, value = _digits(data, position + 1, end, value)
        position, power, whole = after, position + 1 - after, False
        count -= power
    if not count:
        return 0, 0
    last = position
    if position < end:
        if _at(data, position) | 32 != 101:
            return 0, 0
        sign = _at(data, position + 1)
        first = position + 1 + (sign in (43, 45))
        position, exponent = _digits(data, first, end, np.uint64(0))
        if position != end or not 1 <= end - first <= 3:
            return 0, 0
        power += -as_int(exponent) if sign == 45 else as_int(exponent)
        flags, whole = flags | FRACTION, False
    flags |= MAYBE_CODE if whole and plus and count >= 10 else 0
    if whole and count <= 19 and value <= np.uint64((1 << 63) - 1) + np.uint64(negative):
        if value > np.uint64(1 << 53) and np.uint64(np.float64(value)) != value:
            flags |= INEXACT
        return flags | INTEGER, -as_int(value) if negative else as_int(value)
    dropped = 0
    if count > 19 or whole:
        value, dropped, significant = _leading_digits(data, start, last)
        if whole:
            flags |= MAYBE_CODE | (INEXACT if significant > 17 else 0)
    bits = _float_bits(value, power + dropped)
    if bits < 0 or (dropped and bits != _float_bits(value + np.uint64(1), power + dropped)):
        return flags | FLOAT | HARD, 0
    return flags | FLOAT, bits | (as_int(negative) << 63)


@helper
def _plain_number(data: Bytes, start: int, end: int, decimal: int) -> tuple[int, int]:
    """Like `_number`, but only for the likes of -12.5, which need no loop and few branches."""
    negative = _at(data, start) == 45
    start += negative
    count, value = _some_digits(data, start, end)
    places, zero = end - start - count - 1, _at(data, start) == 48
    if (count < 1) | (zero & (count > 1)):
        return 0, 0
    if places < 0:
        return INTEGER, -as_int(value) if negative else as_int(value)
    if (_at(data, start + count) != decimal) | (count - zero + places > 19) | (end < 24):
        return 0, 0
    tail = np.uint64(3 * places)
    high = (eight_bytes(data, end - 24) ^ _ZEROS) & _TAILS[tail]
    middle = (eight_bytes(data, end - 16) ^ _ZEROS) & _TAILS[tail + np.uint64(1)]
    low = (eight_bytes(data, end - 8) ^ _ZEROS) & _TAILS[tail + np.uint64(2)]
    fraction = _value_of(low)
    if places > 8:
        fraction += _value_of(middle) * np.uint64(10**8) + _value_of(high) * np.uint64(10**16)
    bits = _float_bits(value * _TENS[np.uint64(places)] + fraction, -places)
    if (bits < 0) | (_not_digits(high) | _not_digits(middle) | _not_digits(low) != 0):
        return 0, 0
    mark = POINT if decimal == 46 else COMMA
    ambiguous = (places == 3) & (count <= 3) & (not zero)
    return FLOAT | (mark << 2 if ambiguous else mark | FRACTION), bits | (as_int(negative) << 63)


@helper
def _short(data: Bytes, start: int, end: int) -> np.uint64:
    """Up to eight bytes as one word."""
    return eight_bytes(data, start) & (~np.uint64(0) >> np.uint64(64 - 8 * (end - start)))


@helper
def _cell(data: Bytes, start: int, end: int, decimal: int) -> tuple[int, int]:
    quoted = (start < end) & (_at(data, start) == _QUOTED)
    start += quoted
    while start < end and _at(data, start) == 32:
        start += 1
    while start < end and _at(data, end - 1) == 32:
        end -= 1
    if start == end:
        return BLANK | (LITERAL if quoted else 0), 0
    flags, bits = _number(data, start, end, decimal)
    if flags or end - start > 9:
        return flags, bits
    signed = _at(data, start) in (43, 45) and end - start > 1
    if end - start - signed <= 8 and _short(data, start + signed, end) | _LOWER in (
        _INF,
        _INFINITY,
    ):
        infinity = -np.inf if _at(data, start) == 45 else np.inf
        return FLOAT | FRACTION, as_int(np.float64(infinity).view(np.int64))
    if end - start == 9:
        return 0, 0
    word = _short(data, start, end)
    if word == np.uint64(63):
        return LITERAL if quoted else BLANK, 0
    if word | _LOWER in (_TRUE, _FALSE):
        return TRUTH, as_int(word | _LOWER == _TRUE)
    for known in range(len(_WORDS)):
        if word | _LOWER == _WORDS[known]:
            return LITERAL if quoted else WORD, as_int(word)
    return 0, 0


@kernel("u1[] i4[,] i4[,] i8[] u1[] b1 u2[,]! i8[,]!")
def read_cells(
    data: Bytes,
    starts: Places,
    ends: Places,
    columns: Ints,
    decimals: Bytes,
    numbers_only: bool,
    flags: Flags,
    bits: Ints,
) -> NDArray[np.bool_]:
    """Write each cell's flags and bits, a row of them for each of the columns.

    The bits are an integer, a float, a truth value or a word's bytes. With `numbers_only`, a
    column is given up at its first cell that is neither a number nor missing. Returns which were.
    """
    given_up, others = np.zeros(len(columns), np.bool_), np.empty(_TILE, np.uint64)
    # A tile of rows stays in cache while its columns are read one by one, which predicts well.
    for tile in range(0, len(starts), _TILE):
        for index in range(len(columns)):
            if given_up[index]:
                continue
            column, decimal = np.uint64(columns[index]), as_int(decimals[index])
            own_flags, own_bits = flags[index], bits[index]
            first, last, left = np.uint64(tile), np.uint64(min(tile + _TILE, len(starts))), 0
            for row in range(first, last):
                start, end = as_int(starts[row, column]), as_int(ends[row, column])
                own_flags[row], own_bits[row] = _plain_number(data, start, end, decimal)
                others[left] = row
                left += own_flags[row] == 0
            for other in range(left):
                row = others[other]
                start, end = as_int(starts[row, column]), as_int(ends[row, column])
                own_flags[row], own_bits[row] = _cell(data, start, end, decimal)
                if numbers_only and not own_flags[row] & (INTEGER | FLOAT | BLANK | WORD):
                    given_up[index] = True
                    break
    return given_up
