"""`profile`, and the report that it gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from inspect import signature
from typing import Any, cast

from scaleprep.dataset import Data, Dataset, read
from scaleprep.engine.plan import Plan
from scaleprep.errors import ScaleprepError, listing
from scaleprep.formats.conform import without
from scaleprep.formats.files import PathLike
from scaleprep.formats.output import Destination
from scaleprep.profiling import across, values
from scaleprep.profiling.coding import coded_columns
from scaleprep.profiling.figures import column_figures
from scaleprep.profiling.misread import Misread, misread, suspects
from scaleprep.profiling.pairs import pairs_of
from scaleprep.profiling.starter import Starter
from scaleprep.profiling.survey import Survey, Surveyed, parsed, survey
from scaleprep.profiling.wording import finding, ranked
from scaleprep.schema import Schema, Value, require_columns, require_keys
from scaleprep.selectors import column_name
from scaleprep.validation import at_least, within
from scaleprep.views import profile_terminal
from scaleprep.views.fits import plural
from scaleprep.views.profile_data import Finding, ProfileData
from scaleprep.views.reports import PagedReport

MOST_SAMPLE_ROWS, MOST_SAMPLE_CELLS = 1_000_000, 50_000_000
_MOST_SPELT_COLUMNS = 200
_READ_OPTIONS = set(signature(read).parameters) - {"block_rows"}


@dataclass(frozen=True, repr=False)
class Profile(PagedReport):
    """What `profile` found. It prints as a table, and shows as a page in a notebook.

    >>> report = profile({"x": [1, 2, 2, None]})
    >>> report.to_dict()["columns"][0]["distinct"]
    2
    """

    _starter: Callable[[], Starter] = field(kw_only=True, compare=False)

    def recipe(self) -> str:
        """A commented recipe in TOML that answers the findings, and gives a model-ready table.

        >>> import scaleprep as sp
        >>> table = {"x": [1, None, 3], "color": ["red", "blue", "red"], "same": [0, 0, 0]}
        >>> sp.Recipe.parse(profile(table).recipe()).pipeline.fit_transform(table).schema.names
        ['x', 'color=blue', 'color=red', 'x_missing']
        """
        return self._starter().text()

    def write_recipe(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the recipe to a file, whole or not at all.

        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     profile({"x": [1, 2]}).write_recipe(f"{folder}/recipe.toml")
        """
        where = Destination.checked(path, is_folder=False, overwrite=overwrite, inputs=self.inputs)
        where.put(self.recipe().encode())

    def _page(self) -> str:
        from scaleprep.views import profile_page

        return profile_page.page(cast(ProfileData, self.data))


