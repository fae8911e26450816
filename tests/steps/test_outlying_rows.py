import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

import scaleprep as sp
from tests.helpers import as_dict, refused


def table_of(points):
    return sp.read({f"x{i}": own for i, own in enumerate(points.T)}, block_rows=257)


def flags(data):
    return np.array(as_dict(data)["outlier"])


def test_probability_is_the_tail_of_each_row_s_marginal():
    rng = np.random.default_rng(0)
    points = rng.standard_t(4, (1500, 3)) @ rng.normal(size=(3, 3)) + 1e7
    points[rng.random(points.shape) < 0.15] = np.nan
    complete = points[~np.isnan(points).any(axis=1)]
    mean, covariance, expected = complete.mean(0), np.cov(complete.T, ddof=0), []
    for row in points:
        has = ~np.isnan(row)
        gap = (row - mean)[has]
        square = gap @ np.linalg.solve(covariance[np.ix_(has, has)], gap)
        expected.append(stats.chi2.sf(square, has.sum()) < 0.02)
    step = sp.Outliers("probability", probability=0.02)
    assert flags(step.fit_transform(table_of(points))).tolist() == expected


def test_probability_for_each_column_gives_bounds():
    x = np.random.default_rng(0).normal(size=99)
    for options in ({"action": "clip"}, {"multivariate": False}):
        step = sp.Outliers("probability", probability=0.05, **options).fit({"x": x})
        assert step.bounds_["x"] == pytest.approx(stats.norm.interval(0.95, x.mean(), x.std()))


def test_a_row_that_breaks_an_exact_rule_is_improbable():
    x = np.arange(50.0)
    step = sp.Outliers("probability").fit({"x": x, "twice": 2 * x, "same": 0 * x})
    new = {"x": [9.0, 9.0, np.inf], "twice": [18.0, 19.0, None], "same": [5.0, 0.0, 0.0]}
    assert flags(step.transform(new)).tolist() == [False, True, True]


@pytest.mark.parametrize(("width", "radius"), [(1, 0.3), (2, 1.0), (5, 3.0), (3, None)])
@pytest.mark.parametrize("grid", [False, True])
def test_density_against_brute_force(width, radius, grid):
    rng = np.random.default_rng(width)
    points = rng.standard_t(3, (1200, width))
    points = points.round() if grid else points
    step = sp.Outliers("density", radius=radius, share=0.01, standardize=False)
    found = flags(step.fit_transform(table_of(points)))
    near = (cdist(points, points) <= step.radius_ + 1e-12).sum(axis=1)
    assert found.any()
    assert (found == (near <= 12)).all()
    if width > 1:
        partial = np.column_stack([points[:, 1:] * 2, np.full(1200, np.nan)])
        near = (cdist(partial[:, :-1], points[:, :-1]) <= step.radius_ + 1e-12).sum(axis=1)
        assert (flags(step.transform(table_of(partial))) == (near <= 12)).all()


def test_a_sample_misjudges_only_rows_near_the_share():
    x = np.sort(np.random.default_rng(0).standard_t(3, 60_000))
    step = sp.Outliers("density", radius=0.5, standardize=False)
    found = flags(step.fit_transform({"x": x}))
    shares = (x.searchsorted(x + 0.5, "right") - x.searchsorted(x - 0.5)) / len(x)
    assert found[shares < 0.006].all()
    assert not found[shares > 0.014].any()


@pytest.mark.parametrize("method", ["density", "cluster"])
def test_rows_between_and_beyond_clusters(method):
    rng = np.random.default_rng(0)
    blobs = [rng.normal(centre, 1, (400, 2)) for centre in ([0, 0], [30, 0], [0, 30])]
    points = np.vstack([*blobs, [[15, 15], [30, 30], [90, 90], [90, 91]]]) * [1, 1000]
    step = sp.Outliers(method)
    found = flags(step.fit_transform(table_of(points)))
    assert found[-4:].all()
    assert found.sum() < 12
    new = np.array([[30, np.nan], [15, np.nan], [np.nan, np.nan], [0, -np.inf]])
    assert flags(step.transform(table_of(new))).tolist() == [False, True, False, True]
    drop = sp.Outliers(method, action="drop")
    assert drop.fit_transform(table_of(points)).count() == (~found).sum()
    assert drop.transform(table_of(points)).count() == len(points)


@pytest.mark.parametrize("method", ["density", "cluster"])
def test_a_handful_of_rows(method):
    found = flags(sp.Outliers(method).fit_transform({"x": [1, 2, 3, 4, 5, 6, 7, 99]}))
    assert found.tolist() == [False] * 7 + [True]


def test_refusals():
    with refused("whole rows", "'flag' or 'drop'"):
        sp.Outliers("density", action="clip")
    with refused("radius only"):
        sp.Outliers(radius=2)
    with refused("between 0 and 1"):
        sp.Outliers("probability", probability=5)
    for method in ("probability", "density", "cluster"):
        with refused("'x', 'y'", "Impute"):
            sp.Outliers(method).fit({"x": [1, 2, None, None], "y": [None, None, 1, 2]})
