"""What every step must do."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from unittest.mock import patch

import pyarrow as pa
from numpy.testing import assert_equal

from scaleprep.dataset import Data, read
from scaleprep.errors import ScaleprepError, unknown
from scaleprep.formats import source
from scaleprep.pipeline import Pipeline, load
from scaleprep.schema import is_text, kind_of, require_columns
from scaleprep.steps.base import MatrixStep, Step, step_from_plain
from scaleprep.testing.tables import assert_same, example_table, sent


@dataclass(frozen=True)
class _Trial:
    step: Step
    table: pa.Table
    other: pa.Table
    """Fewer and different rows."""
    target: str
    needs_classes: bool
    folder: Path

    def fitted(self) -> Step:
        return self.step.fit(self.table, self.target)


@contextmanager
def _refused(*words: str) -> Iterator[None]:
    try:
        yield
    except ScaleprepError as error:
        assert all(word in str(error) for word in words), f"{words} are not all in: {error}"
    else:
        raise AssertionError(f"No ScaleprepError with {words} was raised.")


def block_size_and_tasks_change_nothing(trial: _Trial) -> None:
    expected = trial.step.fit_transform(trial.table, trial.target).to_arrow()
    with patch.object(source, "LEAST_TASK_BYTES", 64):
        result = trial.step.fit_transform(read(trial.table, block_rows=7), trial.target)
        assert_same(result, expected, 1e-9)


def fits_on_and_applies_to_next_to_nothing(trial: _Trial) -> None:
    step, table = trial.step, trial.table
    for few in (table.slice(0, 0), table.slice(0, 1)):
        if isinstance(step, MatrixStep):
            with _refused("rows"):
                step.fit(few, trial.target)
        elif trial.needs_classes:
            with _refused("two classes"):
                step.fit(few, trial.target)
        else:
            assert_equal(len(step.fit_transform(few, trial.target).to_arrow()), len(few))
            assert_equal(len(step.transform(table).to_arrow()), len(table))
        assert_equal(len(trial.fitted().transform(few).to_arrow()), len(few))


def columns_with_no_values(trial: _Trial) -> None:
    step, table = trial.step, trial.table
    for typed in (True, False):
        empty = {field.name: pa.nulls(4, field.type if typed else None) for field in table.schema}
        if isinstance(step, MatrixStep):
            trial.fitted()
            words = (*map(repr, step.columns_[:2]), "Impute")
            with _refused(*words):
                step.transform(empty).to_arrow()
            with _refused(*words):
                step.fit(empty, trial.target)
            continue
        labels = {trial.target: list("abab")} if trial.needs_classes else {}
        result = step.fit_transform(empty | labels, trial.target)
        drops = trial.needs_classes and any(one.filters for one in result._plan.operations)
        assert len(result.to_arrow()) == 4 or drops, "Rows with no values were lost."
        expected = trial.fitted().transform(table).to_arrow().schema.types
        assert_equal(step.transform(empty).to_arrow().schema.types, expected)


def new_data_keeps_its_rows_and_needs_no_target(trial: _Trial) -> None:
    trained = trial.step.fit_transform(trial.table, trial.target).schema.names
    new = trial.other.drop_columns(trial.target)
    for field in new.schema:
        if is_text(field.type) and kind_of(field.type) == "nominal":
            new = new.drop_columns(field.name).append_column(field.name, [["new"] * len(new)])
    result = trial.step.transform(new).to_arrow()
    assert_equal(len(result), len(new))
    assert_equal(result.column_names, [name for name in trained if name != trial.target])


def the_target_kept_and_foreign_columns_come_through(trial: _Trial) -> None:
    table, numbers = trial.table, range(len(trial.table))
    foreign = {
        "kept number": list(numbers),
        "kept price": [Decimal(i) / 100 for i in numbers],
        "nested": [{"a": [i, None]} for i in numbers],
    }
    for name, values in foreign.items():
        table = table.append_column(name, [values])
    prep = Pipeline([trial.step], keep=["kept number", "kept price"]).fit(table, trial.target)
    kept = [trial.target, *foreign]
    assert_same(prep.transform(table).to_arrow().select(kept), table.select(kept))


def what_is_saved_transforms_alike(trial: _Trial) -> None:
    step, path = trial.fitted(), trial.folder / "step.scaleprep"
    step.save(path)
    loaded = load(path)
    assert type(loaded) is type(step), f"Another step is already named {step.recipe_name!r}."
    assert_same(loaded.transform(trial.other), step.transform(trial.other))
    assert_equal(str(loaded.summary()), str(step.summary()))


def it_can_be_sent_to_workers(trial: _Trial) -> None:
    result = trial.step.fit_transform(trial.table, trial.target)
    plan = replace(result._plan, operations=sent(result._plan.operations))
    assert_same(result._with(plan), result)


def the_output_is_written_as_it_is_computed(trial: _Trial) -> None:
    result, path = trial.step.fit_transform(trial.table, trial.target), trial.folder / "out"
    result.write(path)
    assert_same(path, result)
    written, computed = ([c.kind for c in data.schema.values()] for data in (read(path), result))
    assert_equal(written, computed)


def the_recipe_form_is_the_same_step(trial: _Trial) -> None:
    plain = trial.step.to_plain()
    again = step_from_plain(plain).to_plain()
    assert again == plain, f"{plain} came back as {again}."


def a_refit_leaves_earlier_results_alone(trial: _Trial) -> None:
    result = trial.step.fit_transform(trial.table, trial.target)
    before = result.to_arrow()
    trial.step.fit(trial.other, trial.target)
    assert_same(result, before)


def it_must_be_fitted_first(trial: _Trial) -> None:
    with _refused("not fitted"):
        trial.step.transform(trial.table)


STEP_CHECKS: dict[str, Callable[[_Trial], None]] = {
    check.__name__: check
    for check in (
        block_size_and_tasks_change_nothing,
        fits_on_and_applies_to_next_to_nothing,
        columns_with_no_values,
        new_data_keeps_its_rows_and_needs_no_target,
        the_target_kept_and_foreign_columns_come_through,
        what_is_saved_transforms_alike,
        it_can_be_sent_to_workers,
        the_output_is_written_as_it_is_computed,
        the_recipe_form_is_the_same_step,
        a_refit_leaves_earlier_results_alone,
        it_must_be_fitted_first,
    )
}


def check_step(
    step: Step,
    data: Data = None,
    target: str = "label",
    *,
    needs_classes: bool = False,
    only: str | Iterable[str] | None = None,
) -> None:
    """Raise an AssertionError, naming the check, unless the step does what every step must.

    Args:
        step: It is copied, not fitted.
        data: A few hundred rows that the step has work to do on. The default is `example_table`.
        target: A column of the data.
        needs_classes: The step should refuse a target with fewer than two classes.
        only: Names from `STEP_CHECKS`. The default is all.

    >>> import scaleprep as sp
    >>> check_step(sp.Scale(), only="what_is_saved_transforms_alike")
    """
    table = example_table() if data is None else read(data).to_arrow()
    require_columns([target], table.column_names)
    other = example_table(99, seed=2) if data is None else table[::-2]
    for name in STEP_CHECKS if only is None else [only] if isinstance(only, str) else only:
        if name not in STEP_CHECKS:
            raise unknown("check", name, STEP_CHECKS)
        with tempfile.TemporaryDirectory() as folder:
            trial = _Trial(replace(step), table, other, target, needs_classes, Path(folder))
            try:
                STEP_CHECKS[name](trial)
            except Exception as error:
                raise AssertionError(f"{step!r} fails {name}: {error!r}") from error
