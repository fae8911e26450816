"""Which columns determine others, and which are keys."""

import pyarrow as pa

from scaleprep.dataset import Data, read
from scaleprep.errors import ScaleprepError
from scaleprep.learners.comparable import KINDS, comparable
from scaleprep.learners.dependencies import discover
from scaleprep.selectors import Columns
from scaleprep.validation import at_least, checked

_FIELDS = {
    "kind": pa.string(),
    "determinant": pa.list_(pa.string()),
    "dependent": pa.string(),
    "error": pa.float64(),
}


def dependencies(
    data: Data, max_error: float = 0, *, columns: Columns | None = None, max_size: int = 2
) -> pa.Table:
    """The minimal functional dependencies and keys, each verified on all rows.

    The table has `kind` ("key" or "dependency"), `determinant` (a list of columns), `dependent` and
    `error`. A key determines every column, so it has one row, with no dependent. A constant column
    has an empty determinant. Missing is a value like any other.

    Args:
        data: A Dataset, or anything that `read` takes.
        max_error: The greatest `error`, which is the least share of the rows that must go for the
            dependency or key to hold exactly.
        columns: Names or a selector. The default is all but lists and nested columns.
        max_size: The most columns in a determinant.

    >>> table = {"order": [1, 2, 3], "supplier": list("aab"), "city": ["Rome", "Rome", "Oslo"]}
    >>> [tuple(row.values())[:3] for row in dependencies(table).to_pylist()][:2]
    [('key', ['order'], None), ('dependency', ['supplier'], 'city')]
    """
    max_error = checked("dependencies", "max_error", max_error, int | float)
    if not 0 <= max_error < 1:
        raise ScaleprepError(f"max_error must be a share from 0 to below 1, not {max_error!r}.")
    max_size = at_least("max_size", max_size, 1)
    found = discover(comparable(read(data), columns, (*KINDS, "text")), max_error, max_size)
    rows = [
        ("key" if one.right is None else "dependency", list(one.left), one.right, one.error)
        for one in sorted(found, key=lambda one: one.right is not None)
    ]
    return pa.Table.from_pylist(
        [dict(zip(_FIELDS, row, strict=True)) for row in rows], pa.schema(_FIELDS)
    )
