"""Commands that describe or convert a table."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import scaleprep as sp
from scaleprep.cli.shared import (
    READING,
    RUNNING,
    Json,
    OptionalOutput,
    Output,
    Reading,
    Running,
    Texts,
    app,
    print_json,
    sources,
    split,
)
from scaleprep.errors import ScaleprepError
from scaleprep.views import terminal
from scaleprep.views.fits import plural

if TYPE_CHECKING:
    from scaleprep.dataset import Dataset
    from scaleprep.formats.output import Destination

_MOST_ROWS_SHOWN = 2_000


@app.command
def statistics(
    *data: str,
    by: Texts = None,
    output: OptionalOutput = None,
    overwrite: bool = False,
    json: Json = False,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """Count, mean, spread, extremes and shape of numeric columns.

    Args:
        data: Files, folders, globs or URLs.
        by: Columns to group by, separated by commas.
        output: Write the result to this file.
        overwrite: Replace the output if it exists.
        json: Print JSON.
    """
    keys, options = split(by) or [], reading.options()
    chosen = options.get("columns")
    if chosen:
        options["columns"] = [*chosen, *keys]
        chosen = [name for name in chosen if name not in keys]
    with running.applied():
        dataset = sp.read(sources(data), **options)
        deliver(lambda: sp.statistics(dataset, chosen, keys), dataset, output, overwrite, json)


@app.command
def quantiles(
    *data: str,
    q: Annotated[Texts, Parameter(name=["--q", "-q"])] = None,
    exact: bool = False,
    output: OptionalOutput = None,
    overwrite: bool = False,
    json: Json = False,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """Quantiles of numeric columns, within 0.1% of the ranks or exactly.

    Args:
        data: Files, folders, globs or URLs.
        q: Shares from 0 to 1, separated by commas. The default is 0,0.25,0.5,0.75,1.
        exact: Give exact quantiles, at the cost of more passes.
        output: Write the result to this file.
        overwrite: Replace the output if it exists.
        json: Print JSON.
    """
    try:
        shares = [float(share) for share in split(q) or (0, 0.25, 0.5, 0.75, 1)]
    except ValueError:
        raise ScaleprepError(
            f"--q takes shares such as 0.25,0.5, not {','.join(q or ())!r}."
        ) from None

    def table() -> Any:
        import numpy as np
        import pyarrow as pa

        from scaleprep.arrays import wrap

        found = sp.quantiles(dataset, shares, split(reading.columns), exact)
        label = "q"
        while label in found:
            label += "_"
        columns = {
            name: pa.array(values, dataset.schema[name].type)
            if values.dtype.kind in "mMO"
            else wrap(values)
            for name, values in found.items()
        }
        return pa.table({label: wrap(np.array(shares)), **columns})

    with running.applied():
        dataset = sp.read(sources(data), **reading.options())
        deliver(table, dataset, output, overwrite, json)


def deliver(
    compute: Callable[[], Any], dataset: "Dataset", output: str | None, overwrite: bool, json: bool
) -> None:
    if output is not None:
        check_output(dataset, output, overwrite)
    table = compute()
    if output is not None:
        sp.read(_for_file(table, output)).write(output, overwrite)
    if json:
        print_json(table.to_pylist())
    elif output is not None:
        print(f"Wrote {plural(len(table), 'row')} to {terminal.printable(output)}")
    else:
        rows = (row.values() for row in _unlisted(table.slice(0, _MOST_ROWS_SHOWN)).to_pylist())
        print(terminal.table(table.column_names, rows))
        if len(table) > _MOST_ROWS_SHOWN:
            print(f"... and {len(table) - _MOST_ROWS_SHOWN:,} more rows; -o FILE writes them all.")


def _for_file(table: Any, output: str) -> Any:
    from scaleprep.formats.sinks import Shape

    return _unlisted(table) if Shape.of(output).format in ("csv", "arff") else table


def _unlisted(table: Any) -> Any:
    """Text holds a list as its elements with " & " between them."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from scaleprep.arrays import single

    def joined(cells: Any) -> Any:
        return pc.binary_join(cells.cast(pa.list_(pa.string())), single(" & ")[0])

    columns = [joined(cells) if pa.types.is_list(cells.type) else cells for cells in table.columns]
    return pa.table(columns, table.column_names)


def check_output(dataset: "Dataset", output: str, overwrite: bool) -> "Destination":
    """Refuse a path before the work whose result would go there."""
    from scaleprep.engine.scheduler import require_shared
    from scaleprep.formats.sinks import Shape

    destination = dataset._destination(output, Shape.of(output).is_folder, overwrite)
    require_shared(destination.system, destination.path)
    return destination


@app.command
def convert(
    *data: str,
    output: Output,
    to: str | None = None,
    partition_by: Texts = None,
    file_rows: int | None = None,
    file_size: str | None = None,
    sparse: bool = False,
    overwrite: bool = False,
    json: Json = False,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """Write a table in another format, or divided into other files.

    Args:
        data: Files, folders, globs or URLs.
        output: A .parquet, .arrow, .csv, .tsv or .arff file, or a folder.
        to: The format of a folder's files: parquet (the default), csv, arff or arrow.
        partition_by: Columns that become Hive folders, separated by commas.
        file_rows: The most rows in each file of a folder.
        file_size: About the most bytes in each file of a folder, such as 128MB.
        sparse: Write ARFF rows without their zeros.
        overwrite: Replace the output if it exists.
        json: Print JSON.
    """
    with running.applied():
        dataset = sp.read(sources(data), **reading.options())
        rows = dataset.write(
            output,
            overwrite,
            format=to,
            partition_by=split(partition_by),
            file_rows=file_rows,
            file_size=file_size,
            sparse=sparse,
        )
    report_written(rows, len(dataset.schema), output, json)


def report_written(rows: int, columns: int, output: str, json: bool) -> None:
    if json:
        print_json({"rows": rows, "columns": columns, "output": output})
    else:
        size = f"{plural(rows, 'row')} and {plural(columns, 'column')}"
        print(f"Wrote {size} to {terminal.printable(output)}")
