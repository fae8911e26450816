"""The commonest values of a column, however many distinct values it has."""

from dataclasses import replace

from scaleprep import arrays
from scaleprep.summaries import Counts, Learner, Tally


def common_values(column: str, capacity: int = Counts.capacity) -> Learner[Tally]:
    """Exact counts of every value or, past the capacity, of each that fills over 1 / (it + 1).

    Which rarer values are candidates depends on the blocks, so they are all left out.
    """
    tally: Tally = yield Counts(column, capacity)
    if tally.exact:
        return tally
    if len(tally.values):
        tally = yield Counts(column, capacity, only=tally.values)
    common = tally.counts > (tally.rows - tally.missing) // (capacity + 1)
    values = tally.values.filter(arrays.wrap(common))
    return replace(tally, values=values, counts=tally.counts[common])
