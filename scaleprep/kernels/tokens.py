"""Cutting delimited bytes into rows and cells.

A cell is a start and an end in the buffer. Spaces around it and its quotes are left out, and its
escapes are undone in place. Buffers have `PADDING` spare bytes, so that words can be read anywhere.
"""

import numpy as np
from numpy.typing import NDArray

from scaleprep.kernels import Bytes, Ints, as_int, helper, kernel
from scaleprep.kernels.words import bytes_equal, bytes_up_to, trailing_zeros

Places = NDArray[np.int32]
PADDING = 80
QUOTED = 0xFF
"""Put before a short quoted cell, so that "?" can be told from ?. UTF-8 never has this byte."""

UNSTATED = (1 << 31) - 1
"""The start and end of a cell that a sparse row leaves out."""

DONE, NEEDS_MORE, FULL, RAGGED, OPEN_QUOTE, AFTER_QUOTE, LONG_CELL, BAD_SPARSE = range(8)
SEPARATOR, QUOTE, OTHER_QUOTE, ESCAPE, COMMENT = range(5)
MARK_UP_TO, KEEPS_BLANKS, ARFF, FEWEST, WIDTH = range(5, 10)
MOST_CELL_BYTES = 16 << 20
_TAB, _LF, _CR, _SPACE, _OPEN_BRACE, _CLOSE_BRACE = 9, 10, 13, 32, 123, 125
_APOSTROPHE = 39
"""No space, quote or comment sign is a higher byte."""


@helper
def _at(data: Bytes, position: int) -> int:
    return as_int(data[np.uint64(position)])


@helper
def _next_stop(data: Bytes, position: int, separator: int) -> int:
    """The next separator or line end."""
    while True:
        line_ends = bytes_equal(data, position, _LF) | bytes_equal(data, position, _CR)
        stops = line_ends | bytes_equal(data, position, separator)
        if stops:
            return position + trailing_zeros(stops)
        position += 64


@helper
def _plain_cells(
    data: Bytes, start: int, separator: int, starts: Places, ends: Places, cell: int
) -> tuple[int, int]:
    """Take the cells before the next space, quote, comment or line end, 64 bytes at a time.

    Returns where the next cell starts, and its number.
    """
    window, special = start, np.uint64(0)
    while not special and cell + 64 < len(starts) and window - start < 64:
        stops = bytes_equal(data, window, separator)
        special = bytes_up_to(data, window, _APOSTROPHE) & ~stops
        stops &= (special & (~special + np.uint64(1))) - np.uint64(1)
        while stops:
            end = window + trailing_zeros(stops)
            starts[np.uint64(cell)], ends[np.uint64(cell)] = start, end
            start, cell, stops = end + 1, cell + 1, stops & (stops - np.uint64(1))
        window += 64
    return start, cell


@helper
def _is_space(byte: int, separator: int) -> bool:
    return (byte == _SPACE) | ((byte == _TAB) & (separator != _TAB))


@helper
def _skip_spaces(data: Bytes, position: int, separator: int) -> int:
    while _is_space(_at(data, position), separator):
        position += 1
    return position


@helper
def _quoted_cell(
    data: Bytes, start: int, size: int, separator: int, escape: int
) -> tuple[int, int]:
    """Where the closing quote is, and where whatever ends the cell is."""
    quote, end = _at(data, start), start + 1
    while end < size:
        byte = _at(data, end)
        if byte == quote and _at(data, end + 1) != quote:
            after = _skip_spaces(data, end + 1, separator)
            if separator == _SPACE and after > end + 1 and _at(data, after) not in (_LF, _CR):
                after -= 1
            return end, after
        end += 2 if byte in (quote, escape) else 1
    return size, size


@helper
def _bare_cell(data: Bytes, start: int, separator: int, closer: int) -> tuple[int, int]:
    """Where the cell's text ends, and where whatever ends the cell is."""
    after = _next_stop(data, start, separator)
    if closer >= 0:
        for inside in range(start, after):
            if _at(data, inside) == closer:
                after = inside
                break
    end = after
    while end > start and _is_space(_at(data, end - 1), separator):
        end -= 1
    return end, after


@helper
def _sparse_index(data: Bytes, position: int) -> tuple[int, int]:
    """The column that a sparse value names, or -1, and where the value starts."""
    index, first = 0, position
    while 48 <= _at(data, position) <= 57 and position - first < 9:
        index, position = index * 10 + _at(data, position) - 48, position + 1
    after = _skip_spaces(data, position, 0)
    return index if first < position < after else -1, after


@helper
def _finish_quoted(data: Bytes, starts: Places, ends: Places, cells: range, rules: Ints) -> None:
    """Undo escapes, which must wait until the row is whole and will not be split again."""
    for cell in cells:
        if starts[cell] < 0:
            opening = ~starts[cell]
            ends[cell] = _unescape(data, opening + 1, ends[cell], _at(data, opening), rules)
            starts[cell] = opening + 1
            if ends[cell] - starts[cell] <= rules[MARK_UP_TO]:
                starts[cell], data[opening] = opening, QUOTED


@helper
def _unescape(data: Bytes, start: int, end: int, quote: int, rules: Ints) -> int:
    out, escape = start, rules[ESCAPE]
    while start < end:
        byte = _at(data, start)
        if byte in (quote, escape):
            start += 1
            following = _at(data, start)
            if not rules[ARFF]:
                if following not in (quote, escape):
                    following, start = byte, start - 1
            elif following == 110:  # \n
                following = _LF
            elif following == 114:  # \r
                following = _CR
            elif following == 116:  # \t
                following = _TAB
            elif following not in (34, 37, 39, 92):  # Any other backslash is just a backslash.
                following, start = byte, start - 1
            byte = following
        data[out] = byte
        start, out = start + 1, out + 1
    return out


