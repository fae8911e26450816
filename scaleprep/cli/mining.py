"""Commands that mine itemsets and repair rows."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal

from cyclopts import Group, Parameter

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
from scaleprep.cli.tables import check_output, deliver, report_written
from scaleprep.views import itemsets as view
from scaleprep.views.terminal import printable

if TYPE_CHECKING:
    from scaleprep.dataset import Dataset

_MOST_ITEMSETS_SHOWN = 200


@Parameter(name="*", group=Group("Items", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class Items:
    max_size: int | None = None
    """The most items in a set."""
    bins: int = 10
    """How many bins a column of more than 100 numbers is cut into. The default is 10."""


@Parameter(name="*", group=Group("Tables of pairs", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class Pairs:
    basket: str | None = None
    """The column that says which basket a row belongs to."""
    item: str | None = None
    """The column of items."""


ITEMS, PAIRS = Items(), Pairs()


@app.command
def frequent_itemsets(
    *data: str,
    min_support: float | None = None,
    min_count: int | None = None,
    kind: Literal["all", "closed", "maximal"] = "all",
    max_results: int = 10_000_000,
    output: OptionalOutput = None,
    overwrite: bool = False,
    json: Json = False,
    items: Items = ITEMS,
    pairs: Pairs = PAIRS,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """The sets of items that enough baskets, or rows, hold.

    Args:
        data: Files, folders, globs or URLs. For a basket on each line, use --format baskets.
        min_support: The least share of the baskets, such as 0.01.
        min_count: The least number of baskets, in its place.
        kind: All of them (the default), or only the closed or the maximal.
        max_results: Stop if there are more. The default is 10,000,000.
        output: Write the result to this file.
        overwrite: Replace the output if it exists.
        json: Print JSON.
    """
    options: dict[str, Any] = asdict(items) | _layout(pairs, reading) | {"max_results": max_results}
    with running.applied():
        dataset = sp.read(sources(data), **reading.options())
        deliver(
            lambda: sp.frequent_itemsets(dataset, min_support, min_count, kind, **options),
            dataset,
            output,
            overwrite,
            json,
        )


@app.command
def association_rules(
    *data: str,
    min_support: float | None = None,
    min_count: int | None = None,
    min_confidence: float = 0.8,
    max_consequent: int | None = None,
    max_results: int = 10_000_000,
    output: OptionalOutput = None,
    overwrite: bool = False,
    json: Json = False,
    items: Items = ITEMS,
    pairs: Pairs = PAIRS,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """Rules that baskets with some items also hold others, surest first.

    Args:
        data: Files, folders, globs or URLs. For a basket on each line, use --format baskets.
        min_support: The least share of the baskets that hold both sides, such as 0.01.
        min_count: The least number of baskets, in its place.
        min_confidence: The least share of the antecedent's baskets. The default is 0.8.
        max_consequent: The most items in the consequent.
        max_results: Stop if there are more itemsets or rules. The default is 10,000,000.
        output: Write the result to this file.
        overwrite: Replace the output if it exists.
        json: Print JSON.
    """
    options: dict[str, Any] = asdict(items) | _layout(pairs, reading) | {"max_results": max_results}
    options |= {"min_count": min_count, "max_consequent": max_consequent}
    with running.applied():
        dataset = sp.read(sources(data), **reading.options())
        deliver(
            lambda: sp.association_rules(dataset, min_support, min_confidence, **options),
            dataset,
            output,
            overwrite,
            json,
        )


def _layout(pairs: Pairs, reading: Reading) -> dict[str, Any]:
    return asdict(pairs) | {"columns": None if pairs.basket else split(reading.columns)}


@app.command
def forbidden_itemsets(
    *data: str,
    max_lift: float,
    examples: int = 2,
    output: OptionalOutput = None,
    overwrite: bool = False,
    json: Json = False,
    items: Items = ITEMS,
    pairs: Pairs = PAIRS,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """Combinations of values that are so much rarer than chance that they are probably errors.

    Args:
        data: Files, folders, globs or URLs.
        max_lift: The greatest count, as a share of what chance would give. Start near 0.01.
        examples: How many rows to show for each. The default is 2.
        output: Write the result to this file.
        overwrite: Replace the output if it exists.
        json: Print JSON.
    """
    options: dict[str, Any] = (
        asdict(items) | _layout(pairs, reading) | {"examples": 0 if pairs.basket else examples}
    )
    with running.applied():
        dataset = sp.read(sources(data), **reading.options())

        def table() -> Any:
            return sp.forbidden_itemsets(dataset, max_lift, **options)

        if json or output is not None:
            deliver(table, dataset, output, overwrite, json)
        else:
            _show(table(), dataset)


def _show(itemsets: Any, dataset: "Dataset") -> None:
    from scaleprep.mining.repairs import rows_at

    shown = itemsets.slice(0, _MOST_ITEMSETS_SHOWN).to_pylist()
    print(
        view.forbidden(shown, rows_at(dataset, [n for one in shown for n in one.get("rows", ())]))
    )
    if len(itemsets) > len(shown):
        print(f"... and {len(itemsets) - len(shown):,} more; --json lists them all.")


@app.command
def forbidden_rows(
    *data: str,
    max_lift: float,
    output: Output,
    mine: Texts = None,
    name: str = "forbidden",
    overwrite: bool = False,
    json: Json = False,
    items: Items = ITEMS,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """Write the table with a column that flags the rows that hold a forbidden itemset.

    Args:
        data: Files, folders, globs or URLs.
        max_lift: The greatest count, as a share of what chance would give. Start near 0.01.
        output: Write the result to this file or folder.
        mine: The columns to mine, separated by commas. The default is all.
        name: The name of the new column. The default is forbidden.
        overwrite: Replace the output if it exists.
        json: Print JSON.
    """
    with running.applied():
        dataset = sp.read(sources(data), **reading.options())
        check_output(dataset, output, overwrite)
        flagged = sp.forbidden_rows(dataset, max_lift, split(mine), name=name, **asdict(items))
        report_written(flagged.write(output, overwrite), len(flagged.schema), output, json)


@app.command
def repair(
    *data: str,
    max_lift: float,
    strategy: Literal["attributes", "tuple", "vote"] = "attributes",
    similarity: Literal["lin", "overlap", "frequency"] = "lin",
    target: str | None = None,
    mine: Texts = None,
    seed: int = 0,
    examples: int = 2,
    output: OptionalOutput = None,
    changes: str | None = None,
    review: str | None = None,
    overwrite: bool = False,
    json: Json = False,
    items: Items = ITEMS,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """Change as few cells as it can, so that no combination of values is forbidden.

    Args:
        data: Files, folders, globs or URLs.
        max_lift: The greatest count, as a share of what chance would give. Start near 0.01.
        strategy: Take the cells involved from the nearest clean row (the default), that whole row,
            or the cells that most near rows have.
        similarity: How near rows are found. The default is lin.
        target: A column that is never edited.
        mine: The columns to mine and edit, separated by commas. The default is all.
        seed: Chooses the donors in a large table.
        examples: How many rows to show for each itemset. The default is 2.
        output: Write the repaired table to this file or folder.
        changes: Write the changed cells to this file.
        review: Write an HTML page of the changes.
        overwrite: Replace the outputs if they exist.
        json: Print JSON.
    """
    from scaleprep.dataset import write_together
    from scaleprep.formats.output import require_apart
    from scaleprep.views import pages

    paths = {name: path for name, path in {"data": output, "changes": changes}.items() if path}
    with running.applied():
        dataset = sp.read(sources(data), **reading.options())
        page = [pages.destination(review, overwrite, dataset._reader.files)] if review else []
        require_apart([*(check_output(dataset, path, overwrite) for path in paths.values()), *page])
        options: dict[str, Any] = asdict(items) | {"similarity": similarity, "seed": seed}
        result = sp.repair(dataset, max_lift, strategy, split(mine), target, **options)
        itemsets = result.itemsets(examples)
        write_together([getattr(result, name) for name in paths], list(paths.values()), overwrite)
        if review:
            result.write_review(review, overwrite)
        if json:
            written = {"output": output, "changes": changes, "review": review}
            print_json(result.totals | written | {"itemsets": itemsets.to_pylist()})
            return
        _show(itemsets, dataset)
    print(f"\n{view.repair_totals(result.totals)}.")
    written_to = ", ".join(printable(path) for path in (output, changes, review) if path)
    print(
        f"Wrote {written_to}"
        if written_to
        else "Nothing was written. Add -o, --changes or --review."
    )
