"""The jobs, who takes part in each, and how their answers are compared."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

SHARED = Path(os.environ.get("SCALEPREP_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
WEKA = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))
FLOATS = [f"x{i}" for i in range(20)]
SCALED, BINNED, ENCODED = FLOATS[:10], FLOATS[10:], ["t0", "t1", "t2"]
BINS = 32
SHARES = [i / BINS for i in range(1, BINS)]
RECIPE = Path(__file__).with_name("pipeline.toml")
COMPONENTS, CLUSTERS = 10, 100


@dataclass(frozen=True)
class Job:
    title: str
    form: str
    """How the input is stored: parquet, csv, arff or dat."""
    function: str
    """The name of each entrant's function, which takes the input and an output path."""
    peers: dict[str, str]
    """Each peer's module under `entrants`, and how its work differs from ours."""
    command: Callable[[str, str], list[str]]
    table: str = "mixed"
    rows: int = 10_000_000


def _statistics(data: str, output: str) -> list[str]:
    return ["statistics", data, "--json", "--columns", ",".join(FLOATS)]


def _quantiles(data: str, output: str) -> list[str]:
    return ["quantiles", *_statistics(data, output)[1:], "--q", ",".join(map(str, SHARES))]


def _run(data: str, output: str) -> list[str]:
    return ["run", str(RECIPE), data, "-o", output]


JOBS = {
    "moments": Job(
        "Moments of 20 columns",
        "parquet",
        "moments",
        {
            "polars": "the same figures",
            "duckdb": "corrects skew and kurtosis for bias",
            "arrow": "the floor: only decodes the columns, on as many threads",
        },
        _statistics,
    ),
    "quantiles": Job(
        "31 quantiles of 20 columns",
        "parquet",
        "quantiles",
        {
            "polars": "exact, holding every column in memory",
            "duckdb": "approx_quantile, with no error bound",
            "spark": "approxQuantile at a rank error of 0.1%",
            "arrow": "the floor: only decodes the columns, on as many threads",
        },
        _quantiles,
    ),
    "pipeline": Job(
        "Fill, clip, scale 10, bin 10, one-hot 3, write Parquet",
        "parquet",
        "pipeline",
        {
            "polars": "exact quantiles, holding every column in memory",
            "dask": "dask-ml for scaling and one-hot; quantiles with no error bound",
            "spark": "one sketch a column at a rank error of 0.1%, Bucketizer, and SQL",
            "arrow": "the floor: only decodes every column once, on as many threads",
        },
        _run,
    ),
    "csv-moments": Job(
        "Statistics of a CSV file",
        "csv",
        "describe",
        {
            "polars": "describe, with quartiles; types guessed from the first 100 rows",
            "polars_lean": "describe of the numeric columns only, without quartiles",
        },
        _statistics,
        rows=2_000_000,
    ),
    "csv-pipeline": Job(
        "The pipeline from a CSV file",
        "csv",
        "pipeline",
        {
            "polars": "streaming, with exact quantiles; types guessed from the first 100 rows",
            "polars_lean": "parses once, into memory",
        },
        _run,
        rows=2_000_000,
    ),
    "arff-moments": Job(
        "Statistics of an ARFF file", "arff", "describe", {}, _statistics, rows=2_000_000
    ),
    "sample": Job(
        "Stratified 1%, written as Parquet",
        "parquet",
        "sample",
        {
            "polars": "chooses row numbers from the class column, then streams those rows out",
            "spark": "sampleBy, whose counts are only about right",
            "arrow": "the floor: only decodes every column once, on as many threads",
        },
        lambda data, output: ["sample", data, "--fraction=0.01", "--stratify=label", "-o", output],
    ),
    "pca": Job(
        "10 principal components",
        "parquet",
        "pca",
        {
            "sklearn": "loads the table into one matrix",
            "incremental": "scikit-learn's IncrementalPCA, which is approximate",
            "spark": "MLlib's PCA",
            "arrow": "the floor: only decodes every column once, on as many threads",
        },
        lambda data, output: ["run", str(RECIPE.with_name("pca.toml")), data],
        "wide",
        2_000_000,
    ),
    "condense": Job(
        "100 weighted rows by k-means",
        "parquet",
        "condense",
        {"sklearn": "MiniBatchKMeans: loads one matrix, runs an epoch of partial_fit, labels"},
        lambda data, output: ["condense", data, "-k", str(CLUSTERS), "--json"],
        "clustered",
        5_000_000,
    ),
    "classify": Job(
        "Train a classifier",
        "parquet",
        "classify",
        {
            "lightgbm": "its defaults, on all rows in memory",
            "dask": "dask-ml's vote of a depth-12 tree for each of eight blocks",
        },
        lambda data, output: ["train", data, "--target=label"],
        "labelled",
        2_000_000,
    ),
    "bayes": Job(
        "Train naive Bayes",
        "parquet",
        "bayes",
        {"arrow": "the floor: only decodes every column once, on as many threads"},
        lambda data, output: ["train", data, "--target=label", "--classifier=naive-bayes"],
        "labelled",
        2_000_000,
    ),
    "info-gain": Job(
        "Information gain of 20 columns of ARFF",
        "arff",
        "info_gain",
        {"weka": "its Ranker, in a Java process"},
        lambda data, output: ["rank", data, "--target=label"],
        "numbers",
        1_000_000,
    ),
    "relieff": Job(
        "ReliefF of 20 columns of ARFF",
        "arff",
        "relieff",
        {"weka": "its Ranker, in a Java process"},
        lambda data, output: ["rank", data, "--target=label", "--method=relieff"],
        "numbers",
        20_000,
    ),
    "mdl": Job(
        "MDL cuts of 20 columns",
        "parquet",
        "mdl",
        {"quantile": "our own cuts for 32 bins of equal frequency"},
        lambda data, output: ["run", str(RECIPE.with_name("mdl.toml")), data],
    ),
    "cfs": Job(
        "CFS among 200 columns",
        "parquet",
        "cfs",
        {},
        lambda data, output: ["select", data, "--target=label", "--method=cfs"],
        "factors",
        1_000_000,
    ),
    "itemsets": Job(
        "Frequent itemsets at 0.1%",
        "dat",
        "itemsets",
        {
            "fpgrowth": "pyfim, with every basket in memory",
            "eclat": "the same",
            "spark": "MLlib's FPGrowth",
        },
        lambda data, output: ["frequent-itemsets", data, "--min-support=0.001", "-o", output],
        "retail",
        2_000_000,
    ),
    "forbidden": Job(
        "Forbidden itemsets at a lift of 0.1",
        "csv",
        "forbidden",
        {},
        lambda data, output: [
            "forbidden-itemsets",
            data,
            "--max-lift=0.1",
            "--examples=0",
            "--json",
        ],
        "letters",
        20_000,
    ),
    "repair": Job(
        "Mine, repair and write at a lift of 0.01",
        "parquet",
        "repair",
        {},
        lambda data, output: ["repair", data, "--max-lift=0.01", "--examples=0", "-o", output],
        "census",
    ),
}
