"""Reading dates, with or without a time of day, in each order that fits."""

import numpy as np
from numpy.typing import NDArray

from scaleprep.kernels import Bytes, Ints, as_int, helper, kernel

Places = NDArray[np.int32]
ORDERS = ("dmy", "mdy", "ymd")
# The first three flags say which orders fit. A cell with none is not a date.
ANY_ORDER = 7
DIFFERS, CLOCK, ZONE, NO_ZONE, NANOSECONDS = (1 << bit for bit in range(3, 8))
_NAMES = "january february march april may june july august september october november december"
_MONTHS = np.array([list(name.ljust(10).encode()) for name in _NAMES.split()], np.uint8)
_NONE = -(1 << 40)


@helper
def _at(data: Bytes, position: int, end: int) -> int:
    return as_int(data[position]) if position < end else 0


@helper
def _integer(data: Bytes, position: int, end: int, most: int) -> tuple[int, int, int]:
    """The position after up to `most` digits, their value, and how many there were."""
    value = count = 0
    while count < most and 48 <= _at(data, position + count, end) <= 57:
        value = value * 10 + _at(data, position + count, end) - 48
        count += 1
    return position + count, value, count


@helper
def _letters(data: Bytes, position: int, end: int) -> int:
    count = 0
    while 97 <= _at(data, position + count, end) | 32 <= 122:
        count += 1
    return count


@helper
def _field(data: Bytes, position: int, end: int) -> tuple[int, int, int]:
    """Like `_integer`, but an English month's name gives its number and a count of -1."""
    letters = _letters(data, position, end)
    if not letters:
        return _integer(data, position, end, 4)
    for month in range(12 if 3 <= letters <= 9 else 0):
        same = 0
        while same < letters and data[position + same] | 32 == _MONTHS[month, same]:
            same += 1
        if same == letters:
            return position + letters, month + 1, -1
    return position, 0, 0


@helper
def _gap(data: Bytes, position: int, end: int) -> tuple[int, int]:
    """Skip what parts two fields, such as "/" or ", ". Returns the position and its first byte."""
    byte = _at(data, position, end)
    if byte not in (32, 44, 45, 46, 47):
        return position, 0
    return position + 1 + (byte in (44, 46) and _at(data, position + 1, end) == 32), byte


@helper
def _days(year: int, year_digits: int, month: int, day: int) -> int:
    """Days since 1970, or `_NONE` if there is no such date. Two-digit years run from 1969."""
    if year_digits == 2:
        year += 1900 if year >= 69 else 2000
    leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    longest = 28 + leap if month == 2 else 30 + ((month + month // 8) & 1)
    if year_digits not in (2, 4) or not (year and 1 <= month <= 12 and 1 <= day <= longest):
        return _NONE
    # Counting from March puts the leap day last.
    year, month = year - (month <= 2), (month + 9) % 12
    return (
        year * 365 + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 719469
    )


@helper
def _clock(data: Bytes, position: int, end: int) -> tuple[int, int]:
    """Flags and nanoseconds from UTC midnight for the rest of the cell, or no flags."""
    position, hour, count = _integer(data, position, end, 2)
    if not count or _at(data, position, end) != 58:
        return 0, 0
    position, minute, count = _integer(data, position + 1, end, 2)
    second = fraction = 0
    if count == 2 and _at(data, position, end) == 58:
        position, second, count = _integer(data, position + 1, end, 2)
        if _at(data, position, end) in (44, 46):
            position, fraction, places = _integer(data, position + 1, end, 9)
            fraction *= 10 ** (9 - places)
    position += _at(data, position, end) == 32
    letter, letters = _at(data, position, end) | 32, _letters(data, position, end)
    if letters == 2 and letter in (97, 112) and data[position + 1] | 32 == 109 and hour <= 12:
        hour = hour % 12 + (12 if letter == 112 else 0)
        position += 2 + (_at(data, position + 2, end) == 32)
    if count != 2 or hour > 23 or minute > 59 or second > 59:
        return 0, 0
    flags = CLOCK | (NANOSECONDS if fraction % 1000 else 0) | (ZONE if position < end else NO_ZONE)
    name = 0
    for _ in range(min(_letters(data, position, end), 4)):
        name, position = name << 8 | _at(data, position, end) | 32, position + 1
    sign = _at(data, position, end)
    if sign in (43, 45):
        position, hours, count = _integer(data, position + 1, end, 2)
        position, minutes, _ = _integer(data, position + (_at(data, position, end) == 58), end, 2)
        if count != 2 or hours > 23 or minutes > 59:
            return 0, 0
        minute -= (44 - sign) * (hours * 60 + minutes)
    if position != end or name not in (0, 0x7A, 0x757463, 0x676D74):  # None, Z, UTC or GMT.
        return 0, 0
    return flags, ((hour * 60 + minute) * 60 + second) * 10**9 + fraction


@helper
def _time(data: Bytes, position: int, end: int, order: int) -> tuple[int, int, int]:
    position, a, a_digits = _field(data, position, end)
    position, gap = _gap(data, position, end)
    position, b, b_digits = _field(data, position, end)
    position, second_gap = _gap(data, position, end)
    position, c, c_digits = _field(data, position, end)
    if not (a_digits and b_digits and gap and second_gap) or c_digits < 1:
        return 0, 0, 0
    if a_digits < 0 or b_digits < 0:
        if a_digits < 0:
            dmy = _days(c, c_digits, a, b) if b_digits > 0 else _NONE
        else:
            dmy = _days(a, 4, b, c) if a_digits == 4 else _days(c, c_digits, b, a)
        mdy = ymd = dmy
    elif gap != second_gap or gap in (32, 44) or a_digits == 3 or b_digits > 2:
        return 0, 0, 0
    elif a_digits == 4:
        dmy = mdy = ymd = _days(a, 4, b, c) if c_digits <= 2 else _NONE
    elif c_digits == 2 and gap != 47 and a_digits + b_digits < 4:
        return 0, 0, 0  # 1.2.10 is a version.
    else:
        dmy, mdy = _days(c, c_digits, b, a), _days(c, c_digits, a, b)
        ymd = _days(a, a_digits, b, c) if c_digits == 2 else _NONE
    flags = (dmy != _NONE) | (mdy != _NONE) << 1 | (ymd != _NONE) << 2
    latest = max(dmy, mdy, ymd)
    if dmy not in (_NONE, latest) or mdy not in (_NONE, latest) or ymd not in (_NONE, latest):
        flags |= DIFFERS
    clock, nanoseconds = NO_ZONE, 0
    if position < end:
        position = position + 1 if data[position] == 84 else _gap(data, position, end)[0]
        clock, nanoseconds = _clock(data, position, end)
    return flags | clock if flags and clock else 0, (dmy, mdy, ymd)[order], nanoseconds


@kernel("u1[] i4[] i8")
def read_times(data: Bytes, offsets: Places, order: int) -> tuple[Bytes, Ints, Ints]:
    """Each cell's flags, and its days since 1970 and nanoseconds when read in the order given."""
    size = len(offsets) - 1
    flags, days, nanoseconds = (
        np.zeros(size, np.uint8),
        np.zeros(size, np.int64),
        np.zeros(size, np.int64),
    )
    for cell in range(size):
        start, end = as_int(offsets[cell]), as_int(offsets[cell + 1])
        while start < end and data[start] in (32, 0xFF):
            start += 1
        while start < end and data[end - 1] == 32:
            end -= 1
        if end - start >= 6:
            flags[cell], days[cell], nanoseconds[cell] = _time(data, start, end, order)
    return flags, days, nanoseconds
