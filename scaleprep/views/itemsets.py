"""Forbidden itemsets and repairs, for a terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from scaleprep.views.fits import plural
from scaleprep.views.terminal import printable, shown


def forbidden(itemsets: Sequence[Mapping[str, Any]], rows: Mapping[int, Mapping[str, Any]]) -> str:
    """Each itemset, with its example rows under it."""
    lines = []
    for one in itemsets:
        late = (
            f", after {plural(one['round'] - 1, 'round')} of edits"
            if one.get("round", 1) > 1
            else ""
        )
        figures = f"lift {one['lift']:.3g}, {plural(one['count'], 'row')}{late}"
        lines.append(f"{printable(' & '.join(one['items']))}  ({figures})")
        for row in one.get("rows", ()):
            cells = ", ".join(map(shown, rows[row].values()))
            lines.append(f"    row {row}: {cells if len(cells) <= 200 else cells[:197] + '...'}")
    return "\n".join(lines) or "No itemset is forbidden. A higher --max-lift finds more."


def repair_totals(totals: Mapping[str, int]) -> str:
    blanked = f" ({totals['blanked']:,} to missing)" if totals["blanked"] else ""
    cells, rows = plural(totals["cells"], "cell"), plural(totals["rows"], "row")
    sets = plural(totals["itemsets"], "forbidden itemset")
    return f"{cells} changed{blanked} in {rows}, for {sets}"
