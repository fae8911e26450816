"""A pipeline as a scikit-learn transformer, for tables that fit in memory."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from scaleprep import arrays
from scaleprep.dataset import Dataset, read
from scaleprep.engine.graphs import collect
from scaleprep.engine.plan import Plan
from scaleprep.errors import ScaleprepError, listing, unknown
from scaleprep.formats.memory import whole
from scaleprep.schema import holds_numbers
from scaleprep.steps.classifier import Classifier

if TYPE_CHECKING:
    from scaleprep.pipeline import Pipeline


class InvalidInput(ScaleprepError, ValueError):
    """Also a ValueError, which is what scikit-learn's tools expect."""


class PipelineTransformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """What `Pipeline.to_sklearn` gives. Steps' arguments are parameters, as in `scale__method`.

    After a fit, `pipeline_` is a fitted copy of the pipeline.
    """

    def __init__(self, pipeline: "Pipeline") -> None:
        self.pipeline = pipeline

    def fit(self, X: Any, y: Any = None) -> Self:
        self._training_view(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> NDArray[Any]:
        """The training view, with every row: those that a step drops are only not learned from."""
        plan = self._training_view(X, y)
        kept = tuple(operation for operation in plan.operations if not operation.filters)
        return self._matrix(replace(plan, operations=kept))

    def transform(self, X: Any) -> NDArray[Any]:
        check_is_fitted(self)
        with _as_value_errors():
            return self._matrix(self.pipeline_.transform(self._table(X, reset=False))._plan)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        check_is_fitted(self)
        names = self._names_out
        if input_features is not None:
            given = list(input_features)
            if hasattr(self, "feature_names_in_") and given != self._names_in:
                raise InvalidInput("input_features is not equal to feature_names_in_.")
            if len(given) != len(self._names_in):
                raise InvalidInput(
                    "input_features should have length equal to the number of features, "
                    f"{len(self._names_in)}."
                )
            renamed = dict(zip(self._names_in, given, strict=True))
            names = [renamed.get(name, name) for name in names]
        return np.array(names, object)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        nested = {
            f"{name}__{argument}": value
            for name, index in (self._places() if deep else {}).items()
            for argument, value in self.pipeline[index].arguments().items()
        }
        return {"pipeline": self.pipeline} | nested

    def set_params(self, **params: Any) -> Self:
        self.pipeline = params.pop("pipeline", self.pipeline)
        known, places = self.get_params(), self._places()
        changes: dict[int, dict[str, Any]] = {}
        with _as_value_errors():
            for key, value in params.items():
                if key not in known:
                    raise unknown("parameter", key, known)
                name, _, argument = key.partition("__")
                if value is not known[key]:
                    changes.setdefault(places[name], {})[argument] = value
            for index, arguments in changes.items():
                self.pipeline.steps[index] = replace(self.pipeline[index], **arguments)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _places(self) -> dict[str, int]:
        """Each step's name. The second of a kind is like "scale-2"."""
        places: dict[str, int] = {}
        seen: Counter[str] = Counter()
        for index, step in enumerate(getattr(self.pipeline, "steps", ())):
            seen[name := step.recipe_name] += 1
            places[name if seen[name] == 1 else f"{name}-{seen[name]}"] = index
        return places

    def _training_view(self, X: Any, y: Any) -> Plan:
        with _as_value_errors():
            table, target = self._table(X, reset=True), None
            # Several targets are for whatever comes next: no step could use them.
            if y is not None and np.asarray(y).shape[1:] in ((), (1,)):
                target, labels = "y", np.asarray(y).ravel()
                if len(labels) != len(table):
                    raise ScaleprepError(f"X has {len(table):,} rows and y has {len(labels):,}.")
                while target in table.column_names:
                    target += "_"
                table = table.append_column(target, _column(target, labels))
            pipeline = self.pipeline._copy()
            plan = pipeline.fit_transform(table, target)._plan
            if any(operation.repeats for operation in plan.operations):
                raise _changes_rows()
            self._adopt(pipeline)
            return plan

    def _adopt(self, pipeline: "Pipeline") -> None:
        chain = pipeline._chain
        if any(isinstance(step, Classifier) for step in pipeline.steps):
            raise ScaleprepError(
                "to_sklearn gives a transformer. Take the classifier out, and put one of "
                "scikit-learn's after the result."
            )
        schema = chain.training.schema
        data = read(schema.to_arrow().empty_table())
        plan = chain.applied(data, replace(data._plan, schema=schema))
        if any(operation.filters for operation in plan.operations):
            raise _changes_rows()
        self.pipeline_ = pipeline
        self._names_in = [name for name in schema if name not in chain.roles.labels]
        self._names_out = [name for name in plan.schema if name not in chain.carried]
        self.n_features_in_ = len(self._names_in)

    @classmethod
    def of(cls, pipeline: "Pipeline") -> Self:
        """Fitted if the pipeline is, and unaffected by what becomes of it."""
        adapter = cls(pipeline._copy())
        if hasattr(pipeline, "passes_"):
            fitted = pipeline._copy()
            fitted._adopt(pipeline._chain)
            adapter._adopt(fitted)
            adapter.feature_names_in_ = np.array(adapter._names_in, object)
        return adapter

    def _table(self, X: Any, reset: bool) -> pa.Table:
        if type(X) in (Dataset, dict, str):
            raise ScaleprepError(
                "X must be an array or a data frame. Convert it, or use the Pipeline itself."
            )
        if hasattr(X, "columns"):
            if hasattr(X, "iloc"):  # A named index would be read as a column.
                X = X.reset_index(drop=True)
            validate_data(self, X, reset=reset, skip_check_array=True)
            table = read(X).to_arrow()
            return table if reset else table.rename_columns(self._names_in)
        # NumPy would turn the numbers in a list with any text into text.
        mixed = isinstance(X, list) and np.asarray(X).dtype.kind == "U"
        dtype = object if mixed else None
        X = validate_data(self, X, reset=reset, dtype=dtype, ensure_all_finite=False)
        names = [f"x{index}" for index in range(X.shape[1])] if reset else self._names_in
        return pa.table({name: _column(name, X[:, i]) for i, name in enumerate(names)})

    def _matrix(self, plan: Plan) -> NDArray[Any]:
        """Floats, or objects if some column is still not numbers."""
        with _as_value_errors():
            table = collect(plan.select(self._names_out))
        numeric = [holds_numbers(stored) for stored in table.schema.types]
        out = np.empty(table.shape, np.float64 if all(numeric) else object, order="F")
        for index, column in enumerate(table.columns):
            out[:, index] = arrays.floats(whole(column)) if numeric[index] else column.to_pylist()
        return out


def _column(name: str, values: NDArray[Any]) -> pa.Array:
    try:
        return pa.array(values, from_pandas=values.dtype == object)
    except (pa.ArrowException, TypeError):
        found = sorted({type(value).__name__ for value in values})
        raise TypeError(
            f"{name!r} mixes {listing(found)}. An argument must be a string throughout a column, "
            "or a number throughout."
        ) from None


def _changes_rows() -> ScaleprepError:
    return ScaleprepError(
        "A scikit-learn transformer gives a row for each row, and this pipeline filters or "
        "resamples them. Apply such steps beforehand."
    )


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except ScaleprepError as error:
        raise InvalidInput(str(error)) from None
