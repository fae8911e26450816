"""The unit of work: a bounded run of rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scaleprep.errors import BadValue, ScaleprepError

MOST_ROWS = 1 << 17
_MOST_NARROW_ROWS = 1 << 19


@dataclass(frozen=True)
class Block:
    """A run of rows as Arrow arrays. Text may be dictionary-encoded, whatever its schema says.

    `rows` are the rows' numbers in their `file`, for messages. Like `ids`, they survive filters.
    """

    columns: dict[str, pa.Array]
    rows: range | NDArray[np.int64]
    file: str = ""
    origin: int | None = None
    """How many of the table's rows come before the file, once its plan has been numbered."""
    new_ids: NDArray[np.int64] | None = None
    files: Sequence[tuple[int, str, int]] = ()
    """If it joins several files: the start of each among the `rows`, its name, and its row."""

    @property
    def ids(self) -> NDArray[np.int64]:
        """Each row's place in the whole table or, if rows were repeated, another unique number."""
        return self.original_ids if self.new_ids is None else self.new_ids

    @property
    def original_ids(self) -> NDArray[np.int64]:
        """The same for all copies of a row, which keeps them on one side of a fold."""
        assert self.origin is not None
        if isinstance(self.rows, range):
            return np.arange(self.origin + self.rows.start, self.origin + self.rows.stop)
        return self.rows + self.origin

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> pa.Array:
        return self.columns[name]

    def slice(self, start: int, stop: int) -> "Block":
        columns = {name: values[start:stop] for name, values in self.columns.items()}
        new_ids = None if self.new_ids is None else self.new_ids[start:stop]
        return replace(self, columns=columns, rows=self.rows[start:stop], new_ids=new_ids)

    def take(self, positions: NDArray[np.int64]) -> "Block":
        indices = pa.Array.from_buffers(pa.int64(), len(positions), [None, pa.py_buffer(positions)])
        columns = {name: values.take(indices) for name, values in self.columns.items()}
        rows = self.rows.start + positions if isinstance(self.rows, range) else self.rows[positions]
        new_ids = None if self.new_ids is None else self.new_ids[positions]
        return replace(self, columns=columns, rows=rows, new_ids=new_ids)

    def only(self, names: Sequence[str]) -> "Block":
        columns = {name: self.columns[name] for name in names}
        return Block(columns, self.rows, self.file, self.origin, self.new_ids, self.files)

    @contextmanager
    def located(self) -> Iterator[None]:
        """Say where in its file a bad value of this block is."""
        try:
            yield
        except BadValue as error:
            raise self.blamed(error) from None

    def blamed(self, error: BadValue) -> ScaleprepError:
        row = int(self.rows[error.position])
        start, file, first = max((f for f in self.files if f[0] <= row), default=(0, self.file, 0))
        return ScaleprepError(
            f"In row {row - start + first + 1:,} of {file or 'the table'}, {error}"
        )

    def decodable(self, limit: "BlockLimit") -> Iterator["Block"]:
        """Slices that keep to the limit once their dictionaries' long values are spelt out."""
        coded = (values for values in self.columns.values() if pa.types.is_dictionary(values.type))
        step = max(1, limit.size // max(sum(_longest(values.dictionary) for values in coded), 1))
        if step >= len(self):
            return iter([self])
        return (self.slice(start, start + step) for start in range(0, len(self), step))

    def to_batch(self, schema: pa.Schema) -> pa.RecordBatch:
        """The rows with exactly these types, which decodes or encodes text as needed."""
        arrays = [cast(self.columns[field.name], field.type) for field in schema]
        return pa.RecordBatch.from_arrays(arrays, schema=schema)


def _longest(values: pa.Array) -> int:
    if values.type not in (pa.string(), pa.binary(), pa.large_string(), pa.large_binary()):
        return 0
    wide = values.type in (pa.large_string(), pa.large_binary())
    offsets = np.frombuffer(values.buffers()[1] or b"", np.int64 if wide else np.int32)
    return int(np.diff(offsets[values.offset :][: len(values) + 1]).max(initial=0))


def cast(values: pa.Array, target: pa.DataType) -> pa.Array:
    """Change only how values are held: as a dictionary or not, with narrow or wide offsets."""
    if pa.types.is_dictionary(target) and not pa.types.is_dictionary(values.type):
        values = values.dictionary_encode()
    return values if values.type == target else values.cast(target)


@dataclass(frozen=True)
class BlockLimit:
    """How large a block may be, and which rows a reader may spare itself."""

    size: int
    rows: int | None = None
    needed: Callable[[range], int] = len
    """How many of these rows, from the first on, hold all that will survive a sample."""

    def rows_at(self, bytes_per_row: float) -> int:
        fitting = int(self.size / max(bytes_per_row, 1))
        # Each block pays for its dictionaries, so a few columns get more rows.
        fitting = min(fitting, max(MOST_ROWS, min(fitting // 2, _MOST_NARROW_ROWS)))
        # Whole bytes of validity bits let slices share their parent's bitmap.
        fitting = max(1, fitting - fitting % 8 if fitting > 8 else fitting)
        return min(fitting, self.rows or fitting)
