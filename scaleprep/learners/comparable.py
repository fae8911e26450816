"""Choosing the columns whose values can be compared."""

from scaleprep.dataset import Dataset
from scaleprep.engine.plan import Plan
from scaleprep.errors import ScaleprepError
from scaleprep.schema import Kind
from scaleprep.selectors import Columns, OfKind, as_selector

KINDS: tuple[Kind, ...] = ("numeric", "nominal", "ordinal", "boolean", "time")


def comparable(data: Dataset, columns: Columns | None, kinds: tuple[Kind, ...] = KINDS) -> Plan:
    """The plan of the chosen columns that are of these kinds. Text may also be named."""
    selector, names = OfKind(kinds) if columns is None else as_selector(columns), []
    for column in selector.select(data.schema):
        named = column.name in selector.named
        if named and column.kind not in (*kinds, "text"):
            raise ScaleprepError(
                f"{column.name!r} holds {column.type}, which cannot be compared. Leave it out."
            )
        if named or column.kind in kinds:
            column.require_settled()
            names.append(column.name)
    return data._plan.select(names)
