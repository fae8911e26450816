"""A spreadsheet's last row of totals, which would silently double every sum."""

import re

import numpy as np

from scaleprep import arrays
from scaleprep.block import BlockLimit
from scaleprep.config import MB
from scaleprep.errors import ScaleprepError
from scaleprep.formats.source import Source
from scaleprep.schema import kind_of

_LABEL = re.compile(rb"(^|[,\xff ])(totals?|totale|totaal|sum|summe|gesamt)\b", re.IGNORECASE)


def require_no_totals(file: str, label: bytes, source: Source) -> None:
    """Refuse a last row that is labelled as totals, if any column does add up to it."""
    names = [name for name, column in source.schema.items() if kind_of(column.type) == "numeric"]
    if not names or not _LABEL.search(label):
        return
    sums, last, rows = np.zeros(len(names)), np.zeros(len(names)), 0
    for block in (b for piece in source.pieces for b in piece.blocks(names, BlockLimit(8 * MB))):
        values = np.nan_to_num(
            arrays.stacked([block[n] for n in names], len(block)), posinf=0, neginf=0
        )
        sums, last, rows = sums + values.sum(axis=1), values[:, -1], rows + len(block)
    if rows > 2 and ((last != 0) & np.isclose(sums - last, last, rtol=1e-3, atol=0)).any():
        raise ScaleprepError(
            f"The last row of {file} holds the totals of the rows above. Set footer=1 to leave it "
            "out, or footer=0 to read it as data."
        )
