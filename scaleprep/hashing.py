"""64-bit hashes of keys and seeds, the same on every machine and however values are stored."""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.kernels import Floats, Ints
from scaleprep.kernels.hashes import (
    MISSING,
    Codes,
    Hashes,
    add_hashes,
    find_hashes,
    hash_floats,
    hash_strings,
    mixed,
)
from scaleprep.schema import is_bytes, is_text
from scaleprep.validation import at_least


def salt(seed: int, operation: str, draws_before: int) -> int:
    """With the seed alone, splitting a sample would put every row on one side."""
    text = f"{at_least('seed', seed, 0)} {operation} {draws_before}"
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little", signed=True)


def uniform(ids: Ints, salt: int) -> Floats:
    """A number from 0 up to 1 for each row."""
    return (mixed(ids, salt) >> 11).view(np.int64) / 2.0**53


def remixed(hashes: Hashes, salt: int) -> Hashes:
    return mixed(hashes.view(np.int64), salt)


def of_keys(columns: Sequence[pa.Array]) -> Hashes:
    """One hash for each row. Missing is a value, and NaN is that value."""
    hashes = _of_values(columns[0])
    for column in columns[1:]:
        hashes = remixed(hashes, 1) + _of_values(column)
    return hashes


def distinct_keys(columns: Sequence[pa.Array]) -> tuple[Sequence[pa.Array], arrays.Numbers | None]:
    """A lone column's short dictionary and each row's place in it, or else the columns as given."""
    values = columns[0]
    if len(columns) > 1 or not pa.types.is_dictionary(values.type) or values.null_count:
        return columns, None
    short = len(values.dictionary) < len(values)
    return ([values.dictionary], arrays.view(values.indices)) if short else (columns, None)


def _of_values(values: pa.Array) -> Hashes:
    if pa.types.is_dictionary(values.type):
        table = np.append(_of_values(values.dictionary), MISSING)
        hashes, present = table.take(arrays.view(values.indices), mode="clip"), values.indices
    elif is_text(values.type) or is_bytes(values.type) or pa.types.is_decimal(values.type):
        values = getattr(values, "storage", values)
        present = values.cast(pa.large_binary() if is_bytes(values.type) else pa.large_string())
        offsets, data = (buffer or bytes(8) for buffer in present.buffers()[1:])
        edges = np.frombuffer(offsets, np.int64)[present.offset :][: len(values) + 1]
        hashes = hash_strings(np.frombuffer(data, np.uint8), edges)
    elif (numbers := arrays.view(present := arrays.as_numbers(values))).dtype.kind == "f":
        return hash_floats(arrays.floats(present))
    else:
        hashes = mixed(numbers.astype(np.int64, copy=False), 0)
    if present.null_count:
        hashes[arrays.flags(present.is_null())] = MISSING
    return hashes


class Numbering:
    """Codes from 0 for distinct hashes, in the order in which they were added."""

    def __init__(self) -> None:
        self.count = 0
        self._slots, self._known = np.full(1, -1, np.int32), np.empty(0, np.uint64)

    @property
    def hashes(self) -> Hashes:
        return self._known[: self.count]

    def add(self, hashes: Hashes) -> tuple[Codes, Ints]:
        """Each hash's code, and the position of the first of each new hash."""
        if self.count + len(hashes) > len(self._known):
            old, room = self.hashes, 1 << (self.count + len(hashes)).bit_length()
            self._slots, self._known = np.full(2 * room, -1, np.int32), np.empty(room, np.uint64)
            add_hashes(old, self._slots, self._known, 0)
        codes, firsts = add_hashes(hashes, self._slots, self._known, self.count)
        self.count += len(firsts)
        return codes, firsts

    def find(self, hashes: Hashes) -> Codes:
        return find_hashes(hashes, self._slots, self._known)
