"""One row for each group."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays
from scaleprep.block import Block
from scaleprep.dataset import Data, Dataset, read
from scaleprep.engine.plan import Operation, Plan
from scaleprep.errors import ScaleprepError, listing, unknown
from scaleprep.relational.distinct import distinct
from scaleprep.relational.keys import Groups, grouped
from scaleprep.relational.measures import MEASURES, Measure, Quantile, measure_of
from scaleprep.relational.quantiles import neighbours
from scaleprep.relational.reduction import Reduction, reduced
from scaleprep.relational.stacking import stacked
from scaleprep.schema import Column, Schema, Spelling, require_columns, require_keys, value_type
from scaleprep.selectors import as_names
from scaleprep.validation import checked

Period = Literal["minute", "hour", "day", "week", "month", "quarter", "year"]
_CALL = re.compile(r"\s*(\w+)\s*\(\s*(distinct\s+)?(.*?)\s*\)\s*", re.IGNORECASE | re.DOTALL)
_FUNCTIONS = [*MEASURES, "median", "quantile"]
_ONE = Column("\0one", pa.bool_(), "boolean")
_Parts = Sequence[tuple[Measure, tuple[str, ...]]]
"""Each measure, with the names of the columns that hold its state."""


@dataclass(frozen=True)
class _Call:
    function: str
    column: str
    distinct: bool = False
    share: float | None = None

    @classmethod
    def parse(cls, name: str, text: Any, columns: Sequence[str]) -> "_Call":
        match = _CALL.fullmatch(text) if isinstance(text, str) else None
        if not match:
            raise ScaleprepError(
                f'{name} must be a function of one column, such as "sum(amount)", not {text!r}.'
            )
        function, column = match[1].lower(), match[3]
        if function not in _FUNCTIONS:
            raise unknown("aggregate function", function, _FUNCTIONS)
        if match[2] and function != "count":
            raise ScaleprepError(f"In {name}, only count can take distinct. Deduplicate first.")
        if function == "count" and column in ("", "*", "1") and not (match[2] or column in columns):
            return cls(function, _ONE.name)
        share = 0.5 if function == "median" else None
        if function == "quantile":
            found = re.fullmatch(r"(.*?)\s*,\s*(\d+\.?\d*|\.\d+)", column, re.DOTALL)
            if not found or float(found[2]) > 1:
                raise ScaleprepError(
                    f'In {name}, quantile takes a share from 0 to 1, as in "quantile(amount, 0.9)".'
                )
            column, share = found[1], float(found[2])
        if len(column) > 1 and column[0] == column[-1] == '"':
            column = column[1:-1].replace('""', '"')
        if column not in columns and re.search(r"[-+*/(]", column):
            raise ScaleprepError(f"In {name}, {column!r} is not a column. Derive it first.")
        require_columns([column], columns)
        return cls(function, column, bool(match[2]), share)

    @property
    def source(self) -> str:
        if self.share is not None:
            return f"\0near {self.share} {self.column}"
        return f"\0distinct {self.column}" if self.distinct else self.column

    def measure(self, schema: Schema) -> Measure:
        column = schema[self.column]
        if self.share is not None:
            near = Column(self.source, pa.float64(), "numeric")
            return Quantile(self.function, near, self.share, column).checked()
        return measure_of(self.function, replace(column, name=self.source))


def aggregate(
    data: Data,
    by: str | Sequence[str] | None = None,
    measures: Mapping[str, str] | None = None,
    *,
    every: Period | None = None,
    **named: str,
) -> Dataset:
    """One row for each group, in the order in which the groups first appear. The work is done now.

    Args:
        data: A Dataset, or anything that `read` takes.
        by: The columns to group by. Missing is a value. With none, there is one row.
        measures: The same as `named`, for names that cannot be keywords.
        every: Round the times in `by` down to the minute, hour, day, week, month, quarter or year.
        named: Each new column, as "count(*)", "count(distinct x)", "quantile(x, 0.9)", or the
            count, sum, mean, median, std, var, min, max, first or last of a column. Missing values
            are skipped.

    >>> from datetime import date
    >>> sales = {"day": [date(2024, 1, 5), date(2024, 1, 9), date(2024, 2, 1)], "amount": [1, 2, 4]}
    >>> aggregate(sales, "day", every="month", total="sum(amount)").to_arrow().to_pydict()
    {'day': [datetime.date(2024, 1, 1), datetime.date(2024, 2, 1)], 'total': [3, 4]}
    """
    data, keys = read(data), as_names(by)
    wanted = (checked("aggregate", "measures", measures, dict[str, str] | None) or {}) | named
    if not wanted:
        raise ScaleprepError('Say what to compute of each group, as in total="sum(amount)".')
    if clashing := [name for name in wanted if name in keys]:
        raise ScaleprepError(f"{listing(clashing)} is also in by. Give the result another name.")
    require_columns(keys, data._names)
    calls = {name: _Call.parse(name, text, data._names) for name, text in wanted.items()}
    plan = data._plan
    require_keys(keys, plan.schema, hashed=True)
    if every is not None:
        # A time that is both rounded and measured is measured as it was.
        exact = {c.column: f"\0exact {c.column}" for c in calls.values() if c.column in keys}
        calls = {n: replace(c, column=exact.get(c.column, c.column)) for n, c in calls.items()}
        plan = plan.copied(exact)
        plan = _rounded(plan, keys, checked("aggregate", "every", every, Period))
    some = next(
        n for n in [*keys, *(c.column for c in calls.values()), *plan.schema] if n in plan.schema
    )
    plan = plan.then([Operation((some,), (_ONE,), _ones, adds=True)])
    measured = {name: call.measure(plan.schema) for name, call in calls.items()}
    plan = _with_sources(plan, keys, list(calls.values()))
    result = data._with(_measured(plan, keys, measured))
    result._carried = data._carried.intersection(keys)
    return result


def _rounded(plan: Plan, keys: Sequence[str], period: Period) -> Plan:
    times = [column for column in map(plan.schema.__getitem__, keys) if _is_dated(column)]
    if not times:
        for name in keys:
            plan.schema[name].require_settled()
        raise ScaleprepError(
            f"every={period!r} needs a column of dates or times in by. Add one, or read it as time "
            "in types=."
        )
    return plan.then(
        Operation(
            (c.name,), (replace(c, spelling=Spelling(), levels=None),), partial(_floor, period)
        )
        for c in times
    )


def _is_dated(column: Column) -> bool:
    stored = value_type(column.type)
    return bool(pa.types.is_date(stored) or pa.types.is_timestamp(stored))


def _floor(period: Period, values: pa.Array) -> list[pa.Array]:
    values = arrays.decoded(values)
    zone = getattr(values.type, "tz", None)
    if not zone:
        return [pc.floor_temporal(values, unit=period)]
    # Arrow refuses to round to a time of day that a change of clocks skips or repeats.
    local = pc.local_timestamp(values)
    start = pc.floor_temporal(local, unit=period)
    if period in ("minute", "hour"):
        return [pc.subtract(values, pc.subtract(local, start))]
    return [pc.assume_timezone(start, zone, ambiguous="earliest", nonexistent="latest")]


def _with_sources(plan: Plan, keys: Sequence[str], calls: Sequence[_Call]) -> Plan:
    """Distinct values and quantiles' neighbours follow as rows of their own, in new columns."""
    extra = [
        distinct(plan.select(names), names)
        .copied({call.column: call.source})
        .select([*keys, call.source])
        for call in dict.fromkeys(calls)
        if call.distinct and (names := list(dict.fromkeys([*keys, call.column])))
    ]
    shares: dict[str, dict[str, float]] = {}
    for call in calls:
        if call.share is not None:
            shares.setdefault(call.column, {})[call.source] = call.share
    extra += [neighbours(plan, keys, column, own) for column, own in shares.items()]
    return stacked([plan, *extra]) if extra else plan


