"""The unit of work: a bounded run of rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scaleprep.errors import BadValue, ScaleprepError

_MOST_ROWS = 1 << 17


@dataclass(frozen=True)
class Block:
    """Rows of one file as Arrow arrays. Text may be dictionary-encoded, whatever its schema says.

    A row's id is its `file` and its number in that file. Ids survive filters.
    """

    columns: dict[str, pa.Array]
    rows: range | NDArray[np.int64]
    file: str = ""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> pa.Array:
        return self.columns[name]

    def slice(self, start: int, stop: int) -> "Block":
        columns = {name: values[start:stop] for name, values in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[start:stop])

    def take(self, positions: NDArray[np.int64]) -> "Block":
        indices = pa.Array.from_buffers(pa.int64(), len(positions), [None, pa.py_buffer(positions)])
        columns = {name: values.take(indices) for name, values in self.columns.items()}
        rows = self.rows.start + positions if isinstance(self.rows, range) else self.rows[positions]
        return replace(self, columns=columns, rows=rows)

    def only(self, names: Sequence[str]) -> "Block":
        return replace(self, columns={name: self.columns[name] for name in names})

    @contextmanager
    def located(self) -> Iterator[None]:
        """Say where in its file a bad value of this block is."""
        try:
            yield
        except BadValue as error:
            row = f"row {self.rows[error.position] + 1:,}"
            raise ScaleprepError(f"In {row} of {self.file or 'the table'}, {error}") from None

    def to_batch(self, schema: pa.Schema) -> pa.RecordBatch:
        """The rows with exactly these types, which decodes or encodes text as needed."""
        arrays = [cast(self.columns[field.name], field.type) for field in schema]
        return pa.RecordBatch.from_arrays(arrays, schema=schema)


def cast(values: pa.Array, target: pa.DataType) -> pa.Array:
    """Change only how values are held: as a dictionary or not, with narrow or wide offsets."""
    if pa.types.is_dictionary(target) and not pa.types.is_dictionary(values.type):
        values = values.dictionary_encode()
    return values if values.type == target else values.cast(target)


@dataclass(frozen=True)
class BlockLimit:
    """How large a block may be."""

    size: int
    rows: int | None = None

    def rows_at(self, bytes_per_row: float) -> int:
        fitting = min(_MOST_ROWS, int(self.size / max(bytes_per_row, 1)))
        # Whole bytes of validity bits let slices share their parent's bitmap.
        fitting = max(1, fitting - fitting % 8 if fitting > 8 else fitting)
        return min(fitting, self.rows or fitting)
