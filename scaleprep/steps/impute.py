"""Filling missing values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays, hashing
from scaleprep.engine.plan import Operation
from scaleprep.errors import BadValue, ScaleprepError, listing
from scaleprep.formats.memory import whole
from scaleprep.learners.counts import common_values
from scaleprep.learners.domains import as_text
from scaleprep.learners.groups import KnownGroups, declared_places, of_groups
from scaleprep.learners.quantiles import finite_quantiles
from scaleprep.models.guesses import DONORS, Guesses
from scaleprep.models.strays import SAMPLE_VALUES
from scaleprep.schema import Column, Value, is_text, require_columns, require_keys
from scaleprep.selectors import OfKind, Selector, as_names, as_selector
from scaleprep.steps.base import Step
from scaleprep.steps.chain import Context, Learned
from scaleprep.steps.fills import filled, filled_by_group, filled_by_guesses, in_type, rounded
from scaleprep.steps.predictors import predictors_of
from scaleprep.summaries import Counts, Learner, Measures, Missing, Moments, Ranks, Tally, together
from scaleprep.summaries.base import asking
from scaleprep.summaries.draws import Reservoir, Strata
from scaleprep.validation import at_least, within

MOST_GROUP_FILLS = 2_000_000
_MEDIANS_AT_ONCE = 250_000
_MODEL_ROWS = 50_000
_GUESSING = ("model", "neighbors")
_METHODS_THAT_TAKE = {
    "value": ("constant", "category"),
    "by": ("mean", "median", "mode"),
    "predictors": _GUESSING,
    "rows": _GUESSING,
}
_Fill = tuple[pa.Array, int, int]
"""The value, or no value if there is none; how many are missing; and how many rows there are."""


@dataclass(eq=False, repr=False)
class Impute(Step):
    """Fill missing values, NaN among them.

    Args:
        method: "mean", "median" or "mode", under which columns that are not numeric get their
            mode. The median is a value that occurs: the lower of two middle ones. Of tied modes
            the least is taken, or the first if the values are declared. "constant" fills with
            `value`, and "category" makes missing a nominal value of its own. "model" predicts
            each value with boosted trees, and "neighbors" takes it from the most similar rows.
        value: The constant, or a dict of them by column. It goes to the columns of its own kind.
            The default is 0 for numbers, "missing" for text and False for booleans. For
            "category", its name, by default "(missing)".
        by: Columns whose groups each get their own mean, median or mode. If the target is among
            them, that holds in the training view only, and `transform` uses the overall value.
        predictors: For "model" and "neighbors", the columns to go by. The default is every
            numeric, nominal, ordinal and boolean feature. The target is never one.
        k: How many neighbours.
        rows: How many rows are sampled: by default 50,000 for a model and 10,000 as neighbours.
        seed: Another number gives another sample.
        indicator: Add a boolean `NAME_missing` for each column that had missing values in training.
        columns: Names or a selector. The default is all numeric, nominal, ordinal and boolean ones.

    >>> impute = Impute("median").fit({"age": [30, None, 50, 41], "town": ["a", "b", "b", None]})
    >>> impute.fills_
    {'age': 41, 'town': 'b'}
    >>> table = {"pay": [1, 3, None, 10, None], "job": list("aaabb")}
    >>> Impute("mean", by="job").fit_transform(table).to_arrow()["pay"].to_pylist()
    [1.0, 3.0, 2.0, 10.0, 10.0]
    """

    method: Literal["mean", "median", "mode", "constant", "category", "model", "neighbors"] = "mean"
    _: KW_ONLY
    value: Value | dict[str, Value] | None = None
    indicator: bool = False
    by: str | list[str] | None = None
    predictors: str | list[str] | None = None
    k: int = 5
    rows: int | None = None
    seed: int = 0

    default_kinds = ("numeric", "nominal", "ordinal", "boolean")
    other_kinds = ("text",)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, methods in _METHODS_THAT_TAKE.items():
            if getattr(self, name) is not None and self.method not in methods:
                raise ScaleprepError(
                    f"Impute takes {'a value' if name == 'value' else name} only with the method "
                    f"{' or '.join(map(repr, methods))}."
                )
        if self.method == "category" and not isinstance(self.value, str | None):
            raise ScaleprepError("The name of a category is text, as in value='unknown'.")
        within("k", self.k, 1, 100)
        within("rows", DONORS if self.rows is None else self.rows, 2, 1_000_000)
        at_least("seed", self.seed, 0)
        values = self.value.values() if isinstance(self.value, dict) else [self.value]
        if any(value != value for value in values):
            raise ScaleprepError("Impute cannot fill with NaN, which is itself missing.")

    @property
    def random(self) -> bool:  # type: ignore[override]
        return self.method in _GUESSING

    @property
    def waits(self) -> bool:  # type: ignore[override]
        return self.random or bool(self.by)

    @property
    def iterates(self) -> bool:
        return bool(self.by)

    @property
    def group_fills_(self) -> pa.Table:
        """With `by`, a row for each group: its keys, and its value for each column."""
        learned = self._chain.links[0].learned
        keys = dict(zip(as_names(self.by), _shared(learned).get("keys", ()), strict=False))
        table = pa.table(
            keys | {n: one["fills"][:-1] for n, one in learned.items() if "fills" in one}
        )
        return table.sort_by([(name, "ascending") for name in keys]) if keys else table

    @property
    def fills_(self) -> dict[str, Any]:
        """The overall value for each column, or None if it had no values to learn from."""
        return {name: (fill.to_pylist() or [None])[0] for name, fill in self._each("fill").items()}

    @property
    def selector(self) -> Selector:
        if self.method == "category" and self.columns is None:
            return OfKind(("nominal",))
        if self.method != "constant" or self.columns is not None:
            return super().selector
        if isinstance(self.value, dict):
            return as_selector(list(self.value))
        kinds = {bool: ("boolean",), int: ("numeric",), float: ("numeric",), str: ("nominal",)}
        return OfKind(kinds.get(type(self.value), ("numeric", "nominal", "boolean")))

    def learn_all(self, columns: Sequence[Column], context: Context) -> Learner[dict[str, Learned]]:
        if isinstance(self.value, dict):
            require_columns(self.value, (column.name for column in columns))
        if self.by and columns:
            return self._learn_groups(columns, context)
        if self.method in _GUESSING and columns:
            return self._learn_guesses(columns, context)
        return super().learn_all(columns, context)

    def _learn_groups(
        self, columns: Sequence[Column], context: Context
    ) -> Learner[dict[str, Learned]]:
        by = tuple(dict.fromkeys(as_names(self.by)))
        require_keys(by, context.schema)
        for name in by:
            context.schema[name].require_settled()
        groups = KnownGroups(by, (yield Strata(by)).keys)
        wanted = [column for column in columns if column.name not in by]
        if len(groups) * len(wanted) > MOST_GROUP_FILLS:
            raise ScaleprepError(
                f"{listing(by)} gives {len(groups):,} groups, and with {len(wanted):,} columns "
                f"that is more than {MOST_GROUP_FILLS:,} values to keep, the limit. Choose coarser "
                "groups, or name fewer columns."
            )
        at_once = _MEDIANS_AT_ONCE if self.method == "median" else MOST_GROUP_FILLS
        step = max(1, at_once // max(len(groups), 1))
        parts: list[Learner[Any]] = [
            super().learn_all(columns, context),
            _in_batches([of_groups(self.method, groups, column) for column in wanted], step),
        ]
        learned, found = yield from together(parts)
        for column, own in zip(wanted, found, strict=True):
            if len(fill := learned[column.name]["fill"]):
                own = pa.nulls(len(groups), fill.type) if own is None else own
                learned[column.name]["fills"] = _with_overall(own, fill, column)
        by_class = context.target is not None and context.target.name in by
        _shared(learned).update(keys=groups.keys, by_class=by_class)
        return dict(learned)

    def _learn_guesses(
        self, columns: Sequence[Column], context: Context
    ) -> Learner[dict[str, Learned]]:
        predictors = predictors_of(self.predictors, context, self.default_kinds, ("time",))
        names = tuple(dict.fromkeys(column.name for column in (*columns, *predictors)))
        if len(names) < 2 or not predictors:
            raise ScaleprepError(
                f"There is no other column to work out {names[0]!r} from. Name one in "
                "predictors=, or fill with the mean, median or mode."
            )
        salt, modelled = hashing.salt(self.seed, "impute", context.draws), self.method == "model"
        rows = min(self.rows or (_MODEL_ROWS if modelled else DONORS), SAMPLE_VALUES // len(names))
        parts: list[Learner[Any]] = [
            super().learn_all(columns, context),
            asking(Reservoir(names, rows, salt)),
        ]
        learned, table = yield from together(parts)
        if len(table):
            sample = {name: whole(table[name]) for name in names}
            seed = salt % 2**31 if modelled else None
            _shared(learned)["guesses"] = Guesses.of(sample, columns, predictors, self.k, seed)
        return dict(learned)

    def learn(self, column: Column) -> Learner[Learned]:
        if self.method == "category":
            if column.kind == "numeric" and not pa.types.is_null(column.type):
                raise ScaleprepError(
                    f"{column.name!r} is numeric, so it has no categories. Bin it with Discretize "
                    "first, or mark its gaps with indicator=True."
                )
            fill = arrays.strings([str(self.value or "(missing)")])
            missing, rows = yield Missing(column.name)
        elif self.method == "constant":
            fill = self._constant(column)
            missing, rows = yield Missing(column.name)
        elif self.method == "mode" or column.kind != "numeric":
            fill, missing, rows = yield from _mode(column)
        else:
            fill, missing, rows = yield from (_median if self.method == "median" else _mean)(column)
        if len(fill) and pa.types.is_decimal(column.type):
            fill = in_type(fill, column.type)
        effect = {"filled": missing / max(rows, 1)} if len(fill) else {"no_values_to_learn": True}
        return {"fill": fill, "indicator": self.indicator and missing > 0, "effect": effect}

    def _constant(self, column: Column) -> pa.Array:
        value = self.value.get(column.name) if isinstance(self.value, dict) else self.value
        if value is None:
            value = "missing" if is_text(column.type) else False if column.kind == "boolean" else 0
        try:
            fill = in_type(arrays.single(value), column.type)
            levels = column.levels if column.kind == "ordinal" else None
            if fill.null_count or (levels and fill[0].as_py() not in levels):
                raise ValueError
            if isinstance(value, int | float) and column.kind == "numeric":
                rounding = 1e-3 if pa.types.is_floating(fill.type) else 1e-15
                if not math.isclose(fill[0].as_py(), value, rel_tol=rounding):
                    raise ValueError
        except (BadValue, ValueError, pa.ArrowException):
            raise ScaleprepError(
                f"Impute cannot put {value!r} in the {column.kind} column {column.name!r}. Give a "
                f"value that fits, as in value={{{column.name!r}: ...}}."
            ) from None
        return fill

    def outputs(self, column: Column, learned: Learned | None) -> list[Column]:
        flag = Column(f"{column.name}_missing", pa.bool_(), "boolean", complete=True)
        if learned is None:
            return [column, *[replace(flag, pending=True)] * self.indicator]
        if self.method == "category":
            levels = column.levels if is_text(column.type) else None
            column = replace(column, type=pa.string(), kind="nominal", levels=levels)
        levels = column.levels
        if levels and is_text(column.type):
            levels = tuple(dict.fromkeys([*levels, *learned["fill"].to_pylist()]))
        result = replace(column, levels=levels, complete=len(learned["fill"]) > 0)
        return [result, *[flag] * learned["indicator"]]

    def apply(self, learned: Learned, values: pa.Array) -> Sequence[pa.Array]:
        if self.method == "category" and not is_text(values.type):
            values = as_text(arrays.canonical(arrays.decoded(values)))
        values, fill = (
            arrays.as_numbers(values) if pa.types.is_null(values.type) else values,
            learned["fill"],
        )
        result = filled(values, in_type(fill, values.type)) if len(fill) else values
        return [result, arrays.is_missing(values)] if learned["indicator"] else [result]

    def operations(
        self, columns: Sequence[Column], learned: Mapping[str, Learned] | None, training: bool
    ) -> list[Operation]:
        alone = super().operations(columns, learned, training)
        if learned is None:
            return alone
        shared, made = _shared(learned), []
        rest = {operation.inputs[0]: operation for operation in alone}
        if "keys" in shared:
            groups = KnownGroups(tuple(dict.fromkeys(as_names(self.by))), shared["keys"])
            keys = groups.names if training or not shared["by_class"] else ()
            for name in [name for name in rest if "fills" in learned[name]]:
                fill = partial(
                    filled_by_group, groups, learned[name]["fills"], learned[name]["indicator"]
                )
                made.append(Operation((name, *keys), rest.pop(name).outputs, fill))
        elif "guesses" in shared and (guesses := shared["guesses"]).each:
            own = {
                name: (learned[name]["fill"], learned[name]["indicator"]) for name in guesses.each
            }
            inputs = tuple(dict.fromkeys([*own, *guesses.predictors]))
            outputs = tuple(column for name in own for column in rest.pop(name).outputs)
            made.append(
                Operation(inputs, outputs, partial(filled_by_guesses, guesses, own, inputs))
            )
        # Keys and predictors are read before their own gaps are filled.
        return [*made, *rest.values()]

    def consults(self, learned: Mapping[str, Learned]) -> Sequence[str]:
        shared = _shared(learned)
        if "guesses" in shared:
            return list(shared["guesses"].predictors)
        return as_names(self.by) if "keys" in shared and not shared["by_class"] else ()

    def stored(self, learned: Learned) -> Learned:
        return learned | (
            {"guesses": learned["guesses"].to_plain()} if "guesses" in learned else {}
        )

    def restored(self, stored: Learned) -> Learned:
        return stored | (
            {"guesses": Guesses.from_plain(stored["guesses"])} if "guesses" in stored else {}
        )

    def shown(self, learned: Learned) -> dict[str, Any]:
        groups = {"groups": len(learned["fills"]) - 1} if "fills" in learned else {}
        return {"fill": (learned["fill"].to_pylist() or [None])[0]} | groups

    def carries(self) -> tuple[type, ...]:
        return () if self.waits or self.method == "category" else (Ranks, Moments, Counts)

    def carry(self, learned: Learned, column: Column, result: Any) -> Any:
        fill = learned["fill"]
        return result.filled(in_type(fill, column.type)) if len(fill) else result


def _mean(column: Column) -> Learner[_Fill]:
    moments: Measures = yield Moments(column.name)
    mean = np.array([moments.mean] if moments.count else [], float)
    if pa.types.is_integer(column.type) and moments.is_huge:
        # A fraction would make the column float, and round its values.
        limits = np.iinfo(column.type.to_pandas_dtype())
        mean = np.array([min(max(round(moments.exact_mean), limits.min), limits.max)], limits.dtype)
    return arrays.wrap(mean), int(moments.missing), int(moments.rows)


def _median(column: Column) -> Learner[_Fill]:
    spread = yield from finite_quantiles(column.name, [0.5])
    return arrays.wrap(spread.values), spread.sketch.missing, spread.sketch.rows


def _mode(column: Column) -> Learner[_Fill]:
    tally: Tally = yield from common_values(column.name)
    values, counts = tally.values, tally.counts
    if pa.types.is_floating(values.type):
        finite = np.isfinite(arrays.view(values))
        values, counts = values.filter(arrays.wrap(finite)), counts[finite]
    if not len(values):
        usable = (
            not pa.types.is_floating(values.type) or np.isfinite(arrays.view(tally.least)).all()
        )
        return tally.least if usable else values, tally.missing, tally.rows
    tied = values[: int((counts == counts[0]).sum())]
    first = int(declared_places(column, tied).argmin())
    return tied.take(arrays.single(first)), tally.missing, tally.rows


def _in_batches(learners: list[Learner[Any]], size: int) -> Learner[list[Any]]:
    results = []
    for start in range(0, len(learners), size):
        results += yield from together(learners[start : start + size])
    return results


def _with_overall(found: pa.Array, fill: pa.Array, column: Column) -> pa.Array:
    """A value for each group and then the overall one, which also serves groups that have none."""
    if pa.types.is_floating(found.type) and pa.types.is_integer(fill.type):
        found = rounded(found, fill.type)
    if found.type != fill.type:
        found, fill = in_type(found, column.type), in_type(fill, column.type)
    return in_type(pa.concat_arrays([pc.fill_null(found, fill[0]), fill]), column.type)


def _shared(learned: Mapping[str, Learned]) -> Learned:
    """What all the columns have in common is kept once, with the first."""
    return next(iter(learned.values()), {})
