"""Commands that put tables together, or reduce them by key."""

from typing import Annotated, Literal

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
    assigned,
    print_json,
    sources,
    split,
)
from scaleprep.cli.tables import check_output, report_written
from scaleprep.views import terminal

_ROWS_SHOWN = 200


@app.command
def join(
    left: str,
    right: str,
    /,
    *,
    on: Annotated[list[str], Parameter(json_list=False)],
    output: Output,
    how: Literal["left", "inner", "outer", "semi", "anti"] = "left",
    suffix: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    many: bool = False,
    overwrite: bool = False,
    json: Json = False,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """Add to each row of one table the columns of its match in another.

    Args:
        left: A file, folder, glob or URL. Its rows keep their order.
        right: Another. An option that names a column applies to whichever table has it.
        on: The key's columns, separated by commas. LEFT=RIGHT pairs different names.
        output: Write the result to this file or folder.
        how: The default is left. semi and anti only keep the rows that match, or that do not.
        suffix: Added to the right table's names that the left one also has.
        many: Repeat a row for each of its matches. Without it, several are an error.
        overwrite: Replace the output if it exists.
        json: Print JSON.
    """
    pairs = [key.partition("=") for key in split(on) or ()]
    keys = {ours: theirs or ours for ours, _, theirs in pairs}
    if twice := [ours for ours, _, theirs in pairs if keys[ours] != (theirs or ours)]:
        raise sp.ScaleprepError(
            f"--on pairs {twice[0]!r} with two columns of the right table. Name it once, or derive "
            "a copy of it for the other."
        )
    with running.applied():
        tables = reading.each([left, right])
        for table in tables:
            check_output(table, output, overwrite)
        result = sp.join(tables[0], tables[1], keys, how, suffix, many=many)
        matches, rows = result.matches, result.write(output, overwrite)
    if json:
        found = {"left_rows": matches.rows, "matched": matches.matched, "match_rate": matches.rate}
        print_json({"rows": rows, "columns": len(result.schema), "output": output} | found)
    else:
        print(matches)
        report_written(rows, len(result.schema), output, json)


@app.command
def concat(
    *data: str,
    output: Output,
    overwrite: bool = False,
    json: Json = False,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """Write tables end to end. Their formats and columns may differ.

    Args:
        data: Files, folders, globs or URLs, each one table.
        output: Write the result to this file or folder.
        overwrite: Replace the output if it exists.
        json: Print JSON.
    """
    with running.applied():
        result = sp.concat(reading.each(sources(data)))
        report_written(result.write(output, overwrite), len(result.schema), output, json)


@app.command
def deduplicate(
    *data: str,
    output: Output,
    on: Texts = None,
    overwrite: bool = False,
    json: Json = False,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """Keep the first of each set of equal rows.

    Args:
        data: Files, folders, globs or URLs.
        output: Write the result to this file or folder.
        on: The columns that make rows equal, separated by commas. The default is all of them.
        overwrite: Replace the output if it exists.
        json: Print JSON.
    """
    with running.applied():
        dataset = sp.read(sources(data), **reading.options())
        check_output(dataset, output, overwrite)
        rows = sp.deduplicate(dataset, split(on)).write(output, overwrite)
        before, columns = dataset.count(), len(dataset.schema)
    if json:
        print_json({"rows": rows, "columns": columns, "output": output, "removed": before - rows})
    else:
        print(f"Removed {before - rows:,} of {before:,} rows.")
        report_written(rows, columns, output, json)


@app.command
def aggregate(
    *data: str,
    measure: Annotated[Texts, Parameter(name=["--measure", "-m"])] = None,
    by: Texts = None,
    every: Literal["minute", "hour", "day", "week", "month", "quarter", "year"] | None = None,
    output: OptionalOutput = None,
    overwrite: bool = False,
    json: Json = False,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """One row for each group, with sums, means and the like.

    Args:
        data: Files, folders, globs or URLs.
        measure: NAME=FUNCTION(COLUMN), such as "total=sum(amount)". Repeat it for more. The
            default is "count=count(*)".
        by: The columns to group by, separated by commas.
        every: Round the times among them down to this period.
        output: Write the result to this file or folder.
        overwrite: Replace the output if it exists.
        json: Print JSON.
    """
    measures = assigned(measure, "--measure takes NAME=FUNCTION(COLUMN)") or {"count": "count(*)"}
    with running.applied():
        dataset = sp.read(sources(data), **reading.options())
        if output is not None:
            check_output(dataset, output, overwrite)
        result = sp.aggregate(dataset, split(by), measures, every=every)
        if output is not None:
            report_written(result.write(output, overwrite), len(result.schema), output, json)
        elif json:
            print_json(result.to_arrow().to_pylist())
        else:
            rows = result.head(_ROWS_SHOWN + 1).to_pylist()
            print(terminal.table(result.schema.names, (row.values() for row in rows[:_ROWS_SHOWN])))
            if len(rows) > _ROWS_SHOWN:
                print("... and more rows; -o FILE writes them all.")
