"""Commands that rank and select columns."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Annotated, Literal

from cyclopts import Group, Parameter

import scaleprep as sp
from scaleprep.cli.pipelines import fit_and_write, report_outputs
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
    sources,
    split,
)
from scaleprep.cli.tables import deliver
from scaleprep.views import rankings
from scaleprep.views.terminal import as_json, printable

Method = Literal[
    "info_gain", "gain_ratio", "symmetrical_uncertainty", "chi_squared", "correlation", "relieff"
]


@Parameter(name="*", group=Group("Scoring", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class Scoring:
    missing_values: Literal["merge", "separate"] = "merge"
    """Share out the rows that lack a value (the default), or make missing a value."""
    neighbors: int = 10
    """For relieff, how many of each class. The default is 10."""
    probes: int | None = None
    """For relieff, how many rows get neighbours. The default is all of 30,000, or else 1,000."""
    seed: int = 0
    """Another number gives other samples."""


SCORING = Scoring()


@app.command
def rank(
    *data: str,
    target: str,
    method: Method = "info_gain",
    output: OptionalOutput = None,
    overwrite: bool = False,
    json: Json = False,
    scoring: Scoring = SCORING,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """Score each column by what it tells of the target's classes.

    Args:
        data: Files, folders, globs or URLs.
        target: The column of classes or, for correlation, also a continuous one.
        method: The default is info_gain.
        output: Write the result to this file, or a bar chart to an .html page.
        overwrite: Replace the output if it exists.
        json: Print JSON.
    """
    from scaleprep.views.reports import is_page

    with running.applied():
        dataset = sp.read(sources(data), **reading.options())
        ranked = partial(sp.rank, dataset, target, method, **asdict(scoring))
        if output is not None and is_page(output):
            from scaleprep.views import pages, pictures

            page = pages.destination(output, overwrite, dataset._files)
            scores = ranked().to_pylist()
            pages.write(
                page, "ranking", scores=pictures.scores(scores), target=target, method=method
            )
            print(as_json(scores) if json else f"Wrote {printable(output)}")
        elif json or output is not None:
            deliver(ranked, dataset, output, overwrite, json)
        else:
            print(rankings.bars(ranked().to_pylist()))


@app.command
def select(
    *data: str,
    target: str | None = None,
    method: Literal[Method, "cfs", "wrapper", "redundancy"] = "info_gain",
    k: Annotated[int | None, Parameter(name=["--k", "-k"])] = None,
    threshold: float | None = None,
    search: Literal["best_first", "forward", "backward", "genetic"] = "best_first",
    classifier: str | None = None,
    keep: Texts = None,
    output: OptionalOutput = None,
    save: str | None = None,
    overwrite: bool = False,
    json: Json = False,
    scoring: Scoring = SCORING,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """Choose the columns that tell most about the target, and write the table with only those.

    Args:
        data: Files, folders, globs or URLs.
        target: The column of classes. Only redundancy needs none.
        method: A way to rank (the default is info_gain), to score subsets, or redundancy.
        k: Keep at most so many of the ranked columns.
        threshold: Keep those that score above this. With neither, it is 0. For redundancy,
            the correlation at which a column goes, by default 0.95.
        search: For cfs and wrapper. The default is best_first.
        classifier: For wrapper: a step such as naive_bayes (the default), or one of scikit-learn's.
        keep: Columns to carry along, such as identifiers, separated by commas.
        output: Write the table to this file or folder.
        save: Save the selection here, for apply.
        overwrite: Replace the outputs if they exist.
        json: Print JSON.
    """
    step = sp.SelectAttributes(
        method, k=k, threshold=threshold, search=search, classifier=classifier, **asdict(scoring)
    )
    recipe = sp.Recipe(sp.Pipeline([step], keep=split(keep)), target, {})
    with running.applied():
        written = fit_and_write(
            recipe, sp.read(sources(data), **reading.options()), output, save, overwrite
        )
    scores = step.scores_.to_pylist()
    if json:
        print_json({"selected": step.selected_, "scores": scores, "path": step.path_} | written)
        return
    print(
        rankings.bars(scores, step.selected_),
        *([rankings.path(step.path_)] if step.path_ else []),
        sep="\n\n",
    )
    report_outputs(written)
