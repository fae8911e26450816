import json

import numpy as np
import pytest
from sklearn.decomposition import PCA

import scaleprep as sp
from tests.helpers import as_dict, refused


def matrix(rows, width, factors=4, seed=0):
    rng = np.random.default_rng(seed)
    hidden = rng.normal(size=(rows, factors)) * np.arange(1, factors + 1)
    return hidden @ rng.normal(size=(factors, width)) + rng.normal(size=(rows, width))


def table(values):
    return {f"x{i}": column for i, column in enumerate(values.T)}


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("block_rows", [1, 97, None])
def test_agrees_with_scikit_learn(whiten, offset, block_rows, tiny_tasks):
    values = np.sort(matrix(400, 6), axis=0)[:, :1] * [1, 0, 0, 0, 0, 0] + matrix(400, 6) + offset
    peer = PCA(5, whiten=whiten, svd_solver="full").fit(values - offset)
    ours = sp.PCA(5, standardize=False, whiten=whiten)
    scores = ours.fit_transform(sp.read(table(values), block_rows=block_rows)).to_pandas()
    for name in ("components_", "explained_variance_", "explained_variance_ratio_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(peer, name), 1e-8, 1e-10)
    np.testing.assert_allclose(scores, peer.transform(values - offset), atol=1e-8)
    assert (list(scores), ours.passes_) == (["pc1", "pc2", "pc3", "pc4", "pc5"], 1)


def test_agrees_with_weka(shared):
    answers = json.loads((shared / "answers/weka.json").read_text())["datasets"]
    with_pca = {name: one["pca"] for name, one in answers.items() if one.get("pca")}
    assert with_pca
    for name, by_matrix in with_pca.items():
        data = sp.read(shared / "arff" / f"{name.removesuffix('.arff')}.arff")
        for kind, weka in by_matrix.items():
            steps = [sp.PCA(standardize=kind == "correlation", variance=v) for v in (None, 0.95)]
            for step in steps:
                sp.Pipeline([sp.Impute(), step]).fit(data, data.schema.names[-1])
            found, expected = steps[0].explained_variance_, weka["eigenvalues"]
            np.testing.assert_allclose(found[: len(expected)], expected, 1e-6, 1e-7, err_msg=name)
            assert len(steps[1].components_) == weka["components_for_95pct"]


@pytest.mark.parametrize("options", [{}, {"whiten": True}, {"standardize": False}])
def test_constant_columns_are_fine_and_the_inverse_restores_all(options):
    columns = table(matrix(50, 3)) | {"same": np.full(50, 0.1)}
    pca = sp.PCA(**options)
    scores = pca.fit_transform(sp.read(columns, block_rows=7))
    assert (pca.explained_variance_[-1], *pca.loadings_["same"][:3]) == pytest.approx([0] * 4)
    restored = as_dict(pca.inverse_transform(scores))
    np.testing.assert_allclose(list(restored.values()), list(columns.values()), atol=1e-9)
    assert list(restored) == list(columns)


def test_signs_do_not_hang_on_rounding():
    columns = table(matrix(99, 2))
    fits = (sp.PCA().fit(sp.read(columns, block_rows=rows)) for rows in range(1, 30))
    assert len({tuple(np.sign(fit.components_).ravel()) for fit in fits}) == 1


def test_partial_fits_equal_one_fit_also_after_saving(tmp_path):
    values = matrix(300, 5) + np.arange(300)[:, None] + 1e9
    sp.PCA(3).partial_fit(table(values[:100])).save(tmp_path / "pca")
    pca = sp.load(tmp_path / "pca").partial_fit(table(values[100:101]))
    pca.partial_fit(dict(reversed(table(values[101:]).items())))
    whole = sp.PCA(3).fit(table(values))
    np.testing.assert_allclose(pca.components_, whole.components_, atol=1e-9)
    np.testing.assert_allclose(
        *(fit.transform(table(values)).to_pandas() for fit in (pca, whole)), atol=1e-9
    )


class TestRandomized:
    @pytest.mark.parametrize("options", [{"components": 3}, {"components": 12}, {"variance": 0.97}])
    def test_keeps_its_bound(self, options):
        columns = table(matrix(400, 300))
        exact, found = (sp.PCA(**options, solver=s).fit(columns) for s in ("exact", "randomized"))
        np.testing.assert_allclose(found.explained_variance_, exact.explained_variance_, 1e-3)
        np.testing.assert_allclose(found.components_[:3], exact.components_[:3], atol=1e-3)
        assert found.summary().to_dict()["steps"][0]["effect"]["residual"] <= 1e-3

    def test_is_chosen_for_ten_thousand_columns(self):
        values = matrix(60, 10_000)
        pca = sp.PCA(3, standardize=False).fit(table(values))
        expected = PCA(3, svd_solver="full").fit(values).explained_variance_
        np.testing.assert_allclose(pca.explained_variance_, expected, 1e-6)

    def test_partial_fits_read_all_again(self):
        values, options = matrix(200, 90), {"components": 2, "solver": "randomized"}
        pca = sp.PCA(**options).partial_fit(table(values[:50])).partial_fit(table(values[50:]))
        np.testing.assert_allclose(
            pca.components_, sp.PCA(**options).fit(table(values)).components_
        )
        with refused("solver='exact'"):
            pca.fit(table(values)).partial_fit(table(values))


def test_missing_values_name_their_columns_and_the_remedy():
    columns = {"a": [1.0, None, 3.0], "b": [1, 2, 4], "c": [1.0, 2.0, np.nan]}
    with refused("'a', 'c'", "Impute"):
        sp.PCA().fit(columns)
    with refused("row 2", "'a'", "Impute"):
        sp.PCA().fit(sp.Impute().fit_transform(columns)).transform(columns).to_arrow()
    assert sp.Pipeline([sp.Impute(), sp.PCA(2), sp.Scale()]).fit_transform(
        columns
    ).schema.names == ["pc1", "pc2"]


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"components": 3}, "fewer"),
        ({"components": 0.9}, "variance=0.9"),
        ({"variance": 95}, "share"),
    ],
)
def test_errors(options, advice):
    with refused(advice):
        sp.PCA(**options).fit(table(matrix(9, 2)))


@pytest.mark.parametrize("place", [0, 2, 5])
def test_a_column_of_huge_spread_costs_the_others_nothing(place):
    values = matrix(500, 6)
    values[:, place] *= 1e9
    pca = sp.PCA(standardize=False, whiten=True)
    scores = pca.fit_transform(table(values)).to_pandas()
    expected = PCA(svd_solver="full").fit(np.roll(values, -place, axis=1)).explained_variance_
    np.testing.assert_allclose(pca.explained_variance_, expected, 1e-8)
    np.testing.assert_allclose(scores.cov(), np.eye(6), atol=1e-6)


def test_what_a_pipeline_only_carried_is_left_out():
    ready = sp.Pipeline([sp.Scale()], keep=["x0"]).fit_transform(table(matrix(9, 4)), "x3")
    assert sp.PCA().fit(ready).columns_ == ["x1", "x2"]
