import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scaleprep.distances import NOBODY, Metric, Nearest, Points
from scaleprep.kernels.neighbors import UNKNOWN


def gap(a, b):
    known = [value for value in (a, b) if value == value]
    return abs(a - b) if len(known) == 2 else max(known[0], 1 - known[0]) if known else 1


@given(st.integers(0, 99), st.sampled_from([1, 5, 600]), st.booleans())
def test_the_nearest_are_those_of_brute_force(seed, size, squared):
    rng = np.random.default_rng(seed)
    numbers = rng.choice([0, 0.25, 1, np.nan][: 3 + seed % 2], (2, size))
    points = Points(
        numbers, rng.choice(np.uint32([0, 1, UNKNOWN]), (2, size)), rng.permutation(size)
    )
    metric, queries = Metric(np.array([0.5, 0.75]), squared), points.take(np.arange(min(size, 3)))
    found = Nearest.none(len(queries), 7)
    for part in np.array_split(np.arange(size), 1 + seed % 3):
        metric.improve(found, queries, points.take(part))
    for q in range(len(queries)):

        def distance(r, q=q):
            pairs = zip(points.codes[:, q], points.codes[:, r], metric.unknown, strict=True)
            codes = sum(unknown if UNKNOWN in (a, b) else a != b for a, b, unknown in pairs)
            return codes + sum(gap(*pair) ** (1 + squared) for pair in numbers[:, [q, r]])

        others = sorted((distance(r), points.ids[r]) for r in range(size) if r != q)
        assert (
            list(zip(found.distances[q], found.ids[q], strict=True))
            == (others + [(np.inf, NOBODY)] * 7)[:7]
        )


def test_lin_distance_is_one_less_the_published_similarity():
    shares, codes = np.array([0.5, 0.3, 0.2, 0.9, 0.1]), np.uint32([[0, 1, 2, 0], [3, 3, 4, 4]])
    metric = Metric(np.ones(2), False, "lin", shares, np.array([0, 0, 0, 1, 1]))
    points = Points(np.empty((0, 4)), codes, np.arange(4))
    found = metric.nearest(points.take(np.array([0])), points, 3)
    for other, distance in zip(found.ids[0], found.distances[0], strict=True):
        p, q, same = shares[codes[:, 0]], shares[codes[:, other]], codes[:, 0] == codes[:, other]
        similarity = 2 * np.log(np.where(same, p, p + q)).sum() / np.log(p * q).sum()
        assert distance == pytest.approx(1 - similarity)


@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("levels", [4, 10_000])
def test_skipping_distant_tiles_loses_no_neighbour(squared, levels):
    rng = np.random.default_rng(levels)
    numbers = rng.integers(0, levels, (3, 1500)) / levels
    numbers[1, rng.integers(0, 1500, 4)] = np.nan
    points = Points(numbers, rng.integers(0, 2, (1, 1500), np.uint32), rng.permutation(1500))
    queries = points.take(np.arange(600))
    found = Metric(np.ones(1), squared).nearest(queries, points, 4)
    own, others = queries.numbers[:, :, None], numbers[:, None]
    known = np.nan_to_num(np.fmax(own, others))
    gaps = np.where(np.isnan(own - others), np.maximum(known, 1 - known), abs(own - others))
    distances = (gaps ** (1 + squared)).sum(0) + (points.codes != queries.codes.T)
    np.fill_diagonal(distances, np.inf)
    order = np.lexsort((np.broadcast_to(points.ids, distances.shape), distances))[:, :4]
    np.testing.assert_array_equal(found.ids, points.ids[order])
