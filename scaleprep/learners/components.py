"""The leading eigenvectors of a covariance or correlation matrix."""

from dataclasses import dataclass

import numpy as np

from scaleprep.errors import ScaleprepError, listing
from scaleprep.kernels import Floats
from scaleprep.summaries import Learner
from scaleprep.summaries.matrices import CoMoments, Scatter, require_finite

MOST_SOLVED = 500
"""The most components that the randomised solver finds."""
TOLERANCE = 1e-3
MOST_PASSES = 30
_SPARE_DIRECTIONS = 40


@dataclass(frozen=True)
class Spectrum:
    scatter: Scatter
    scales: Floats
    total: float
    """The variance of all the columns together."""
    variances: Floats
    vectors: Floats
    """A row for each component."""
    residual: float = 0.0
    """Each variance is within this share of itself of a true eigenvalue."""


def how_many(variances: Floats, total: float, count: int | None, share: float | None) -> int:
    """This is one more than the variances given, if they fall short of the share."""
    if share is None:
        return count or len(variances)
    return 1 + int(np.cumsum(variances).searchsorted(share * total * (1 - 1e-12)))


def exact(
    names: tuple[str, ...], standardize: bool, count: int | None, share: float | None
) -> Learner[Spectrum]:
    scatter = _usable(names, (yield CoMoments(names)))
    scales, total = _scales(np.diag(scatter.products) / (scatter.rows - 1), standardize)
    covariances = scatter.products / scales / scales[:, None] / (scatter.rows - 1)
    # LAPACK keeps the digits of small eigenvalues only if the wide columns come first.
    order = np.argsort(
        -np.diag(covariances).astype(np.float32 if standardize else float), kind="stable"
    )
    values, vectors = np.linalg.eigh(covariances[np.ix_(order, order)])
    vectors = vectors[np.argsort(order), ::-1]
    variances = _above_rounding(values[::-1], vectors, np.diag(covariances))
    kept = how_many(variances, total, count, share)
    return Spectrum(scatter, scales, total, variances[:kept], _signed(vectors[:, :kept]))


def randomized(
    names: tuple[str, ...], standardize: bool, count: int | None, share: float | None, salt: int
) -> Learner[Spectrum]:
    """A block Krylov method from a random start. Each pass multiplies some directions by the
    matrix, and the next are those in which the best vectors so far fail to be eigenvectors.
    """
    scatter = _usable(names, (yield CoMoments(names, diagonal=True)))
    scales, total = _scales(scatter.products / (scatter.rows - 1), standardize)
    rng, size, kept = np.random.default_rng(salt % 2**64), len(names), count or 1
    basis = images = new = np.empty((size, 0))
    for _ in range(MOST_PASSES):
        width = min(kept + _SPARE_DIRECTIONS, size)
        new = np.hstack([new, rng.normal(size=(size, max(width - new.shape[1], 0)))])
        new = np.linalg.qr(np.hstack([basis, new]))[0][:, basis.shape[1] :]
        product: Scatter = yield CoMoments(names, onto=new / scales[:, None])
        basis = np.hstack([basis, new])
        images = np.hstack([images, product.products / scales[:, None] / (scatter.rows - 1)])
        values, rotation = np.linalg.eigh(basis.T @ images)
        best = rotation[:, ::-1][:, : width + min(2 * width, 200)]
        variances, basis, images = np.maximum(values[::-1], 0), basis @ best, images @ best
        kept = min(how_many(variances[: best.shape[1]], total, count, share), size)
        if kept > MOST_SOLVED:
            raise ScaleprepError(
                f"That takes more than {MOST_SOLVED} components, the most that the randomised "
                "solver finds. Ask for less, or set solver='exact'."
            )
        new = images[:, :width] - basis[:, :width] * variances[:width]
        floor = max(variances[0] * 1e-12, np.finfo(float).tiny)
        errors = np.linalg.norm(new, axis=0) / np.maximum(variances[:width], floor)
        if kept <= width and errors[:kept].max() <= TOLERANCE:
            break
    kept = min(kept, width)
    variances = variances[:kept] * (variances[:kept] > variances[0] * 1e-15)
    vectors = _signed(basis[:, :kept])
    return Spectrum(scatter, scales, total, variances, vectors, float(errors[:kept].max()))


def _usable(names: tuple[str, ...], scatter: Scatter | None) -> Scatter:
    if scatter is not None:
        require_finite(names, ~np.isfinite(scatter.mean))
    if scatter is None or scatter.rows < 2:
        raise ScaleprepError("PCA needs at least two rows. Give it more data.")
    squares = scatter.products if scatter.products.ndim == 1 else np.diag(scatter.products)
    if len(huge := np.array(names)[~np.isfinite(squares)]):
        raise ScaleprepError(f"The squares of {listing(huge.tolist())} overflow. Scale them first.")
    return scatter


def _scales(variances: Floats, standardize: bool) -> tuple[Floats, float]:
    scales = (
        np.sqrt(np.where(variances > 0, variances, 1)) if standardize else np.ones(len(variances))
    )
    return scales, float((variances / scales**2).sum())


def _above_rounding(values: Floats, vectors: Floats, variances: Floats) -> Floats:
    """Zero what rounding in a component's own columns explains, lest whitening blow it up."""
    noise = (np.sqrt(variances) @ np.abs(vectors)) ** 2 * 1e-14 + values[0] * 1e-30
    return np.where(values > noise, values, 0.0)


def _signed(vectors: Floats) -> Floats:
    """Make each one's largest entry positive: of near ties the first, so rounding has no say."""
    sizes = np.abs(vectors)
    largest = (sizes >= sizes.max(axis=0) * (1 - 1e-9)).argmax(axis=0)
    return np.ascontiguousarray((vectors * np.sign(vectors[largest, np.arange(len(largest))])).T)
