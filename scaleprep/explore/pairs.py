"""How strongly each two columns go together."""

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.dataset import Data, read
from scaleprep.errors import listing
from scaleprep.learners.associations import Method, associations
from scaleprep.learners.comparable import comparable
from scaleprep.selectors import Columns
from scaleprep.validation import checked


def correlations(
    data: Data, columns: Columns | None = None, *, method: Method = "pearson"
) -> pa.Table:
    """A row for each two columns, over the rows in which both have a value. The strongest is first.

    The table has `left`, `right`, `method`, `value`, `rows` and a `note`. Two nominal columns get
    Cramér's V, and a nominal and an ordered one the correlation ratio; both run from 0 to 1. Beyond
    a nominal column's 1,000 commonest values, the rest count as one, which the note says. The value
    is null if a column is constant in those rows.

    Args:
        data: A Dataset, or anything that `read` takes.
        columns: Names or a selector. The default is all but text and lists.
        method: For two ordered columns (numbers, booleans, times and ordinals), "pearson" or
            "spearman". Spearman's is exact up to 10,000 values, and within 0.006 beyond that if
            none is missing.

    >>> table = {"x": [1, 2, 3, 4], "y": [8, 4, 2, None]}
    >>> correlations(table, method="spearman").drop_columns("note").to_pylist()
    [{'left': 'x', 'right': 'y', 'method': 'spearman', 'value': -1.0, 'rows': 3}]
    """
    method = checked("correlations", "method", method, Method)
    plan = comparable(read(data), columns)
    found = associations(plan, method)
    names = plan.schema.names
    pairs = [(a, b) for at, a in enumerate(names) for b in names[at + 1 :]]
    each = [found.between(*pair) for pair in pairs]
    values = np.array([one.value for one in each], float)
    pooled = [[name for name in pair if found.is_pooled(name)] for pair in pairs]
    notes = [f"the rarer values of {listing(own)} count as one" if own else "" for own in pooled]
    table = {
        "left": arrays.strings([left for left, _ in pairs]),
        "right": arrays.strings([right for _, right in pairs]),
        "method": arrays.strings([one.method for one in each]),
        "value": arrays.wrap(values, arrays.bitmap(~np.isnan(values))),
        "rows": arrays.wrap(np.array([one.rows for one in each], np.int64)),
        "note": pa.array([note or None for note in notes], pa.string()),
    }
    return pa.table(table).take(arrays.wrap(np.argsort(-np.abs(values).round(12), kind="stable")))
