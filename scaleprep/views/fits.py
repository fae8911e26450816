"""What a fit will do, and what it did."""

from typing import Any

from scaleprep.views.terminal import Report, printable, table


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def summary(passes: int, rows: list[dict[str, Any]]) -> Report:
    lines = [[row["step"], row["column"], row["learned"], effect_of(row["effect"])] for row in rows]
    body = table(["step", "column", "learned", "effect"], lines)
    text = f"{body}\n\nLearned in {plural(passes, 'pass')} over the data."
    return Report(text, {"passes": passes, "steps": rows})


def effect_of(effect: dict[str, Any]) -> str:
    """Floats are shares of the rows, and integers are counts."""
    parts: list[str] = []
    for name, value in effect.items():
        words = name.replace("_", " ")
        if name == "margin":
            parts[-1:] = [f"{parts[-1]} (+/- {percent(value)})"] if value else parts[-1:]
        elif isinstance(value, bool):
            parts += [words] * value
        elif value:
            parts.append(f"{percent(value) if isinstance(value, float) else value} {words}")
    return ", ".join(parts) or "-"


def percent(share: float) -> str:
    return f"{share:.2%}" if share >= 1e-4 else "<0.01%" if share else "0%"


def explanation(
    passes: list[dict[str, Any]], columns: int, typing_scan: bool, iterating: list[str]
) -> Report:
    lines = [
        f"Fitting takes {'at least ' * bool(iterating)}{plural(len(passes), 'pass')} over the data."
    ]
    for number, one in enumerate(passes, 1):
        read = ", ".join(map(printable, one["columns"])) or "it only counts rows"
        lines.append(f"  Pass {number}, for {', '.join(one['steps'])}")
        lines.append(f"    reads {len(one['columns']):,} of {plural(columns, 'column')}: {read}")
    lines += [f"  More for {name}, as many as the data calls for" for name in iterating]
    lines.append("Writing the result takes one more.")
    if typing_scan:
        lines.append("Text is parsed once before these, to settle its types.")
    if passes:
        lines.append("Crowded quantiles, very many categories and 32-bit floats may add a pass.")
    return Report("\n".join(lines), {"passes": passes, "typing_scan": typing_scan})
