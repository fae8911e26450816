"""The options that commands share."""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, Group, Parameter

import scaleprep as sp
from scaleprep.errors import ScaleprepError
from scaleprep.views.terminal import as_json

if TYPE_CHECKING:
    from scaleprep.engine.record import Run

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
RECORDING: "ContextVar[Run | None]" = ContextVar("scaleprep run record", default=None)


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
    """A Dask scheduler's address, or "local" for processes here. The default is threads."""
    tls: str | None = None
    """A folder from scaleprep certificates, to connect with mutual TLS."""
    wait: float | None = None
    """How many seconds a cluster may be without workers. The default is 60."""
    workers: int | None = None
    """How many threads or local processes to use. The default is one for each core."""
    memory: str | None = None
    """Keep the job under this much memory, such as 2GB."""
    progress: Annotated[bool | None, Parameter(negative="--no-progress")] = None
    """Draw progress bars. The default is to draw them on a terminal."""
    resume: bool = False
    """Continue from the passes and parts that a stopped run of this command finished."""
    cache: str | None = None
    """Keep each file's summaries in this folder, and read only new or changed files."""
    log: bool = False
    """Print timed lines on standard error, in place of progress bars."""
    record: str | None = None
    """Write a JSON record of the run to this file, even if it fails."""
    shares: Annotated[bool, Parameter(negative="--no-shares")] = True
    """Count rows, missing values and unseen values for the record, in one more pass."""

    @contextmanager
    def applied(self) -> Iterator[None]:
        if self.scheduler is None and (self.tls is not None or self.wait is not None):
            raise ScaleprepError("--tls and --wait are for a cluster. Add --scheduler ADDRESS.")
        with ExitStack() as stack:
            bars = False if self.log else self.progress
            stack.enter_context(
                sp.settings(workers=self.workers, memory=self.memory, progress=bars, strict=True)
            )
            if self.log:
                stack.enter_context(_logged())
            if self.scheduler is not None:
                from scaleprep.engine.connection import connect

                stack.enter_context(connect(self.scheduler, tls=self.tls, wait=self.wait))
            if self.cache is not None:
                from scaleprep.engine.keeping import cached

                stack.enter_context(cached(self.cache))
            yield
            if run := RECORDING.get():
                run.count()  # While the cluster is still there to do it.


@contextmanager
def _logged() -> Iterator[None]:
    import logging

    logger, handler = logging.getLogger("scaleprep"), logging.StreamHandler(sys.stderr)
    formatter = logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
    formatter.converter = time.gmtime
    handler.setFormatter(formatter)
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


READING, RUNNING = Reading(), Running()


def sources(paths: tuple[str, ...]) -> list[str]:
    if not paths:
        raise ScaleprepError("Name the data: a file, folder, glob or URL.")
    return list(paths)


def print_json(value: Any) -> None:
    print(as_json(value))
