"""The command that shows a saved pipeline."""

import scaleprep as sp
from scaleprep.cli.shared import Json, OptionalOutput, app, print_json
from scaleprep.views.terminal import printable


@app.command
def show(
    pipeline: str, /, *, output: OptionalOutput = None, overwrite: bool = False, json: Json = False
) -> None:
    """Show what each step of a saved pipeline learned.

    Args:
        pipeline: A file from run --save.
        output: Write a page with charts to this .html file.
        overwrite: Replace the output if it exists.
        json: Print JSON.
    """
    fitted = sp.load(pipeline)
    if output is not None:
        fitted.write_report(output, overwrite)
    if json:
        print_json(fitted.summary().to_dict())
    else:
        print(fitted.summary() if output is None else f"Wrote {printable(output)}")
