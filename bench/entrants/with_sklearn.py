import polars as pl
from sklearn.cluster import MiniBatchKMeans
from sklearn.decomposition import PCA

from bench.jobs import CLUSTERS, COMPONENTS


def _matrix(data, order):
    return pl.read_parquet(f"{data}/*.parquet").to_numpy(order=order)


def pca(data, output):
    return PCA(COMPONENTS, copy=False).fit(_matrix(data, "fortran")).explained_variance_.tolist()


def condense(data, output):
    """Fitting also labels every row, which the weights need."""
    return (
        MiniBatchKMeans(CLUSTERS, random_state=0).fit(_matrix(data, "c")).cluster_centers_.tolist()
    )
