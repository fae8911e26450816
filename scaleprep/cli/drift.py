"""The command that compares two tables."""

import scaleprep as sp
from scaleprep.cli.shared import (
    READING,
    RUNNING,
    Json,
    OptionalOutput,
    Reading,
    Running,
    Texts,
    app,
    print_json,
    split,
)
from scaleprep.errors import ScaleprepError
from scaleprep.views.terminal import printable

DRIFTED = 3


@app.command
def compare(
    a: str,
    b: str | None = None,
    /,
    *,
    after: str | None = None,
    ignore: Texts = None,
    max_psi: float = 0.2,
    max_ks: float = 0.1,
    max_missing: float = 0.05,
    max_new: float = 0.01,
    significance: float = 0.01,
    output: OptionalOutput = None,
    overwrite: bool = False,
    json: Json = False,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> int:
    """Show how one table differs from another. The exit status is 3 if there is drift.

    Args:
        a: The reference: a file, folder, glob or URL.
        b: The new data.
        after: In place of B, a saved pipeline, to compare A with what it makes of A.
        ignore: Columns to leave out, such as serial numbers, separated by commas.
        max_psi: The greatest population stability index that is no drift. The default is 0.2.
        max_ks: The same for the Kolmogorov-Smirnov distance. The default is 0.1.
        max_missing: The same for the change in a missing share. The default is 0.05.
        max_new: The same for the share of rows in new or vanished categories. The default is 0.01.
        significance: How often chance alone may raise an alarm. The default is 0.01.
        output: Write the report to this .html or .json file.
        overwrite: Replace the output if it exists.
        json: Print JSON.
    """
    from scaleprep.views.reports import report_destination

    if (b is None) == (after is None):
        raise ScaleprepError("Name two tables, or one table and a saved pipeline with --after.")
    with running.applied():
        tables = reading.each([a] if b is None else [a, b])
        if output is not None:
            report_destination(output, overwrite, [file for one in tables for file in one._files])
        if after is not None:
            tables.append(sp.load(after).transform(tables[0]))
        report = sp.compare(
            *tables,
            columns=None if after else split(reading.columns),
            ignore=split(ignore),
            max_psi=max_psi,
            max_ks=max_ks,
            max_missing=max_missing,
            max_new=max_new,
            significance=significance,
        )
    if output is not None:
        report.write(output, overwrite)
    if json:
        print_json(report.to_dict())
    else:
        print(report, *[f"Wrote {printable(output or '')}"] * (output is not None), sep="\n")
    return DRIFTED if report.drifted else 0
