"""Scores of columns, and the way a search went, for a terminal."""

import sys
from typing import Any

from scaleprep.views.terminal import printable, table

_BAR = 24


def bars(ranking: list[dict[str, Any]], selected: list[str] | None = None) -> str:
    top = max((row["score"] or 0 for row in ranking), default=0)
    mark = "█" if "utf" in (sys.stdout.encoding or "").lower() else "#"
    rows = []
    for row in ranking:
        length = round(_BAR * max(row["score"] or 0, 0) / top) if top > 0 else 0
        kept = [] if selected is None else ["yes" * (row["column"] in selected)]
        rows.append([row["column"], *kept, row["score"], mark * length, row["note"] or ""])
    return table(["column", *["kept"] * (selected is not None), "score", "", ""], rows)


def path(steps: list[dict[str, Any]]) -> str:
    lines, before = ["merit   change"], list[str]()
    for step in steps:
        changes = [f"+{name}" for name in step["columns"] if name not in before]
        changes += [f"-{name}" for name in before if name not in step["columns"]]
        lines.append(f"{step['merit']:.4f}  {printable(' '.join(changes)) or '(no columns)'}")
        before = step["columns"]
    return "\n".join(lines)
