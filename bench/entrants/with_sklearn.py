import polars as pl
from sklearn.cluster import MiniBatchKMeans
from sklearn.decomposition import PCA

from bench.jobs import CLUSTERS, COMPONENTS


def _matrix(data, order):
    return pl.read_parquet(f"{data}/*.parquet").to_numpy(order=order)


def pca(data, output):
    return PCA(COMPONENTS, copy=False).fit(_matrix(data, "fortran")).explained_variance_.tolist()


def condense(data, output):
    """`fit` draws each batch in time linear in the rows, and takes minutes. The rows are mixed."""
    matrix, model = (
        _matrix(data, "c"),
        MiniBatchKMeans(CLUSTERS, random_state=0, compute_labels=False),
    )
    for start in range(0, len(matrix), 4096):
        model.partial_fit(matrix[start : start + 4096])
    model.predict(matrix)  # For the weights.
    return model.cluster_centers_.tolist()
