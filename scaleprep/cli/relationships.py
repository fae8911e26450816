"""Commands that find how columns are related, and split a table accordingly."""

from functools import partial
from typing import Literal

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
    sources,
    split,
)
from scaleprep.cli.tables import deliver
from scaleprep.errors import ScaleprepError
from scaleprep.views import terminal


@app.command
def correlations(
    *data: str,
    method: Literal["pearson", "spearman"] = "pearson",
    output: OptionalOutput = None,
    overwrite: bool = False,
    json: Json = False,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """How strongly each two columns go together, the strongest first.

    Args:
        data: Files, folders, globs or URLs.
        method: For two ordered columns. The default is pearson. Nominal ones get Cramér's V, and
            mixed pairs the correlation ratio.
        output: Write the result to this file.
        overwrite: Replace the output if it exists.
        json: Print JSON.
    """
    with running.applied():
        dataset = sp.read(sources(data), **reading.options())
        deliver(partial(sp.correlations, dataset, method=method), dataset, output, overwrite, json)


@app.command
def dependencies(
    *data: str,
    max_error: float = 0,
    max_size: int = 2,
    output: OptionalOutput = None,
    overwrite: bool = False,
    json: Json = False,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """Find keys, and columns that determine others.

    Args:
        data: Files, folders, globs or URLs.
        max_error: The share of rows that may break a dependency or key. The default is 0.
        max_size: The most columns in a determinant. The default is 2.
        output: Write the result to this file.
        overwrite: Replace the output if it exists.
        json: Print JSON.
    """
    with running.applied():
        dataset = sp.read(sources(data), **reading.options())
        found = partial(sp.dependencies, dataset, max_error, max_size=max_size)
        deliver(found, dataset, output, overwrite, json)


@app.command
def decompose(
    *data: str,
    dependency: Texts = None,
    max_size: int = 2,
    output: OptionalOutput = None,
    to: Literal["parquet", "csv", "arff", "arrow"] = "parquet",
    overwrite: bool = False,
    json: Json = False,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """Split a flat table into third normal form.

    Args:
        data: Files, folders, globs or URLs.
        dependency: Such as zip=city,state or shop,item=price. Repeat it for more. The default is
            all that the data shows.
        max_size: The most columns in a determinant that is searched for. The default is 2.
        output: Write a file for each part in this folder. Without it, the parts are only listed.
        to: The format of the files. The default is parquet.
        overwrite: Replace the files that exist.
        json: Print JSON.
    """
    from scaleprep.dataset import write_together

    given = None if dependency is None else _given(dependency)
    with running.applied():
        dataset = sp.read(sources(data), **reading.options())
        parts = sp.decompose(dataset, given, max_size=max_size)
        paths = [] if output is None else [f"{output.rstrip('/')}/{name}.{to}" for name in parts]
        if paths:
            counts = write_together(list(parts.values()), paths, overwrite)
        else:
            counts = [part.count() for part in parts.values()]
    files = dict(zip(parts, paths, strict=False))
    found = [(name, n, parts[name].schema.names) for name, n in zip(parts, counts, strict=True)]
    if json:
        keys = ("name", "rows", "columns", "output")
        print_json([dict(zip(keys, (*one, files.get(one[0])), strict=True)) for one in found])
        return
    rows = [[files.get(name, name), count, ", ".join(names)] for name, count, names in found]
    print(terminal.table(["file" if paths else "part", "rows", "columns"], rows))
    if not paths:
        print("Nothing was written. Add -o FOLDER for the parts.")


def _given(entries: list[str]) -> dict[str | tuple[str, ...], list[str]]:
    given: dict[str | tuple[str, ...], list[str]] = {}
    for entry in entries:
        left, _, right = entry.partition("=")
        if not (left and right):
            raise ScaleprepError(
                f"--dependency takes COLUMNS=COLUMNS, such as zip=city, not {entry!r}."
            )
        given.setdefault(tuple(split([left]) or ()), []).extend(split([right]) or ())
    return given
