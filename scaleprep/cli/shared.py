"""The options that commands share."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from typing import Annotated, Any

from cyclopts import App, Group, Parameter

import scaleprep as sp
from scaleprep.errors import ScaleprepError

app = App(
    name="scaleprep",
    help="Preprocessing for tables too big for memory. Try: scaleprep demo",
    version=sp.__version__,
    default_parameter=Parameter(negative=(), show_default=False),
    help_format="plaintext",
    suppress_keyboard_interrupt=False,
)
Texts = Annotated[list[str] | None, Parameter(allow_leading_hyphen=True, json_list=False)]
Output = Annotated[str, Parameter(name=["--output", "-o"])]
OptionalOutput = Annotated[str | None, Parameter(name=["--output", "-o"])]
Inputs = Annotated[
    list[str] | None,
    Parameter(
        name="--input",
        json_list=False,
        help="NAME=PATH replaces a named table. Repeat it for more.",
    ),
]
Json = Annotated[bool, Parameter(name="--json")]


def split(values: list[str] | None) -> list[str] | None:
    """Lists may be given with commas or by repeating the option. `\\,` is a comma in a name."""
    if values is None:
        return None
    return [part.replace("\\,", ",") for value in values for part in re.split(r"(?<!\\),", value)]


def assigned(entries: list[str] | None, usage: str = "--input takes NAME=PATH") -> dict[str, str]:
    found: dict[str, str] = {}
    for entry in entries or ():
        name, _, value = entry.partition("=")
        if not name or not value or name in found:
            raise ScaleprepError(f"{usage}, each name once, not {entry!r}.")
        found[name] = value
    return found


@Parameter(name="*", group=Group("Reading", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Reading:
    format: str | None = None
    """parquet, csv, arff, jsonl, arrow, xlsx or baskets. By default the extension says."""
    columns: Texts = None
    """Only these columns, separated by commas."""
    types: Texts = None
    """COLUMN=KIND, or COLUMN=S,M,L for an ordinal column. Repeat it for more columns."""
    missing: Texts = None
    """VALUE or COLUMN=VALUE that means missing. Separate several values with commas."""
    separator: str | None = None
    """The character between fields, or "tab"."""
    decimal: str | None = None
    """The decimal mark: . or ,"""
    encoding: str | None = None
    """The text encoding, such as cp1252."""
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    """Whether the first row holds the names."""
    names: Texts = None
    """Names for the columns, separated by commas."""
    date_order: str | None = None
    """dmy, mdy or ymd."""
    quote: str | None = None
    """The character around fields, or "none"."""
    escape: str | None = None
    """A backslash if one comes before each quote inside a field, or "none"."""
    skip: int | None = None
    """The number of lines above the header."""
    footer: int | None = None
    """The number of lines below the last row, such as totals or notes."""
    sheet: str | None = None
    """The worksheet of a workbook."""
    block_rows: int | None = None
    """The most rows in a block."""

    def options(self) -> dict[str, Any]:
        """The options that were given, as `read` takes them."""
        given = asdict(self) | {"columns": split(self.columns), "names": split(self.names)}
        given |= {"types": self._types(), "missing": self._missing()}
        return {name: value for name, value in given.items() if value is not None}

    def each(self, paths: list[str]) -> "list[sp.Dataset]":
        """Several tables. An option that names a column applies to those that have it."""
        from scaleprep.schema import require_columns

        options = self.options()
        by_column = {
            key: options.pop(key) for key in ("columns", "types", "missing") if key in options
        }
        headers = [["*", *sp.read(path, **options)._names] for path in paths]
        for given in by_column.values():
            require_columns(given, (name for header in headers for name in header))

        def within(header: list[str], given: Any) -> Any:
            names = [name for name in given if name in header]
            return names if isinstance(given, list) else {name: given[name] for name in names}

        return [
            sp.read(path, **options, **{key: within(header, one) for key, one in by_column.items()})
            for path, header in zip(paths, headers, strict=True)
        ]

    def _types(self) -> dict[str, Any] | None:
        types: dict[str, Any] = {}
        for entry in self.types or ():
            pairs = split([entry]) or []
            for pair in pairs if all("=" in pair for pair in pairs) else [entry]:
                name, equals, declared = pair.partition("=")
                if not equals:
                    raise ScaleprepError(f"--types takes COLUMN=KIND, not {entry!r}.")
                types[name] = split([declared]) if "," in declared else declared
        return types or None

    def _missing(self) -> dict[str, list[str]] | None:
        missing: dict[str, list[str]] = {}
        for entry in self.missing or ():
            name, _, values = entry.rpartition("=")
            missing.setdefault(name or "*", []).extend(split([values]) or ())
        return missing or None


@Parameter(name="*", group=Group("Running", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class Running:
    scheduler: str | None = None
    """The address of a Dask scheduler. Without it, work runs on threads."""
    workers: int | None = None
    """How many threads to use. The default is one for each core."""
    memory: str | None = None
    """Size blocks and threads to fit this much memory, such as 2GB."""
    progress: Annotated[bool | None, Parameter(negative="--no-progress")] = None
    """Draw progress bars. The default is to draw them on a terminal."""

    @contextmanager
    def applied(self) -> Iterator[None]:
        with ExitStack() as stack:
            settings = sp.settings(workers=self.workers, memory=self.memory, progress=self.progress)
            stack.enter_context(settings)
            if self.scheduler is not None:
                stack.enter_context(_connected(self.scheduler))
            yield


def _connected(address: str) -> Any:
    from distributed import Client

    try:
        return Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise ScaleprepError(
            f"Cannot reach a Dask scheduler at {address!r} ({error}). Check the address, and that "
            "the scheduler is running."
        ) from None


READING, RUNNING = Reading(), Running()


def sources(paths: tuple[str, ...]) -> list[str]:
    if not paths:
        raise ScaleprepError("Name the data: a file, folder, glob or URL.")
    return list(paths)


def print_json(value: Any) -> None:
    print(json.dumps(_finite(value), indent=2, default=str))


def _finite(value: Any) -> Any:
    """JSON has no infinity, so it becomes text, and NaN becomes null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value
