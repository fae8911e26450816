"""Tables for a terminal. Users' text stays text: no markup and no control codes."""

import json
import math
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from io import StringIO
from typing import Any


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(one if one.isprintable() else repr(one)[1:-1] for one in text)


def shown(value: Any) -> str:
    """A value in brief."""
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {shown(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        if len(value) > 6:
            return (
                f"[{shown(value[0])}, {shown(value[1])}, ..., {shown(value[-1])}] ({len(value):,})"
            )
        return f"[{', '.join(map(shown, value))}]"
    if isinstance(value, float):
        return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.6g}"
    return "-" if value is None else printable(str(value))


def table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    listed = [list(row) for row in rows]
    grid = Table(box=None, pad_edge=False)
    for index, header in enumerate(headers):
        cells = [row[index] for row in listed if row[index] is not None]
        numbers = bool(cells) and all(isinstance(cell, int | float) for cell in cells)
        grid.add_column(
            Text(printable(header)), justify="right" if numbers else "left", overflow="fold"
        )
    for row in listed:
        grid.add_row(*(Text(shown(cell)) for cell in row))
    out = StringIO()
    width = max(shutil.get_terminal_size((200, 0)).columns, 12 * len(headers))
    Console(file=out, width=width, color_system=None, force_jupyter=False).print(grid)
    return "\n".join(line.rstrip() for line in out.getvalue().splitlines())


def as_json(value: Any) -> str:
    return json.dumps(_finite(value), indent=2, default=str)


def _finite(value: Any) -> Any:
    """JSON has no infinity, so it becomes text, and NaN becomes null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value


@dataclass(frozen=True, repr=False)
class Report:
    """Something to print, which is also available as plain data."""

    text: str
    data: dict[str, Any]

    def __repr__(self) -> str:
        return self.text

    def to_dict(self) -> dict[str, Any]:
        return self.data
