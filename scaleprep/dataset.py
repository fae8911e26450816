"""`read`, and the lazy table that it returns."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

import pyarrow as pa
from numpy.typing import DTypeLike

from scaleprep.config import size_in_bytes
from scaleprep.engine import frames, graphs, journal, keeping, planner
from scaleprep.engine.plan import Plan
from scaleprep.engine.shuffle import shuffled
from scaleprep.engine.write import Output, write
from scaleprep.errors import ScaleprepError, unknown
from scaleprep.formats import memory
from scaleprep.formats.files import File, PathLike, find
from scaleprep.formats.output import Destination
from scaleprep.formats.sinks import Shape
from scaleprep.formats.source import Options
from scaleprep.reading import Declarations, Reader, Training, as_declared
from scaleprep.schema import KINDS, Kind, Schema, Value, require_columns
from scaleprep.selectors import Columns, as_names, as_selector
from scaleprep.summaries import Rows
from scaleprep.summaries.base import asking
from scaleprep.training import Batches
from scaleprep.validation import at_least, checked

if TYPE_CHECKING:
    import dask.dataframe as dd
    import pandas as pd

Data: TypeAlias = "Dataset | Any"
"""A `Dataset`, or anything that `read` takes."""


class Dataset:
    """A lazy, immutable table that keeps its row order. Get one from `read` or from a step.

    >>> data = read({"x": [1, 2, 3], "color": ["red", "blue", "red"]})
    >>> data.count(), data.schema.names
    (3, ['x', 'color'])
    """

    def __init__(
        self,
        reader: Reader,
        plan: Plan | None = None,
        carried: frozenset[str] = frozenset(),
        joined: Sequence[File] = (),
    ) -> None:
        self._reader = reader
        self._derived = plan
        self._carried = carried
        """The columns that a pipeline kept or had as its target, which are not features."""
        self._joined = joined
        """The files of the other tables that went into it."""

    def _with(
        self, plan: Plan, carried: Iterable[str] = (), joined: Iterable[File] = ()
    ) -> "Dataset":
        return Dataset(self._reader, plan, self._carried.union(carried), [*self._joined, *joined])

    def _like(self, training: Training) -> "Dataset":
        """The same rows, read as the training data was."""
        if self._derived is None:
            return Dataset(self._reader.like(training))
        return self._with(as_declared(self._plan, training.wanted()))

    @property
    def _files(self) -> list[File]:
        """All that it is made from, which no output may replace."""
        return [*self._reader.files, *self._joined]

    @property
    def _plan(self) -> Plan:
        journal.note_input(self._reader)
        return self._derived or self._reader.plan

    @property
    def _names(self) -> list[str]:
        """The names alone, which cost no pass over text."""
        journal.note_input(self._reader)
        return self._derived.schema.names if self._derived else self._reader.names

    def __repr__(self) -> str:
        where = self._reader if self._reader.files else "memory"
        return f"<Dataset of {len(self._names):,} columns from {where}>"

    @property
    def schema(self) -> Schema:
        """The columns. For text files, the first use reads every row to settle their kinds.

        >>> read({"x": [0.5]}).schema["x"].kind
        'numeric'
        """
        return self._plan.schema

    def count(self) -> int:
        """The number of rows.

        >>> read({"x": [5, 6]}).count()
        2
        """
        rows: int = planner.learn(self._plan, asking(Rows()))
        return rows

    def head(self, n: int = 5) -> pa.Table:
        """The first rows, as an Arrow table.

        >>> read({"x": range(100)}).head(2).to_pydict()
        {'x': [0, 1]}
        """
        plan = replace(self._plan, block_rows=min(max(n, 1024), self._plan.block_rows or 1 << 62))
        first = next(frames.batches(plan, n), None) if at_least("n", n, 0) else None
        return pa.Table.from_batches([first] if first else [], plan.schema.to_arrow())

    @overload
    def batches(
        self, rows: int | None = None, *, format: Literal["arrow"] = "arrow", **options: Any
    ) -> Iterator[pa.RecordBatch]: ...

    @overload
    def batches(
        self, rows: int | None = None, *, format: Literal["numpy"], **options: Any
    ) -> Batches: ...

    def batches(  # type: ignore[misc]
        self,
        rows: int | None = None,
        *,
        format: Literal["arrow", "numpy"] = "arrow",
        target: str | None = None,
        columns: Columns | None = None,
        dtype: DTypeLike = "float64",
        classes: Sequence[Value] | None = None,
        shuffle: bool = False,
        seed: int = 0,
    ) -> Iterator[pa.RecordBatch] | Batches:
        """The rows in bounded memory, as Arrow batches or as `(X, y)` for a training loop.

        Args:
            rows: The rows in each batch but the last. The default is a block, or 1,024 for NumPy.
            format: "numpy" gives an object that can be looped over again, with `feature_names`.
            target: The column that becomes y. Without it, each batch is X alone.
            columns: Names or a selector. For NumPy, the default is all but the target and the
                columns that a pipeline only carried along.
            dtype: The float type of X, in which missing values are NaN.
            classes: The target's values in order, to get y as codes from 0. Text with declared
                values is coded by those; any other target comes as it is.
            shuffle: Shuffle all rows, and for NumPy, anew in each loop.
            seed: Another number gives other orders.

        >>> [len(batch) for batch in read({"x": range(5)}).batches(2)]
        [2, 2, 1]
        """
        format = checked("batches", "format", format, Literal["arrow", "numpy"])
        rows = rows if rows is None else at_least("rows", rows, 1)
        require_columns([] if target is None else [target], self._names)
        names = self.schema.names
        if columns is not None:
            selector = as_selector(columns)
            names = [*selector.named | {c.name: None for c in selector.select(self.schema)}]
        if format == "arrow":
            if target is not None or classes is not None:
                raise ScaleprepError("Batches have a target only with format='numpy'.")
            plan = self._plan.select(names)
            return frames.batches(shuffled(plan, seed) if shuffle else plan, rows)
        features = [
            n for n in names if n != target and (columns is not None or n not in self._carried)
        ]
        if not features:
            raise ScaleprepError("There are no columns for X. Name some with columns=.")
        order = at_least("seed", seed, 0) if shuffle else None
        return Batches(self._plan, rows or 1024, features, target, dtype, classes, order)

    def to_arrow(self) -> pa.Table:
        """The whole table in memory.

        >>> read({"x": [1, None]}).to_arrow().to_pydict()
        {'x': [1, None]}
        """
        return graphs.collect(self._plan)

    def to_pandas(self) -> "pd.DataFrame":
        """The whole table in memory. Integers that a float would change stay integers.

        >>> read({"x": [1, 2]}).to_pandas().shape
        (2, 1)
        """
        return frames.to_pandas(self.to_arrow())

    def to_dask(self) -> "dd.DataFrame":
        """A lazy Dask DataFrame of the same rows.

        >>> int(read({"x": [1, 2]}).to_dask().x.sum().compute())
        3
        """
        frame: dd.DataFrame = frames.to_dask(self._plan)
        return frame

    def write(
        self,
        path: PathLike,
        overwrite: bool = False,
        *,
        format: str | None = None,
        partition_by: str | Sequence[str] | None = None,
        file_rows: int | None = None,
        file_size: int | str | None = None,
        sparse: bool = False,
    ) -> int:
        """Write the table, whole or not at all, and return the number of rows.

        Args:
            path: A file ending in .parquet, .arrow, .csv, .tsv or .arff (text may add .gz, .zst
                or .bz2). Any path with no extension, or ending in /, is a folder of files whose
                names sort in row order; workers write those side by side.
            overwrite: Replace an existing file, or a folder that holds only a table's parts. The
                table's own input is never replaced.
            format: "parquet" (the default for a folder), "csv", "arff" or "arrow".
            partition_by: Columns that become Hive folders, as in `month=3/`.
            file_rows: The most rows in each file of a folder.
            file_size: About the most bytes in each file of a folder, such as "128MB".
            sparse: Write ARFF rows without their zeros.

        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     read({"x": [1, 2]}).write(f"{folder}/out.csv")
        2
        """
        shape = replace(
            Shape.of(path, format),
            partition_by=tuple(as_names(partition_by)),
            file_rows=file_rows if file_rows is None else at_least("file_rows", file_rows, 1),
            file_size=file_size if file_size is None else max(size_in_bytes(file_size), 1024),
            sparse=sparse,
        )
        if not shape.is_folder and (shape.partition_by or file_rows or file_size):
            raise ScaleprepError(f"{path} is one file. To write several, give a folder's path.")
        if sparse and shape.format != "arff":
            raise ScaleprepError("Only ARFF can be sparse. Write a file that ends in .arff.")
        require_columns(shape.partition_by, self._names)
        return write([self._output(path, shape, overwrite)])[0]

    def _output(self, path: PathLike, shape: Shape, overwrite: bool) -> Output:
        self._expect()
        destination = self._destination(path, shape.is_folder, overwrite)
        return self._plan, destination, shape

    def _expect(self) -> None:
        """Refuse to continue a job that was begun on other data."""
        keeping.expect_files("input", self._files)
        keeping.expect("reading", vars(self._reader.options) | vars(self._reader.declarations))

    def _destination(self, path: PathLike, is_folder: bool, overwrite: bool) -> Destination:
        inputs = self._files
        return Destination.checked(path, is_folder=is_folder, overwrite=overwrite, inputs=inputs)


def write_together(tables: Sequence[Dataset], paths: Sequence[str], overwrite: bool) -> list[int]:
    """No output appears until all are written: a new training set beside an old test set leaks."""
    pairs = zip(tables, paths, strict=True)
    return write([data._output(path, Shape.of(path), overwrite) for data, path in pairs])


def read(
    source: Any,
    *,
    format: str | None = None,
    columns: Sequence[str] | None = None,
    types: Mapping[str, Kind | Sequence[Value]] | None = None,
    missing: Sequence[Value] | Mapping[str, Sequence[Value]] | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    names: Sequence[str] | None = None,
    date_order: str | None = None,
    quote: str | None = None,
    escape: str | None = None,
    skip: int | None = None,
    footer: int | None = None,
    sheet: str | None = None,
    block_rows: int | None = None,
) -> Dataset:
    """Open a table. Files are listed now, and read when something needs them.

    Args:
        source: A file, folder, glob, fsspec URL or list of those; a dict of columns; or an Arrow,
            pandas, Polars or Dask table.
        format: "parquet", "csv", "arff", "jsonl", "arrow", "xlsx" or "baskets". By default the
            extension says.
        columns: The columns to keep, in this order.
        types: A kind for some columns, such as `{"zip": "nominal"}`. A list of values in order
            declares an ordinal column.
        missing: More values that mean missing, for all columns or by column ("*" is all).
        separator: The character between fields.
        decimal: "." or ",".
        encoding: The text encoding. UTF-8, UTF-16 and Windows-1252 are recognised without it.
        header: Whether the first row holds the names.
        names: Names for the columns, in place of `column1`, `column2`, … or of the header's.
        date_order: "dmy", "mdy" or "ymd"; or, for columns declared as time, a strptime pattern.
        quote: The character around fields, or "none".
        escape: A backslash if one comes before each quote inside a field, or "none".
        skip: The number of lines above the header.
        footer: The number of lines below the last row, such as totals or notes.
        sheet: The worksheet of a workbook.
        block_rows: The most rows in a block.

    >>> data = read({"size": ["S", "L"], "n": [3, -1]}, types={"size": ["S", "L"]}, missing=[-1])
    >>> data.schema["size"].kind, data.to_arrow()["n"].to_pylist()
    ('ordinal', [3, None])
    """
    options = Options(
        format=format,
        separator=_separator(separator),
        quote=_character("quote", quote, Literal['"', "'", "none"]),
        escape=_character("escape", escape, Literal["\\", "none"]),
        decimal=decimal and checked("read", "decimal", decimal, Literal[".", ","]),
        encoding=_given("encoding", encoding, str),
        header=_given("header", header, bool),
        names=_given("names", names, list[str]),
        skip=skip if skip is None else at_least("skip", skip, 0),
        footer=footer if footer is None else at_least("footer", footer, 0),
        sheet=_given("sheet", sheet, str),
    )
    declarations = Declarations(
        columns=columns if columns is None else as_names(columns),
        types=_types(types),
        missing=_missing(missing),
        date_order=_date_order(date_order),
        block_rows=block_rows if block_rows is None else at_least("block_rows", block_rows, 1),
    )
    if declarations.columns == []:
        raise ScaleprepError("columns= is empty. Name at least one column, or leave it out.")
    if isinstance(source, Dataset):
        if options != Options() or declarations != Declarations():
            raise ScaleprepError(
                "A Dataset has been read already. Give the options with its source."
            )
        return source
    paths = source if isinstance(source, list | tuple) else [source]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        return Dataset(Reader(find(paths), None, options, declarations))
    data = Dataset(Reader((), memory.snapshot(source), options, declarations))
    data._names  # noqa: B018  Convert now, so that later changes to the source do not show.
    return data


def _given(name: str, value: Any, annotation: Any) -> Any:
    return None if value is None else checked("read", name, value, annotation)


def _character(name: str, value: str | None, choices: Any) -> str | None:
    return (
        None
        if value is None
        else str(checked("read", name, value or "none", choices)).replace("none", "")
    )


def _separator(separator: str | None) -> str | None:
    if separator is None:
        return None
    character = {"tab": "\t", "\\t": "\t"}.get(str(separator), str(separator).strip(" ") or " ")
    if len(character) != 1 or not character.isascii() or character in '"\r\n':
        raise ScaleprepError(f"The separator must be one ASCII character, not {separator!r}.")
    return character


def _types(types: Any) -> Any:
    types = _given("types", types, dict[str, str | list[Value]])
    for name, declared in (types or {}).items():
        if isinstance(declared, str) and declared not in KINDS:
            raise unknown("kind", declared, KINDS[:-1])
        if isinstance(declared, list) and (not declared or len(set(declared)) < len(declared)):
            raise ScaleprepError(f"The values of {name!r} must be listed once each, in order.")
    return types


def _missing(missing: Any) -> dict[str, list[Value]] | None:
    if missing is None:
        return None
    return {
        name: checked("read", "missing", [one] if isinstance(one, Value) else one, list[Value])
        for name, one in (missing if isinstance(missing, Mapping) else {"*": missing}).items()
    }


def _date_order(order: str | None) -> str | None:
    if order is None or "%" in str(order):
        return order
    spelt = {"day-first": "dmy", "month-first": "mdy", "year-first": "ymd"}.get(order, order)
    return str(checked("read", "date_order", str(spelt).lower(), Literal["dmy", "mdy", "ymd"]))
