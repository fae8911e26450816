"""Numbers, times and values, spelt for a glance."""

import math
from datetime import datetime, timedelta
from typing import Any

from scaleprep.views.terminal import printable

_LONGEST = 200
_EPOCH = datetime(1970, 1, 1)
_DAY = 86_400


def number(value: float | None, spread: float = 0) -> str:
    """Four digits, or as many as it takes to tell apart values that are `spread` apart."""
    if value is None:
        return "–"
    if not value or not math.isfinite(value):
        return f"{value + 0:g}"
    size, digits = math.floor(math.log10(abs(value))), 4
    if 0 < spread < math.inf:
        digits = min(max(digits, size - math.floor(math.log10(spread)) + 3), 17)
    if not -5 < size < 15 and not (isinstance(value, int) and size < 20):
        return f"{value:.{digits}g}"
    places, marks = max(digits - 1 - size, 0), "," * (size > 3)
    if isinstance(value, int):
        return f"{value:{marks}}"
    text = f"{value:{marks}.{places}f}"
    return text.rstrip("0").rstrip(".") if places else text


def share(part: float | None) -> str:
    """A little is never shown as none, nor nearly all as all."""
    if part is None:
        return "–"
    if 0 < part < 0.001 or 0.999 < part < 1:
        return "<0.1%" if part < 0.5 else ">99.9%"
    return f"{part:.1%}".replace(".0%", "%")


def on_axis(value: float, spread: float, clock: str | None) -> str:
    """A number or, with a clock of "moment", "day" or "span", a time given in seconds."""
    if clock is None or abs(value) > 6e10:
        return number(value, spread)
    if clock == "span":
        return f"{number(value, spread)} s"
    moment = _EPOCH + timedelta(seconds=value)
    if clock == "day":
        return moment.time().isoformat("seconds")
    if spread > 7 * _DAY:
        return moment.date().isoformat()
    return moment.isoformat(" ", "minutes" if spread > 3600 else "seconds")


def label(value: Any) -> str:
    """A value of the user's. Quotes show what would otherwise be invisible."""
    if isinstance(value, bool):
        return str(value).lower()
    text = str(value)
    text = f'"{text}"' if not text or text != text.strip() else text
    return printable(text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…")
