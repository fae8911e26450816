import duckdb

from bench.jobs import FLOATS, SHARES


def _by_column(data, expression):
    columns = ", ".join(expression.format(name) for name in FLOATS)
    row = duckdb.execute(f"SELECT {columns} FROM read_parquet(?)", [f"{data}/*.parquet"]).fetchone()
    return dict(zip(FLOATS, row, strict=True))


def moments(data, output):
    figures = ["count", "avg", "stddev_samp", "min", "max", "skewness", "kurtosis"]
    found = _by_column(data, f"[{', '.join(f'{figure}({{0}})' for figure in figures)}]")
    return {name: values[:5] for name, values in found.items()}


def quantiles(data, output):
    return _by_column(data, f"approx_quantile({{0}}, {SHARES}::FLOAT[])")