@kernel("u1[]! i8 i8 i8 b1 i8[] i4[]! i4[]! i4[]!")
def split_rows(
    data: Bytes,
    position: int,
    stop: int,
    size: int,
    final: bool,
    rules: Ints,
    starts: Places,
    ends: Places,
    row_ends: Places,
) -> tuple[int, int, int, int]:
    """Split whole rows that start before `stop`, out of `size` bytes followed by a line feed.

    With a `WIDTH`, each row is padded or trimmed of empty cells to that many; without, rows are
    ragged. Returns why it stopped, where the next row starts, the number of rows, and the number
    of cells in the row that stopped it.
    """
    separator, escape, width = rules[SEPARATOR], rules[ESCAPE], rules[WIDTH]
    quote, other_quote, comment = rules[QUOTE], rules[OTHER_QUOTE], rules[COMMENT]
    rows = cells = content_ahead = 0
    while position < min(stop, size):
        row_start, first, any_quoted, filled, trouble = position, cells, False, 0, DONE
        if cells + 2 * width >= len(starts) or rows == len(row_ends):
            return FULL, row_start, rows, 0
        position = _skip_spaces(data, position, separator)
        sparse = rules[ARFF] and _at(data, position) == _OPEN_BRACE
        closer = _CLOSE_BRACE if sparse else comment
        if sparse:
            for cell in range(first, first + width):
                starts[cell] = ends[cell] = UNSTATED
            position = _skip_spaces(data, position + 1, separator)
        while not (sparse and _at(data, position) == closer):
            if sparse:
                index, position = _sparse_index(data, position)
                if not cells - first <= index < width:
                    trouble = BAD_SPARSE
                    break
                cells = first + index
            elif cells == len(starts):
                return FULL, row_start, rows, cells - first
            elif separator != _SPACE and _at(data, position) > _APOSTROPHE:
                before = cells
                position, cells = _plain_cells(data, position, separator, starts, ends, cells)
                position, last = _skip_spaces(data, position, separator), cells
                while last > before and ends[last - 1] == starts[last - 1]:
                    last -= 1
                filled = last - first if last > before else filled
            start = position
            if _at(data, start) in (quote, other_quote):
                end, position = _quoted_cell(data, start, size, separator, escape)
                if end == size:
                    trouble = OPEN_QUOTE
                elif _at(data, position) not in (separator, closer, _LF, _CR):
                    trouble = AFTER_QUOTE
                starts[cells], ends[cells] = ~start, end
                any_quoted = True
            else:
                end, position = _bare_cell(data, start, separator, closer)
                starts[np.uint64(cells)], ends[np.uint64(cells)] = start, end
            cells += 1
            filled = cells - first if end > start else filled
            trouble = LONG_CELL if end - start > MOST_CELL_BYTES else trouble
            if trouble or _at(data, position) != separator:
                break
            position = _skip_spaces(data, position + 1, separator)
        if sparse and not trouble:
            closed = _at(data, position) == closer
            position = _skip_spaces(data, position + closed, separator)
            trouble = DONE if closed and _at(data, position) in (comment, _LF, _CR) else BAD_SPARSE
            cells, filled = first + width, 1
        if _at(data, position) == comment:
            position = _next_stop(data, position, _LF)
        # At the buffer's end, a row may go on, or a carriage return be awaiting its line feed.
        if not final and position + 1 >= size and trouble != LONG_CELL:
            return NEEDS_MORE, row_start, rows, 0
        if trouble:
            return trouble, row_start, rows, cells - first
        position += 2 if _at(data, position) == _CR and _at(data, position + 1) == _LF else 1
        if not filled:
            content_ahead = max(content_ahead, position)
            while rules[KEEPS_BLANKS] and content_ahead < size and data[content_ahead] <= _SPACE:
                content_ahead += 1
            if rules[KEEPS_BLANKS] and content_ahead >= size and not final:
                return NEEDS_MORE, row_start, rows, 0
            if not rules[KEEPS_BLANKS] or content_ahead >= size:
                cells = first
                continue
        if width:
            if filled and (cells - first < rules[FEWEST] or filled > width):
                return RAGGED, row_start, rows, cells - first
            for cell in range(cells, first + width):
                starts[cell] = ends[cell] = 0
            cells = first + width
        if any_quoted:
            _finish_quoted(data, starts, ends, range(first, cells), rules)
        row_ends[rows] = cells
        rows += 1
    return DONE, min(position, size), rows, 0


@kernel("u1[] i4[] i4[]")
def gather(data: Bytes, starts: Places, ends: Places) -> tuple[Places, Bytes]:
    """The cells side by side, as the offsets and bytes of an Arrow array."""
    offsets = np.zeros(len(starts) + 1, np.int32)
    for cell in range(len(starts)):
        offsets[cell + 1] = offsets[cell] + ends[cell] - starts[cell]
    out = np.empty(offsets[-1] + PADDING, np.uint8)
    for cell in range(len(starts)):
        source, target = np.uint64(starts[cell]), np.uint64(offsets[cell])
        # Copying a whole word at least, even past the cell, saves a mispredicted branch.
        for byte in range(np.uint64(8)):
            out[target + byte] = data[source + byte]
        for byte in range(np.uint64(8), np.uint64(ends[cell] - starts[cell])):
            out[target + byte] = data[source + byte]
    return offsets, out
