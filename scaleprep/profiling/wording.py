"""The form of a finding, and their order."""

from collections.abc import Iterable, Mapping
from typing import Any, get_args

from scaleprep.errors import listing
from scaleprep.views.profile_data import Finding, Severity

KINDS = (
    "no_rows",
    "leak",
    "possible_leak",
    "sentinel",
    "numbers_as_text",
    "times_as_text",
    "unlabelled",
    "infinite",
    "empty",
    "missing",
    "duplicates",
    "identifier",
    "spelling",
    "constant",
    "redundant",
    "improbable",
    "imbalance",
    "suspect_zero",
    "outliers",
    "dominated",
    "unused_values",
)


def finding(
    kind: str,
    severity: Severity,
    columns: list[str],
    message: str,
    advice: str,
    evidence: Mapping[str, Any],
    sampled: bool = False,
) -> Finding:
    return {
        "kind": kind,
        "severity": severity,
        "columns": columns,
        "message": message,
        "advice": advice,
        "evidence": dict(evidence),
        "sampled": sampled,
    }


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """By severity, then by kind, then by the share of the rows that they touch."""

    def place(one: Finding) -> tuple[int, int, float]:
        share = one["evidence"].get("share")
        extent = share if isinstance(share, float) else 0.0
        return get_args(Severity).index(one["severity"]), KINDS.index(one["kind"]), -extent

    return sorted(findings, key=place)


def percent(share: float) -> str:
    """Never 0% for some, nor 100% for most."""
    if share in (0, 1):
        return f"{share:.0%}"
    if not 0.0005 <= share < 0.9995:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.1%}"


def quoted(*values: object) -> str:
    whole = (
        int(one) if isinstance(one, float) and one.is_integer() and abs(one) < 1e15 else one
        for one in values
    )
    return listing(whole)
