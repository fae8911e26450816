"""Finding cells among values that were learned."""

from collections.abc import Callable

import pyarrow as pa

from scaleprep import arrays, hashing
from scaleprep.kernels.hashes import Codes, Hashes


class Lookup:
    """Values that are hashed once. Arrow's `index_in` would hash them anew for every block."""

    def __init__(self, values: pa.Array) -> None:
        self.values = values
        self._numbering = hashing.Numbering()
        self.codes, self.firsts = self._numbering.add(hashing.of_keys([values]))

    def __len__(self) -> int:
        return len(self.firsts)

    def places(self, cells: pa.Array) -> Codes:
        """Each cell's place among the distinct values, or -1."""
        return by_hash(self._numbering.find, cells)


def by_hash(function: Callable[[Hashes], Codes], *columns: pa.Array) -> Codes:
    """A function of each row's hash, worked out once for each word of a short dictionary."""
    keys, rows = hashing.distinct_keys(columns)
    codes = function(hashing.of_keys(keys))
    return codes if rows is None else arrays.gathered(codes, rows)
