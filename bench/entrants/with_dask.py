import dask
import dask.dataframe as dd
import numpy as np
from dask_ml.preprocessing import DummyEncoder, StandardScaler

from bench.jobs import BINNED, ENCODED, FLOATS, SCALED, SHARES


def _binned(frame, cuts):
    return frame.assign(
        **{name: np.searchsorted(cuts[name], frame[name]).astype("int8") for name in BINNED}
    )


def pipeline(data, output):
    frame = dd.read_parquet(data).astype(dict.fromkeys(ENCODED, "category"))
    medians, *values = dask.compute(
        frame[FLOATS].quantile(0.5), *(frame[name].unique() for name in ENCODED)
    )
    known = {
        n: frame[n].cat.set_categories(sorted(v)) for n, v in zip(ENCODED, values, strict=True)
    }
    frame = frame.assign(**known).fillna(medians.to_dict())
    found = frame[FLOATS].quantile(SHARES).compute()
    low, high = found.loc[0.25], found.loc[0.75]
    low, high = low - 3 * (high - low), high + 3 * (high - low)
    frame = frame.assign(**{name: frame[name].clip(low[name], high[name]) for name in SCALED})
    scaler = StandardScaler().fit(frame[SCALED])
    scaled = zip(SCALED, scaler.mean_, scaler.scale_, strict=True)
    frame = frame.assign(**{name: (frame[name] - mean) / scale for name, mean, scale in scaled})
    frame = frame.map_partitions(
        _binned, {name: np.unique(found[name][found[name] < high[name]]) for name in BINNED}
    )
    frame = DummyEncoder(ENCODED).fit_transform(frame)
    frame = frame.rename(columns={name: name.replace("_t", "=t") for name in frame.columns})
    frame.to_parquet(output, write_index=False, compression="zstd")


def _matrix(data):
    """Categories become their numbers, which are in order of frequency."""
    frame = dd.read_parquet(data).repartition(npartitions=8)
    texts = {f"t{i}": frame[f"t{i}"].str[3:].astype(float) for i in range(6)}
    labels = frame["label"].map({"a": 0, "b": 1, "c": 2}, meta=("label", "int64"))
    return frame.drop(columns="label").assign(**texts).astype(float).fillna(
        -1
    ).values, labels.astype("int64").values


def classify(data, output):
    from dask_ml.ensemble import BlockwiseVotingClassifier
    from sklearn.tree import DecisionTreeClassifier

    model = BlockwiseVotingClassifier(DecisionTreeClassifier(max_depth=12), classes=[0, 1, 2])
    model.fit(*_matrix(data))

    def score(test):
        matrix, labels = (array.compute() for array in _matrix(test))
        return float((model.predict(matrix) == labels).mean())

    return score
