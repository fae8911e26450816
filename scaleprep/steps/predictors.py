"""Choosing the columns from which a step works out others."""

from scaleprep.errors import ScaleprepError
from scaleprep.schema import Column, Kind, require_columns
from scaleprep.selectors import as_names
from scaleprep.steps.chain import Context


def predictors_of(
    names: str | list[str] | None,
    context: Context,
    kinds: tuple[Kind, ...],
    kinds_if_named: tuple[Kind, ...],
) -> list[Column]:
    """The named columns or else every feature of these kinds. The target is never among them."""
    if names is None:
        features = (c for c in context.schema.values() if c.name not in context.reserved)
        return [column for column in features if column.kind in kinds and not column.doubt]
    require_columns(as_names(names), context.schema)
    columns = [context.schema[name] for name in dict.fromkeys(as_names(names))]
    for column in columns:
        column.require_settled()
        if context.target is not None and column.name == context.target.name:
            raise ScaleprepError(
                f"The target {column.name!r} cannot be a predictor: new data lacks it, and it "
                "would leak into the features. Take it out of predictors=."
            )
        if column.kind not in kinds + kinds_if_named:
            raise ScaleprepError(
                f"The predictor {column.name!r} is {column.kind}, not {' or '.join(kinds)}. "
                "Encode it first, or take it out of predictors=."
            )
    return columns