def profile(
    data: Data, target: str | None = None, *, sample: int | None = None, seed: int = 0
) -> Profile:
    """Figures for every column, and what seems wrong with the data, the gravest first.

    Each column's figures and the duplicate rows come from one pass over all rows. Relationships,
    figures by class and leaks come from a random sample that is drawn in the same pass.

    Args:
        data: A Dataset, or anything that `read` takes.
        target: The column to be predicted. It adds class figures and a search for leaks.
        sample: The rows in the sample. The default is 50,000, and fewer if they are wide.
        seed: Another number gives another sample.

    >>> report = profile({"age": [31, 45, -999, 28, -999, 52, 39], "unit": ["a"] * 7})
    >>> [(one["kind"], one["columns"]) for one in report.to_dict()["findings"]][:1]
    [('sentinel', ['age'])]
    """
    data = read(data)
    at_least("seed", seed, 0)
    if sample is not None:
        most = min(MOST_SAMPLE_ROWS, MOST_SAMPLE_CELLS // max(len(data._names), 1))
        sample = within("sample", sample, 1, most)
    if not data._names:
        raise ScaleprepError("The table has no columns. Check the source and how it is read.")
    if target is not None:
        require_columns([column_name("target", target)], data._names)
        require_keys([target], data.schema)
    found = survey(_readable(data), sample, seed)
    declared = set(data._reader.declarations.types or ())
    mistyped = misread(found, suspects(found, declared))
    source = str(data._reader) if data._reader.files else ""
    plain = _described(source, found, target, mistyped)
    starter = partial(Starter, plain, found.plan.schema, _read_options(data), mistyped)
    return Profile(
        profile_terminal.text(plain), cast(dict[str, Any], plain), data._files, _starter=starter
    )


def _readable(data: Dataset) -> Plan:
    """A column that is unreadable until the user says more is read as text, but keeps its doubt."""
    unreadable = {name: one for name, one in data.schema.items() if one.unreadable}
    if not unreadable or data._derived:
        return data._plan
    declarations = data._reader.declarations
    types = {**(declarations.types or {}), **dict.fromkeys(unreadable, "nominal")}
    plan = replace(data._reader, declarations=replace(declarations, types=cast(Any, types))).plan
    return replace(plan, schema=Schema(unreadable.get(n, one) for n, one in plan.schema.items()))


def _read_options(data: Dataset) -> dict[str, Any]:
    """What `read` was given. A table that was made from another is not read that way."""
    given = {} if data._derived else vars(data._reader.options) | vars(data._reader.declarations)
    given |= {name: "none" for name in ("quote", "escape") if given.get(name) == ""}
    return {name: one for name, one in given.items() if one is not None and name in _READ_OPTIONS}


def _described(
    source: str, found: Survey, target: str | None, mistyped: Mapping[str, Misread]
) -> ProfileData:
    figures = {name: column_figures(one) for name, one in found.columns.items()}
    # Text is judged as what the recipe makes of it, or a leak could hide in its spelling.
    retyped = {n: parsed(found.columns[n], own.column) for n, own in mistyped.items() if own.column}
    coded = coded_columns(found.columns | {n: own for n, own in retyped.items() if n != target})
    pairs = pairs_of(coded.values(), found.sample_rows)
    findings, notes = _of_columns(found, target, mistyped)
    cleaned = coded | coded_columns(_without_sentinels(found, findings))
    repeats = found.repeats
    plain: ProfileData = {
        "source": source,
        "rows": found.rows,
        "sample_rows": found.sample_rows,
        "columns": list(figures.values()),
        "target": None,
        "findings": [],
        "relationships": pairs.relationships(),
        "correlations": pairs.correlations(),
        "duplicates": {
            "count": repeats.count,
            "share": repeats.count / max(found.rows, 1),
            "at_least": repeats.at_least,
            "at_most": repeats.at_most,
            "approximate": repeats.at_least < repeats.at_most,
        },
        "notes": notes,
    }
    if target is not None:
        from scaleprep.profiling.classes import Classes

        classes = Classes.of(found, target, coded.get(target))
        plain["target"] = classes.figures()
        for name, one in coded.items():
            if name != target:
                classes.describe(one, figures[name])
        findings += replace(classes, coded=cleaned.get(target)).findings(cleaned)
        if classes.has_rare_classes:
            notes.append("The sample had few rows of the rarer classes, so leaks took more passes.")
    spared = {f["columns"][0] for f in findings if f["kind"] in ("leak", "identifier")}
    spared |= set() if target is None else {target}
    findings += across.duplicates(found)
    findings += across.redundant(cleaned, pairs, spared, found.is_sampled)
    findings += across.improbable(pairs, found.sample_rows, found.is_sampled)
    plain["findings"] = ranked(findings)
    if found.is_sampled:
        notes.insert(
            0,
            f"Relationships{', figures by class and leaks' * (target is not None)} rest on a "
            f"random sample of {found.sample_rows:,} rows. Other figures are of all rows.",
        )
    if pairs.left_out:
        notes.append(f"Relationships leave out {plural(pairs.left_out, 'column')}, to stay quick.")
    if nested := [name for name, one in found.columns.items() if one.variety is None]:
        notes.append(f"Rows were compared without the nested values of {listing(nested)}.")
    return plain


def _without_sentinels(found: Survey, findings: list[Finding]) -> dict[str, Surveyed]:
    """Codes for missing would hide a leak, and make columns that share them seem alike."""
    cleaned = {}
    for own in findings:
        if own["kind"] == "sentinel" and (one := found.columns[own["columns"][0]]).is_quantity:
            codes = cast(list[Value], own["evidence"]["values"])
            cleaned[one.name] = replace(one, cells=without(one.cells, codes))
    return cleaned


def _of_columns(
    found: Survey, target: str | None, mistyped: Mapping[str, Misread]
) -> tuple[list[Finding], list[str]]:
    if not found.rows:
        advice = "Check the source, and any filter before this."
        return [finding("no_rows", "high", [], "The table has no rows.", advice, {"rows": 0})], []
    findings = [one.finding for one in mistyped.values()]
    for name, one in found.columns.items():
        own = values.value_findings(one, name == target)
        # Those are judged once they are read as what they are.
        retyped = name in mistyped and mistyped[name].column is not None
        findings += (f for f in own if not (retyped and f["kind"] in ("sentinel", "identifier")))
    wordy = [
        one
        for name, one in found.columns.items()
        if name not in mistyped and values.may_have_variants(one)
    ]
    findings += filter(None, map(values.spelling, wordy[:_MOST_SPELT_COLUMNS]))
    notes = []
    if (unchecked := len(wordy) - _MOST_SPELT_COLUMNS) > 0:
        notes.append(f"Spelling was not checked in the last {plural(unchecked, 'text column')}.")
    if not all(one.is_exact for one in found.columns.values() if one.variety):
        notes.append("Distinct counts that are marked as approximate are within 2%.")
    return findings, notes
