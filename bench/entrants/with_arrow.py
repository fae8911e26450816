import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow.parquet as pq

from bench.jobs import FLOATS


def _decode(data, columns):
    def decode(path):
        texts = [field.name for field in pq.read_schema(path) if field.type == "string"]
        file = pq.ParquetFile(path, read_dictionary=texts, pre_buffer=False, buffer_size=1 << 16)
        for _ in file.iter_batches(1 << 17, columns=columns, use_threads=False):
            pass

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(decode, sorted(Path(data).iterdir())))


def moments(data, output):
    _decode(data, FLOATS)


quantiles = moments


def pipeline(data, output):
    _decode(data, None)


sample = pca = bayes = pipeline
