"""Pipelines written as TOML."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from inspect import signature
from typing import Any

from scaleprep.config import MB
from scaleprep.dataset import Dataset, read
from scaleprep.errors import ScaleprepError, unknown
from scaleprep.formats.files import FORMATS, PathLike, find, suffixes
from scaleprep.formats.text.stream import Text
from scaleprep.pipeline import Pipeline
from scaleprep.steps.base import Step, step_from_plain
from scaleprep.validation import checked

MOST_BYTES = 16 * MB
_KEYS = {
    "target": str,
    "keep": str | list[str],
    "read": dict[str, Any],
    "step": list[dict[str, Any]],
}


@dataclass(frozen=True)
class Recipe:
    """A pipeline, its target, and how its input is read.

    >>> recipe = Recipe.parse('''
    ... target = "late"
    ... [[step]]
    ... use = "impute"
    ... method = "median"
    ... ''')
    >>> data = recipe.read({"x": [1, None, 2, 9], "late": [0, 1, 0, 1]})
    >>> recipe.pipeline.fit(data, recipe.target).steps[0].fills_
    {'x': 2}
    """

    pipeline: Pipeline
    target: str | None
    read_options: Mapping[str, Any]

    @classmethod
    def load(cls, path: PathLike) -> "Recipe":
        """Read and check a recipe file."""
        file, *others = find([path])
        if others or file.size > MOST_BYTES or suffixes(file.path)[0] in FORMATS:
            raise ScaleprepError(
                f"{path} is not a recipe, which is one TOML file of at most 16 MB. It comes before "
                "the data."
            )
        text = Text.of(file, None).head(MOST_BYTES).decode("utf-8-sig", "replace")
        try:
            return cls.parse(text)
        except ScaleprepError as error:
            raise ScaleprepError(f"In {file}: {error}") from None

    @classmethod
    def parse(cls, text: str) -> "Recipe":
        """Check a recipe's steps, arguments and options. Columns are checked when data is given."""
        try:
            table = tomllib.loads(text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise ScaleprepError(f"The recipe is not valid TOML: {error}.") from None
        for key, value in table.items():
            if key not in _KEYS:
                raise unknown("recipe key", key, _KEYS)
            if key == "step" and isinstance(value, dict):
                raise ScaleprepError("Each step starts with [[step]], in double brackets.")
            checked("the recipe", key, value, _KEYS[key])
        options, accepted = table.get("read", {}), list(signature(read).parameters)[1:]
        for option in options:
            if option not in accepted:
                raise _misplaced(option) or unknown("[read] option", option, accepted)
        if not table.get("step"):
            raise ScaleprepError('The recipe has no steps. Add one: [[step]], then use = "impute".')
        steps = [_step(number, step) for number, step in enumerate(table["step"], 1)]
        return cls(Pipeline(steps, keep=table.get("keep")), table.get("target"), options)

    def read(self, source: Any, **options: Any) -> Dataset:
        """Open data with the recipe's `[read]` options. Those given here add to them, or win."""
        merged = dict(self.read_options)
        if isinstance(merged.get("missing"), list):
            merged["missing"] = {"*": merged["missing"]}
        for name, value in options.items():
            both = isinstance(value, dict) and isinstance(merged.get(name), dict)
            merged[name] = merged[name] | value if both else value
        return read(source, **merged)


def _step(number: int, table: dict[str, Any]) -> Step:
    try:
        return step_from_plain(table)
    except ScaleprepError as error:
        misplaced = next(filter(None, map(_misplaced, table)), None)
        raise ScaleprepError(f"Step {number}: {misplaced or error}") from None


def _misplaced(key: str) -> ScaleprepError | None:
    """In TOML, a key belongs to the heading above it."""
    if key not in ("target", "keep"):
        return None
    return ScaleprepError(f"Move {key} to the top of the recipe, above every [heading].")
