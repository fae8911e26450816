"""A profile as plain data: what `Profile.to_dict` gives and every view takes.

It is valid JSON as it stands. A figure that is undefined or not finite is None, and times are
ISO 8601 text. Names, values and messages are the user's text, and are not escaped.
"""

from typing import Literal, TypedDict

Plain = bool | int | float | str
Severity = Literal["high", "medium", "low"]


class Common(TypedDict):
    """One of a column's commonest values. Its true count is from `count` to `at_most`."""

    value: Plain
    count: int
    at_most: int


class Histogram(TypedDict):
    """Equally wide bins, with one more edge than counts. A constant has one bin of no width."""

    edges: list[float]
    """For a time column these are seconds since 1970, or since midnight, or of duration."""
    counts: list[int]
    below: int
    above: int
    """Values so far out that the bins leave them out, so as to show the rest."""


class NumberFigures(TypedDict):
    """Of the finite values."""

    mean: float | None
    std: float | None
    skew: float | None
    kurtosis: float | None
    min: float
    max: float
    quantiles: dict[str, float]
    """By "1%", "5%", "25%", "50%", "75%", "95%" and "99%"."""
    rank_error: float
    """The most by which a quantile or a bin's edge is off, as a share of the values."""
    infinite: int


class Lengths(TypedDict):
    """Characters in a text, or items in a basket."""

    min: int
    mean: float
    max: int


class TimeRange(TypedDict):
    first: str
    last: str


class ByClass(TypedDict):
    """A column's distribution in each class, on the sample."""

    labels: list[str]
    """Bins or values. The last may be "(other)" or "(missing)"."""
    counts: list[list[int]]
    """A row for each of the target's `classes`, with a count for each label."""


class ColumnFigures(TypedDict):
    name: str
    kind: str
    type: str
    missing: int
    missing_share: float
    distinct: int | None
    """None for nested values."""
    common: list[Common]
    """Up to ten, the commonest first. Empty if no value stands out."""
    numbers: NumberFigures | None
    histogram: Histogram | None
    lengths: Lengths | None
    times: TimeRange | None
    by_class: ByClass | None
    information_gain: float | None
    """Bits about the target."""
    approximate: list[str]
    """Which of "distinct", "common", "quantiles", "histogram", "by_class" and
    "information_gain" are not exact."""


class ClassFigures(TypedDict):
    label: str
    count: int
    share: float


class TargetFigures(TypedDict):
    name: str
    classes: list[ClassFigures]
    """At most 20, of which the last may be "(other)"."""
    binned: bool
    """The target is a quantity, and its classes are ranges."""
    entropy: float
    missing: int
    approximate: bool


class Relationship(TypedDict):
    a: str
    b: str
    measure: str
    """"spearman" (-1 to 1), "cramers_v" or "correlation_ratio" (0 to 1)."""
    value: float


class Correlations(TypedDict):
    """A symmetric matrix for a heat map, of at most 40 columns: those most strongly related."""

    columns: list[str]
    values: list[list[float | None]]
    """In the measures of `Relationship`, so only two ordered columns can be negative."""
    compared: int
    """How many columns were compared to choose these."""


class Duplicates(TypedDict):
    """Rows that repeat an earlier one. The true number is from `at_least` to `at_most`."""

    count: int
    share: float
    at_least: int
    at_most: int
    approximate: bool


class Finding(TypedDict):
    kind: str
    """Such as "leak", "sentinel" or "missing"."""
    severity: Severity
    columns: list[str]
    message: str
    """What is wrong, in a sentence that names the columns and gives the figures."""
    advice: str
    evidence: dict[str, Plain | list[Plain]]
    sampled: bool
    """It rests on the sample, and not on every row."""


class ProfileData(TypedDict):
    source: str
    """The data's name, which is empty for a table in memory."""
    rows: int
    sample_rows: int
    """Relationships, figures by class and sampled findings rest on so many rows. If that is all
    of them, they are exact."""
    columns: list[ColumnFigures]
    target: TargetFigures | None
    findings: list[Finding]
    """The gravest first."""
    relationships: list[Relationship]
    """Up to 20, the strongest first."""
    correlations: Correlations
    duplicates: Duplicates
    notes: list[str]
    """Sentences on what is approximate or was left out, for every view to show."""
