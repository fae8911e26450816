from pathlib import Path

import pyarrow.parquet as pq
from sklearn.decomposition import IncrementalPCA

from bench.jobs import COMPONENTS


def pca(data, output):
    model = IncrementalPCA(COMPONENTS, copy=False)
    for path in sorted(Path(data).iterdir()):
        for batch in pq.ParquetFile(path).iter_batches(10_000):
            model.partial_fit(batch.to_tensor(row_major=False).to_numpy().copy("F"))
    return model.explained_variance_.tolist()
