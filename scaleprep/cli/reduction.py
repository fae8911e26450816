"""Commands that sample, split, shuffle or condense a table."""

import posixpath
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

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
)
from scaleprep.cli.shared import split as listed
from scaleprep.cli.tables import check_output, deliver, report_written
from scaleprep.errors import ScaleprepError
from scaleprep.views import terminal

if TYPE_CHECKING:
    from scaleprep.dataset import Dataset

K = Annotated[int, Parameter(name=["--k", "-k"])]
_ROWS_SHOWN = 100


@app.command
def sample(
    *data: str,
    n: Annotated[Texts, Parameter(name=["--n", "-n"])] = None,
    fraction: float | None = None,
    replace: bool = False,
    stratify: Texts = None,
    allocation: Literal["proportional", "equal"] = "proportional",
    cluster: Texts = None,
    weights: str | None = None,
    blocks: bool = False,
    seed: int = 0,
    output: OptionalOutput = None,
    overwrite: bool = False,
    json: Json = False,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """A random sample of an exact size.

    Args:
        data: Files, folders, globs or URLs.
        n: How many rows or groups; or STRATUM=COUNT, repeated, with commas between a stratum's
            values and nothing for a missing one.
        fraction: The size as a share.
        replace: Draw with replacement.
        stratify: Columns that divide the rows into strata, separated by commas.
        allocation: How the size is shared among strata. The default is proportional.
        cluster: Columns that divide the rows into groups, which are taken whole.
        weights: A column that each draw's probability is proportional to.
        blocks: Take whole blocks of consecutive rows, and read no others.
        seed: Another number gives another sample.
        output: Write the sample to this file or folder. Without it, the first rows are shown.
        overwrite: Replace the output if it exists.
        json: Print JSON.
    """
    size, keys = _sample_size(n), (listed(stratify), listed(cluster))
    with running.applied():
        dataset = sp.read(sources(data), **reading.options())
        if output is not None:
            check_output(dataset, output, overwrite)
        options: dict[str, Any] = {"allocation": allocation, "weights": weights, "blocks": blocks}
        taken = sp.sample(dataset, size, fraction, replace, *keys, seed, **options)
        if output is not None:
            report_written(taken.write(output, overwrite), len(taken.schema), output, json)
        elif json and taken.count() > 100 * _ROWS_SHOWN:
            raise ScaleprepError(f"--json prints at most {100 * _ROWS_SHOWN:,} rows. Add -o PATH.")
        elif json:
            print_json(taken.to_arrow().to_pylist())
        else:
            rows = (row.values() for row in taken.head(_ROWS_SHOWN).to_pylist())
            print(terminal.table(taken.schema.names, rows))
            if (more := taken.count() - _ROWS_SHOWN) > 0:
                print(f"... and {more:,} more rows; -o PATH writes them all.")


def _sample_size(given: list[str] | None) -> int | dict[Any, int] | None:
    try:
        if given is None or (len(given) == 1 and "=" not in given[0]):
            return int(given[0]) if given else None
        pairs = (entry.rsplit("=", 1) for entry in given)
        return {tuple(v or None for v in listed([key]) or ()): int(count) for key, count in pairs}
    except ValueError:
        raise ScaleprepError(
            f"-n takes a whole number or STRATUM=COUNT, not {' '.join(given or ())!r}. For a "
            "share, use --fraction."
        ) from None


@app.command
def split(
    *data: str,
    output: Output,
    test: float = 0.2,
    stratify: Texts = None,
    cluster: Texts = None,
    time: str | None = None,
    at: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
    json: Json = False,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """Put each row in either a training or a test set.

    Args:
        data: Files, folders, globs or URLs.
        output: parts gives parts/train and parts/test; x.csv gives x-train.csv and x-test.csv.
        test: The test set's share or, from 1 on, its size. The default is 0.2.
        stratify: Columns whose values get their exact share on each side.
        cluster: Columns that divide the rows into groups, each of which stays on one side.
        time: A time or numeric column. The latest rows are the test set.
        at: The first time of the test set.
        seed: Another number gives another split.
        overwrite: Replace the outputs if they exist.
        json: Print JSON.
    """
    size = int(test) if test >= 1 and test.is_integer() else test

    def sides(dataset: "Dataset") -> Sequence["Dataset"]:
        return sp.split(dataset, size, listed(stratify), listed(cluster), time, at, seed)

    paths = [_beside(output, side) for side in ("train", "test")]
    _write_each(data, sides, paths, overwrite, json, reading, running)


@app.command
def folds(
    *data: str,
    output: Output,
    k: K = 5,
    stratify: Texts = None,
    cluster: Texts = None,
    time: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
    json: Json = False,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """k pairs of a training and a test set, for cross-validation.

    Args:
        data: Files, folders, globs or URLs.
        output: parts gives parts/1-train, parts/1-test and so on; x.csv gives x-1-train.csv.
        k: How many folds. The default is 5.
        stratify: Columns whose values are spread evenly over the folds.
        cluster: Columns that divide the rows into groups, each of which stays in one fold.
        time: A time or numeric column. Each period is tested after training on those before.
        seed: Another number gives other folds.
        overwrite: Replace the outputs if they exist.
        json: Print JSON.
    """

    def sides(dataset: "Dataset") -> Sequence["Dataset"]:
        keys = {"stratify": listed(stratify), "cluster": listed(cluster)}
        return [
            side for pair in sp.folds(dataset, k, **keys, time=time, seed=seed) for side in pair
        ]

    names = (f"{fold}-{side}" for fold in range(1, min(k, 1000) + 1) for side in ("train", "test"))
    _write_each(data, sides, [_beside(output, n) for n in names], overwrite, json, reading, running)


@app.command
def shuffle(
    *data: str,
    output: Output,
    seed: int = 0,
    overwrite: bool = False,
    json: Json = False,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """Write all rows in a random order.

    Args:
        data: Files, folders, globs or URLs.
        output: Write the result to this file or folder.
        seed: Another number gives another order.
        overwrite: Replace the output if it exists.
        json: Print JSON.
    """
    with running.applied():
        dataset = sp.read(sources(data), **reading.options())
        check_output(dataset, output, overwrite)
        rows = sp.shuffle(dataset, seed).write(output, overwrite)
    report_written(rows, len(dataset.schema), output, json)


def _beside(output: str, part: str) -> str:
    from scaleprep.formats.files import suffixes
    from scaleprep.formats.sinks import Shape

    if Shape.of(output).is_folder:
        return posixpath.join(output, part)
    stem = output.rsplit(".", 2 if suffixes(output)[1] else 1)[0]
    return f"{stem}-{part}{output[len(stem) :]}"


def _write_each(
    data: tuple[str, ...],
    divide: Callable[["Dataset"], Sequence["Dataset"]],
    paths: list[str],
    overwrite: bool,
    json: bool,
    reading: Reading,
    running: Running,
) -> None:
    from scaleprep.dataset import write_together
    from scaleprep.formats.output import require_apart

    with running.applied():
        dataset = sp.read(sources(data), **reading.options())
        require_apart([check_output(dataset, path, overwrite) for path in paths])
        counts = write_together(divide(dataset), paths, overwrite)
    written = list(zip(counts, paths, strict=True))
    if json:
        print_json([{"rows": n, "columns": len(dataset.schema), "output": p} for n, p in written])
    for rows, path in () if json else written:
        report_written(rows, len(dataset.schema), path, json)


@app.command
def histogram(
    *data: str,
    column: str,
    bins: Texts = None,
    method: Literal["width", "frequency"] = "width",
    output: OptionalOutput = None,
    overwrite: bool = False,
    json: Json = False,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """The count and mean of a column's values in each bin.

    Args:
        data: Files, folders, globs or URLs.
        column: A numeric column.
        bins: How many bins, or their edges separated by commas. The default is 10.
        method: Bins of equal width (the default) or equal frequency.
        output: Write the result to this file.
        overwrite: Replace the output if it exists.
        json: Print JSON.
    """
    given = listed(bins) or ["10"]
    try:
        asked = int(given[0]) if len(given) == 1 else [float(edge) for edge in given]
    except ValueError:
        raise ScaleprepError(f"--bins takes a count or edges, not {','.join(given)!r}.") from None
    with running.applied():
        dataset = sp.read(sources(data), **reading.options())
        deliver(
            lambda: sp.histogram(dataset, column, asked, method=method),
            dataset,
            output,
            overwrite,
            json,
        )


@app.command
def condense(
    *data: str,
    k: K,
    standardize: bool = False,
    name: str = "weight",
    seed: int = 0,
    output: OptionalOutput = None,
    overwrite: bool = False,
    json: Json = False,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """k weighted rows that stand for the numeric columns, by k-means.

    Args:
        data: Files, folders, globs or URLs.
        k: How many rows.
        standardize: Measure distances in standard deviations of each column.
        name: The name of the column of weights. The default is weight.
        seed: Another number gives another start.
        output: Write the result to this file.
        overwrite: Replace the output if it exists.
        json: Print JSON.
    """
    options: dict[str, Any] = {"standardize": standardize, "name": name, "seed": seed}
    with running.applied():
        dataset = sp.read(sources(data), **reading.options())
        columns = listed(reading.columns)
        deliver(
            lambda: sp.condense(dataset, k, columns=columns, **options),
            dataset,
            output,
            overwrite,
            json,
        )