def _ones(values: pa.Array) -> list[pa.Array]:
    return [arrays.wrap(np.ones(len(values), bool))]


def _measured(plan: Plan, keys: Sequence[str], measures: Mapping[str, Measure]) -> Plan:
    states = {name: _state_of(name, measure) for name, measure in measures.items()}
    parts = [(one, tuple(c.name for c in states[name])) for name, one in measures.items()]
    schema = Schema([*(plan.schema[name] for name in keys), *chain(*states.values())])
    inputs = (column.name for one in measures.values() for column in one.inputs)
    plan = plan.select(dict.fromkeys([*keys, *inputs]))
    merged = reduced(plan, Reduction(keys, schema, partial(_start, parts), partial(_merge, parts)))
    return merged.then(
        Operation(names, (one.output(name),), one.finish, consumes=True)
        for name, (one, names) in zip(measures, parts, strict=True)
    )


def _state_of(name: str, measure: Measure) -> tuple[Column, ...]:
    nothing = [pa.nulls(0, column.type) for column in measure.inputs]
    parts = measure.start(grouped(nothing, 0), *nothing)
    return tuple(Column(f"\0{i} {name}", part.type, "other") for i, part in enumerate(parts))


def _start(parts: _Parts, block: Block, groups: Groups) -> dict[str, pa.Array]:
    states = (
        (names, one.start(groups, *(block[c.name] for c in one.inputs))) for one, names in parts
    )
    return {n: part for names, state in states for n, part in zip(names, state, strict=True)}


def _merge(parts: _Parts, block: Block, groups: Groups) -> dict[str, pa.Array]:
    states = ((names, one.merge(groups, *(block[n] for n in names))) for one, names in parts)
    return {n: part for names, state in states for n, part in zip(names, state, strict=True)}
