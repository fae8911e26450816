import pyarrow.parquet as pq
from lightgbm import LGBMClassifier


def _loaded(data):
    frame = pq.read_table(data, read_dictionary=[f"t{i}" for i in range(6)]).to_pandas()
    return frame, frame.pop("label")


def classify(data, output):
    model = LGBMClassifier(verbose=-1).fit(*_loaded(data))
    return lambda test: model.score(*_loaded(test))
