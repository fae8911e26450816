"""Finding the time by which exactly so many rows of each stratum have arrived."""

import numpy as np

from scaleprep import hashing
from scaleprep.kernels import Floats, Ints
from scaleprep.summaries import Learner
from scaleprep.summaries.draws import Arrivals, Census, Draw

CELLS = 1 << 21
_LAST_TIME = np.array(np.finfo(float).max).view(np.int64)


def apportioned(total: int, sizes: Ints, census: Census, salt: int) -> Ints:
    """Shares of a total in proportion to the sizes, by largest remainder. Ties fall at random."""
    whole = max(int(sizes.sum()), 1)
    products = sizes.astype(object if total * whole >= 1 << 63 else np.int64) * total
    shares: Ints = (products // whole).astype(np.int64)
    remainders = (products % whole).astype(np.int64)
    order = np.lexsort((hashing.remixed(census.hashes, salt), -remainders))
    shares[order[: total - shares.sum()]] += 1
    return shares


def time_limits(draw: Draw, census: Census, quotas: Ints, cells: int = CELLS) -> Learner[Floats]:
    """Narrow a window around each stratum's last wanted arrival until it parts from the next.

    That takes one pass as a rule, and a few with very many strata or very uneven weights.
    """
    everything = (quotas >= census.drawable) & (quotas > 0) & (not draw.replace)
    limits = np.where(everything, np.inf, 0.0)
    open_ = np.flatnonzero((quotas > 0) & ~everything)
    wanted = quotas[open_]
    expected, doubt = wanted / census.weights[open_], np.exp(4.5 / np.sqrt(wanted))
    first, last = (expected / doubt).view(np.int64), (expected * doubt).view(np.int64)
    held = 10 * np.sqrt(wanted.max(initial=0))
    while len(open_):
        bits = int(np.log2(max(min(cells // len(open_), 256 * held + 1024, 1 << 18), 4)))
        shifts = np.maximum(np.frexp(last - first)[1] - bits, 0).astype(np.int64)
        windows = np.full((len(quotas), 4), -1)
        windows[open_] = np.column_stack([first, last, shifts, np.arange(len(open_))])
        counts = yield Arrivals(draw, windows, (len(open_), 1 + (1 << bits)))
        totals, each = np.cumsum(counts, axis=1), np.arange(len(open_))
        late = totals[:, -1] < wanted
        cell = (totals >= wanted[:, None]).argmax(axis=1)
        start = np.where(cell > 0, first + ((cell - 1) << shifts), 0)
        end = np.minimum(first + (cell << shifts) - 1, last)
        done = ~late & ((totals[each, cell] == wanted) | (start == end))
        limits[open_[done]] = (end[done] + 1).view(np.float64)
        # Rows that arrive again and again would never stop in a window without end.
        later = last + (2 << 52) if draw.replace else _LAST_TIME
        first, last = np.where(late, last + 1, start)[~done], np.where(late, later, end)[~done]
        held = np.inf if late.any() or not cell.all() else counts[each, cell].max()
        open_, wanted = open_[~done], wanted[~done]
    return limits
