"""k-means: solved in memory on a sample, then checked and refined on all rows."""

from dataclasses import dataclass

import numpy as np

from scaleprep.errors import ScaleprepError
from scaleprep.kernels import Floats, Ints
from scaleprep.summaries import Learner, Rows
from scaleprep.summaries.clusters import NearestSums, Points, Sampled, nearest, sums_by_label
from scaleprep.summaries.matrices import CoMoments, require_finite

SAMPLE_ROWS = 50_000
_SAMPLE_VALUES = 4_000_000
_FARTHEST = 1_000
_MOST_PASSES = 20
_MOST_ROUNDS = 300
_MOST_MERGED = 1_000
_TRIALS = 3
_WORTH_A_PASS = 0.01
"""The share of the inertia that another pass must stand to gain."""


@dataclass(frozen=True)
class Clusters:
    """Matrices have a row for each cluster, the largest first, and are less `shift`."""

    shift: Floats
    scales: Floats
    centres: Floats
    means: Floats
    """The mean of the rows nearest to each centre."""
    counts: Ints
    inertia: float


def kmeans(names: tuple[str, ...], k: int, standardize: bool, salt: int) -> Learner[Clusters]:
    rows, *scatter = yield [Rows(), *[CoMoments(names, diagonal=True)] * standardize]
    if rows < k:
        raise ScaleprepError(
            f"k is {k:,}, and there are only {rows:,} rows. Give more, or lower k."
        )
    spreads = np.zeros(len(names))
    if standardize:  # A sample would miss the spread of a column that is rarely set.
        require_finite(names, ~np.isfinite(scatter[0].mean))
        spreads = np.sqrt(scatter[0].products / rows)
    size = max(min(SAMPLE_ROWS, _SAMPLE_VALUES // len(names)), 10 * k, 100)
    sample: Points = yield Sampled(names, size / rows, salt)
    require_finite(names, np.asarray(~np.isfinite(sample.points).all(axis=1)))
    # Distances come from products, which lose digits far from the origin.
    shift = np.sort(sample.points[:, :101])[:, min(len(sample.keys), 101) // 2]
    points = sample.points - shift[:, None]
    if not np.isfinite(spreads).all() or np.abs(points).max() > 1e140:
        raise ScaleprepError("The values are too large to square. Scale the columns first.")
    scales = np.where(spreads > 0, spreads, 1)[:, None]
    points, weights = points / scales, np.full(len(sample.keys), rows / len(sample.keys))
    rng, whole = np.random.default_rng(salt % 2**64), size >= rows
    centres = _solved(points, weights, k, rng, whole) * scales
    for remaining in reversed(range(_MOST_PASSES)):
        members = yield NearestSums(names, shift, scales[:, 0], centres, _FARTHEST)
        used = members.counts > 0
        means = np.where(used, members.sums / np.maximum(members.counts, 1), centres)
        worth, better = _WORTH_A_PASS * members.inertia, None
        if not whole and -members.farthest.keys.sum() > 2 * worth:
            # The sample may have missed a rare, distant cluster.
            far = members.farthest
            # Sampled rows that are among the farthest would count twice.
            near = nearest(points, centres / scales)[1] < -far.keys[-1] * (1 - 1e-9)
            points = np.hstack([points[:, near], far.points / scales])
            weights = np.append(weights[near], np.ones(len(far.keys)))
            fresh = _solved(points, weights, k, rng, whole)
            before, after = (weights @ nearest(points, c)[1] for c in (means / scales, fresh))
            better = fresh * scales if before - after > 2 * worth else None
        if (
            better is None
            and members.counts @ (((means - centres) / scales) ** 2).sum(axis=0) > worth
        ):
            better = means
        if better is None or not remaining or (whole and np.allclose(means, centres)):
            break
        centres = better
    order = np.argsort(-members.counts, kind="stable")[: used.sum()]
    return Clusters(
        shift,
        scales[:, 0],
        centres.T[order],
        means.T[order],
        members.counts[order],
        members.inertia,
    )


def _solved(
    points: Floats, weights: Floats, k: int, rng: np.random.Generator, fully: bool
) -> Floats:
    """The best of as many starts as take no longer than one on a large sample."""
    starts = min(10, max(1, 2 * 10**7 // (points.size * k)))
    tolerance = 0.0 if fully and starts > 1 else 3e-4
    tries = [
        _lloyd(points, weights, _start(points, weights, k, rng), tolerance) for _ in range(starts)
    ]
    return min(tries, key=lambda one: one[1])[0]


def _start(points: Floats, weights: Floats, k: int, rng: np.random.Generator) -> Floats:
    """Twice too many clusters, merged by Ward's rule. That rarely leaves two centres in one true
    cluster, or one between two, which Lloyd's rounds cannot mend.
    """
    centres = _seeds(points, weights, 2 * k if k <= _MOST_MERGED else k, rng)
    if centres.shape[1] <= k:
        return centres
    centres = _lloyd(points, weights, centres, 0.05)[0].T.copy()
    sizes = np.bincount(nearest(points, centres.T)[0], weights, len(centres)) + 1e-9
    alive = np.ones(len(centres), bool)

    def costs_of(one: int) -> Floats:
        gaps = ((centres - centres[one]) ** 2).sum(axis=1)
        costs = np.where(alive, gaps * sizes * sizes[one] / (sizes + sizes[one]), np.inf)
        costs[one] = np.inf
        return costs

    costs = np.array([costs_of(one) for one in range(len(centres))])
    for _ in range(len(centres) - k):
        kept, gone = divmod(int(costs.argmin()), len(centres))
        sizes[kept] += sizes[gone]
        centres[kept] += (centres[gone] - centres[kept]) * sizes[gone] / sizes[kept]
        alive[gone], costs[gone], costs[:, gone] = False, np.inf, np.inf
        costs[kept] = costs[:, kept] = costs_of(kept)
    return centres[alive].T


def _seeds(points: Floats, weights: Floats, k: int, rng: np.random.Generator) -> Floats:
    """Greedy k-means++. There are fewer than k if the distinct points run out."""
    norms = np.einsum("ij,ij->j", points, points)
    lifted = np.vstack([points, np.ones(len(norms)), norms])
    closest, chances, chosen = np.full(len(norms), np.inf), weights, list[int]()
    while len(chosen) < k and (totals := np.cumsum(chances))[-1] > 0:
        trials = totals.searchsorted(rng.random(_TRIALS) * totals[-1], "right")
        distances = (
            np.vstack([-2 * points[:, trials], norms[trials], np.ones(len(trials))]).T @ lifted
        )
        np.minimum(distances, closest, out=distances)
        best = int((distances @ weights).argmin())
        chosen.append(trials[best])
        closest = distances[best]
        chances = np.where(closest > norms * 1e-14, closest * weights, 0)
    return points[:, chosen]


def _lloyd(
    points: Floats, weights: Floats, centres: Floats, tolerance: float
) -> tuple[Floats, float]:
    before = np.inf
    for _ in range(_MOST_ROUNDS):
        labels, distances = nearest(points, centres)
        inertia, k = float(weights @ distances), centres.shape[1]
        sizes = np.bincount(labels, weights, k)
        means = sums_by_label(points, labels, k, weights) / np.where(sizes > 0, sizes, 1)
        centres = np.where(sizes > 0, means, centres)
        if before - inertia <= tolerance * inertia:
            break
        before = inertia
    return centres, inertia
