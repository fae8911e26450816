"""Commands that fit and apply pipelines."""

import shlex
import time
from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import scaleprep as sp
from scaleprep.cli.shared import (
    READING,
    RUNNING,
    Inputs,
    Json,
    OptionalOutput,
    Output,
    Reading,
    Running,
    app,
    assigned,
    print_json,
    sources,
)
from scaleprep.cli.tables import check_output, report_written
from scaleprep.errors import ScaleprepError
from scaleprep.views.terminal import printable

if TYPE_CHECKING:
    from scaleprep.dataset import Dataset
    from scaleprep.recipe import Recipe


@app.command
def run(
    recipe: str,
    /,
    *data: str,
    output: OptionalOutput = None,
    save: str | None = None,
    overwrite: bool = False,
    inputs: Inputs = None,
    json: Json = False,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """Fit a recipe, show what it learned, and write the training data.

    Args:
        recipe: A TOML file of steps.
        data: Files, folders, globs or URLs, unless the recipe names its data.
        output: Write the result to this file or folder.
        save: Save the fitted pipeline here, for apply.
        overwrite: Replace the output and the saved pipeline if they exist.
        json: Print JSON.
    """
    loaded = sp.Recipe.load(recipe, inputs=assigned(inputs))
    with running.applied():
        dataset = loaded.read(list(data) or None, **reading.options())
        written = fit_and_write(loaded, dataset, output, save, overwrite)
    if json:
        print_json(loaded.pipeline.summary().to_dict() | written)
    else:
        print(loaded.pipeline.summary())
        report_outputs(written)


def fit_and_write(
    recipe: "Recipe", dataset: "Dataset", output: str | None, save: str | None, overwrite: bool
) -> dict[str, Any]:
    from scaleprep import store

    written = None if output is None else check_output(dataset, output, overwrite)
    if save is not None:
        saved = dataset._destination(save, False, overwrite)
        store.require_replaceable(saved)
        if written and written.path == saved.path:
            raise ScaleprepError(f"--save {save} would replace the output. Save elsewhere.")
    result = recipe.pipeline.fit_transform(dataset, recipe.target)
    inside = save is not None and written is not None and written.overlaps(saved)
    with ExitStack() as stack:
        # Built first and published last, so that a full disk leaves the old pair as it was.
        if save is not None and not inside:
            stack.enter_context(saved.staged()).put(store.packed(recipe.pipeline._content()))
        rows = None if output is None else result.write(output, overwrite)
    if save is not None and inside:
        recipe.pipeline.save(save, overwrite)
    return {"rows": rows, "columns": len(result.schema), "output": output, "saved": save}


def report_outputs(written: dict[str, Any]) -> None:
    if written["output"] is not None:
        report_written(written["rows"], written["columns"], written["output"], json=False)
    if written["saved"] is not None:
        print(f"Saved the fitted pipeline to {printable(written['saved'])}")
    elif written["output"] is None:
        print("Nothing was written. Add -o PATH for the data, or --save PATH for the pipeline.")


@app.command
def apply(
    pipeline: str,
    /,
    *data: str,
    output: Output,
    overwrite: bool = False,
    inputs: Inputs = None,
    json: Json = False,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """Transform new data with a saved pipeline. Only a filter of your own drops rows.

    Args:
        pipeline: A file from run --save.
        data: Files, folders, globs or URLs, read as the training data was.
        output: Write the result to this file or folder.
        overwrite: Replace the output if it exists.
        json: Print JSON.
    """
    with running.applied():
        fitted = sp.load(pipeline, inputs=assigned(inputs))
        dataset = sp.read(sources(data), **reading.options())
        check_output(dataset, output, overwrite)
        result = fitted.transform(dataset)
        report_written(result.write(output, overwrite), len(result.schema), output, json)


@app.command
def explain(
    recipe: str,
    /,
    *data: str,
    inputs: Inputs = None,
    json: Json = False,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """Check a recipe, and show the passes it would make and the columns it would read.

    Args:
        recipe: A TOML file of steps.
        data: Files, folders, globs or URLs, unless the recipe names its data.
        json: Print JSON.
    """
    loaded = sp.Recipe.load(recipe, inputs=assigned(inputs))
    with running.applied():
        dataset = loaded.read(list(data) or None, **reading.options())
        report = loaded.pipeline.explain(dataset, loaded.target)
    if json:
        print_json(report.to_dict())
    else:
        print(report)


@app.command
def demo(
    *, output: OptionalOutput = None, rows: int = 3_000_000, running: Running = RUNNING
) -> None:
    """Make a dirty table, clean it with a recipe, and write a report to open.

    Args:
        output: A new folder for everything. The default is scaleprep-demo.
        rows: How many rows to make. The default is 3,000,000.
    """
    from scaleprep import demo as orders
    from scaleprep.validation import at_least

    at_least("--rows", rows, 1)
    names = (f"scaleprep-demo{f'-{number}' if number > 1 else ''}" for number in count(1))
    folder = Path(output or next(name for name in names if not Path(name).exists()))
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ScaleprepError(f"{folder} already exists. Choose a new folder with -o.")
    recipe, raw, ready, saved = (
        str(folder / name) for name in ("recipe.toml", "orders", "ready", "prep.scaleprep")
    )
    running = replace(running, progress=running.progress is not False)
    try:
        with running.applied():
            orders.generate(Path(raw), rows)
        Path(recipe).write_text(orders.RECIPE, encoding="utf-8")
    except OSError as error:
        raise ScaleprepError(f"Cannot write {folder}: {error}. Choose another with -o.") from None
    command = shlex.join(["scaleprep", "run", recipe, raw, "-o", ready, "--save", saved])
    print(f"\nThe orders have gaps, stand-ins, typing errors and rare products.\n$ {command}\n")
    started = time.perf_counter()
    run(recipe, raw, output=ready, save=saved, running=running)
    print(
        f"\nThat took {time.perf_counter() - started:.1f} s. The first run also compiles its loops."
    )
    report, learned = folder / "report.html", folder / "pipeline.html"
    with running.applied():
        sp.profile(raw, target="returned").write(report)
    sp.load(saved).write_report(learned)
    print(f"Next: scaleprep statistics {shlex.quote(ready)} --by returned")
    print(f"\nWhat each step learned: {learned.resolve().as_uri()}")
    print(f"Open the report on the dirty table: {report.resolve().as_uri()}")
