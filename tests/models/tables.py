import numpy as np
import pyarrow as pa


def xor(rows, seed=0, labels=("no", "yes")):
    """The class hangs on a number and a category together, and the rows are sorted by it."""
    rng = np.random.default_rng(seed)
    x, color = rng.normal(size=rows), rng.choice(["red", "green", "blue"], rows)
    y = np.array(labels)[((x > 0) ^ (color == "green")).astype(int)]
    noise = pa.array(rng.normal(size=rows), mask=rng.random(rows) < 0.2)
    return pa.table({"x": x, "color": color, "noise": noise, "y": y}).sort_by("y")


def blobs(rows, seed=0, classes=3):
    rng = np.random.default_rng(seed)
    y = np.sort(rng.integers(classes, size=rows))
    matrix = (rng.normal(size=(rows, 3)) + np.eye(classes, 3)[y] * 2) * [1, 10, 0.1]
    return (
        pa.table(dict(zip("abc", matrix.T, strict=True)) | {"y": 10 * (y + 1)}),
        matrix,
        10 * (y + 1),
    )


def shares(model, data):
    table = model.predict(data, probabilities=True).to_arrow()
    return np.column_stack([table[name] for name in table.column_names if "probability=" in name])
