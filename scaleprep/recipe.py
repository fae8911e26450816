"""Pipelines written as TOML."""

import posixpath
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from scaleprep.config import MB
from scaleprep.dataset import Dataset, read
from scaleprep.errors import ScaleprepError, unknown
from scaleprep.formats.files import FORMATS, PathLike, find, suffixes
from scaleprep.formats.text.stream import Text
from scaleprep.pipeline import Pipeline
from scaleprep.steps.base import Step, step_from_plain
from scaleprep.steps.join import READ_OPTIONS, Join
from scaleprep.validation import checked

MOST_BYTES = 16 * MB
_KEYS = {
    "target": str,
    "keep": str | list[str],
    "data": str,
    "inputs": dict[str, str | list[str] | dict[str, Any]],
    "join": list[dict[str, Any]],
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
    data: Any = None
    """The source of the main table, if the recipe names one."""

    @classmethod
    def load(cls, path: PathLike, *, inputs: Mapping[str, Any] | None = None) -> "Recipe":
        """Read and check a recipe file, whose paths start from its own folder."""
        file, *others = find([path])
        if others or file.size > MOST_BYTES or suffixes(file.path)[0] in FORMATS:
            raise ScaleprepError(
                f"{path} is not a recipe, which is one TOML file of at most 16 MB. It comes before "
                "the data."
            )
        text = Text.of(file, None).head(MOST_BYTES).decode("utf-8-sig", "replace")
        # A message's name for a web address lacks the password that its neighbours need too.
        on_web = file.path.startswith(("http://", "https://"))
        folder = posixpath.dirname(file.path.split("?")[0] if on_web else str(file))
        try:
            return cls.parse(text, inputs=inputs, folder=folder)
        except ScaleprepError as error:
            raise ScaleprepError(f"In {file}: {error}") from None

    @classmethod
    def parse(
        cls, text: str, *, inputs: Mapping[str, Any] | None = None, folder: str = ""
    ) -> "Recipe":
        """Check a recipe's steps, arguments and options. Columns are checked when data is given.

        `inputs` replaces the paths of the tables that it names. Its own start from `folder`.
        """
        try:
            table = tomllib.loads(text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise ScaleprepError(f"The recipe is not valid TOML: {error}.") from None
        for key, value in table.items():
            if key not in _KEYS:
                raise unknown("recipe key", key, _KEYS)
            if key in ("step", "join") and isinstance(value, dict):
                raise ScaleprepError(f"Each {key} starts with [[{key}]], in double brackets.")
            checked("the recipe", key, value, _KEYS[key])
        options = _read_options("[read]", table.get("read", {}))
        written = [{"use": "join"} | one for one in table.get("join", ())] + table.get("step", [])
        if not written:
            raise ScaleprepError('The recipe has no steps. Add one: [[step]], then use = "impute".')
        tables = _Tables(table.get("inputs", {}), inputs or {}, folder)
        steps = [_step(number, step, tables) for number, step in enumerate(written, 1)]
        data, own = tables.find(table["data"]) if "data" in table else (None, {})
        for name in (name for name in inputs or () if name not in tables.used):
            raise unknown("input", name, tables.used)
        pipeline = Pipeline(steps, keep=table.get("keep"))
        return cls(pipeline, table.get("target"), options | own, data)

    def read(self, source: Any = None, **options: Any) -> Dataset:
        """Open data with the recipe's `[read]` options. Those given here add to them, or win.

        The default source is the recipe's own `data`.
        """
        source = self.data if source is None else source
        if source is None:
            raise ScaleprepError("Name the data: a file, folder, glob or URL.")
        merged = dict(self.read_options)
        if isinstance(merged.get("missing"), list):
            merged["missing"] = {"*": merged["missing"]}
        for name, value in options.items():
            both = isinstance(value, dict) and isinstance(merged.get(name), dict)
            merged[name] = merged[name] | value if both else value
        return read(source, **merged)


class _Tables:
    """The tables under `[inputs]`, each with its source and its options for `read`."""

    def __init__(self, declared: Mapping[str, Any], given: Mapping[str, Any], folder: str) -> None:
        self.given, self.folder = given, folder
        self.used: set[str] = set()
        self.declared: dict[str, tuple[Any, dict[str, Any]]] = {}
        for name, entry in declared.items():
            if error := _misplaced(name) if name != "data" else None:
                raise error
            options = dict(entry) if isinstance(entry, dict) else {"path": entry}
            path = options.pop("path", None)
            if path is None and name not in given:
                raise ScaleprepError(f"The input {name!r} needs a path, or --input {name}=PATH.")
            self.declared[name] = path, _read_options(f"[inputs.{name}]", options)

    def find(self, named: Any) -> tuple[Any, dict[str, Any]]:
        """The source and the options of an input's name, or else of a path."""
        named = checked("the recipe", "a table", named, str | list[str])
        if isinstance(named, list) or named not in self.declared:
            return self._located(named), {}
        path, options = self.declared[named]
        return self.replaced(named, self._located(path) if path else path), options

    def replaced(self, name: str, source: Any) -> Any:
        self.used.add(name)
        return self.given.get(name, source)

    def _located(self, path: Any) -> Any:
        if isinstance(checked("the recipe", "path", path, str | list[str]), list):
            return [self._located(one) for one in path]
        return path if "://" in path or path[:1] == "~" else posixpath.join(self.folder, path)


def _read_options(heading: str, options: dict[str, Any]) -> dict[str, Any]:
    for option in options:
        if option not in READ_OPTIONS:
            raise _misplaced(option) or unknown(f"{heading} option", option, READ_OPTIONS)
    return options


def _join(table: dict[str, Any], tables: _Tables) -> Step:
    source, options = tables.find(named := table["table"])
    found = {"name": named} if isinstance(named, str) and named in tables.declared else {}
    step = step_from_plain(found | table | {"table": source})
    assert isinstance(step, Join)
    step.table = tables.replaced(str(step.name), source)
    step.read = options | (step.read or {}) or None
    return step


def _step(number: int, table: dict[str, Any], tables: _Tables) -> Step:
    try:
        joins = table.get("use") == "join" and "table" in table
        return _join(table, tables) if joins else step_from_plain(table)
    except ScaleprepError as error:
        misplaced = next(filter(None, map(_misplaced, table)), None)
        raise ScaleprepError(f"Step {number}: {misplaced or error}") from None


def _misplaced(key: str) -> ScaleprepError | None:
    """In TOML, a key belongs to the heading above it."""
    if key not in ("target", "keep", "data"):
        return None
    return ScaleprepError(f"Move {key} to the top of the recipe, above every [heading].")
