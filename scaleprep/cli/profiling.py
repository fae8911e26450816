"""The command that describes a table."""

import scaleprep as sp
from scaleprep.cli.shared import (
    READING,
    RUNNING,
    Json,
    OptionalOutput,
    Reading,
    Running,
    app,
    print_json,
    sources,
)
from scaleprep.views.terminal import printable


@app.command
def profile(
    *data: str,
    target: str | None = None,
    output: OptionalOutput = None,
    recipe: str | None = None,
    sample: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    json: Json = False,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """Describe every column, and say what seems wrong with the data.

    Args:
        data: Files, folders, globs or URLs.
        target: The column to be predicted. It adds class figures and a search for leaks.
        output: Write the report to this .html or .json file.
        recipe: Write a starter recipe that answers the findings to this file.
        sample: The rows that relationships, class figures and leaks rest on. The default is up
            to 50,000.
        seed: Another number gives another sample.
        overwrite: Replace the report and the recipe if they exist.
        json: Print JSON.
    """
    from scaleprep.formats.output import require_apart
    from scaleprep.views.reports import report_destination

    with running.applied():
        dataset = sp.read(sources(data), **reading.options())
        outputs = [] if output is None else [report_destination(output, overwrite, dataset._files)]
        outputs += [] if recipe is None else [dataset._destination(recipe, False, overwrite)]
        require_apart(outputs)
        report = sp.profile(dataset, target, sample=sample, seed=seed)
    if output is not None:
        report.write(output, overwrite)
    if recipe is not None:
        report.write_recipe(recipe, overwrite)
    if json:
        print_json(report.to_dict())
        return
    print(report, end="\n\n")
    if output is not None:
        print(f"Wrote the report to {printable(output)}.")
    if recipe is not None:
        print(f"Wrote a starter recipe to {printable(recipe)}. Read it, and then run it:")
        print("  scaleprep run RECIPE DATA -o ready/ --save prep.scaleprep")
    if not outputs:
        print("Add -o report.html for charts, or --recipe recipe.toml for steps that answer this.")
