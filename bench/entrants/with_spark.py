"""Spark in local mode, on every core. Its session starts once, so only a whole process pays."""

import math
import os
import sys
from functools import cache

from pyspark.ml import feature, fpm
from pyspark.sql import SparkSession
from pyspark.sql import functions as f

from bench.jobs import BINNED, BINS, COMPONENTS, ENCODED, FLOATS, SCALED, SHARES

RANK_ERROR = 0.001


@cache
def _session():
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    options = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "8g",
        "spark.driver.maxResultSize": "0",
        "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
        "spark.sql.shuffle.partitions": str(2 * os.cpu_count()),
        # Past 100 columns, Spark would stop generating code.
        "spark.sql.codegen.maxFields": "500",
    }
    return SparkSession.builder.master("local[*]").config(map=options).getOrCreate()


def _read(data):
    return _session().read.parquet(data)


def quantiles(data, output):
    found = _read(data).approxQuantile(FLOATS, SHARES, RANK_ERROR)
    return dict(zip(FLOATS, found, strict=True))


def pipeline(data, output):
    """One pass of quantiles, one of moments, and the write.

    Imputer and QuantileDiscretizer would each sketch every column. The filled column's quantiles
    follow from the unfilled one's, so one sketch serves both.
    """
    frame = _read(data)
    # As SQL, since a Python list would reach Java a number at a time.
    grid = f"array({', '.join(f'{i / 2000}D' for i in range(2001))})"
    row = frame.agg(
        f.count("*").alias("rows"),
        *(f.count(name).alias(f"{name} count") for name in FLOATS),
        *(f.expr(f"percentile_approx({n}, {grid}, {1 / RANK_ERROR:.0f}) {n}") for n in FLOATS),
        *(f.collect_set(name).alias(name) for name in ENCODED),
    ).first()

    def filled_quantile(name, share):
        present = row[f"{name} count"] / row["rows"]
        own = min(share / present, 0.5) if share <= 0.5 else max(1 - (1 - share) / present, 0.5)
        return row[name][round(own * 2000)]

    clipped, splits = {}, []
    for name in FLOATS:
        found = [filled_quantile(name, share) for share in SHARES]
        first, third = found[BINS // 4 - 1 :: BINS // 2]
        low, high = first - 3 * (third - first), third + 3 * (third - first)
        filled = f.coalesce(name, f.lit(row[name][1000]))
        clipped[name] = f.least(f.greatest(filled, f.lit(low)), f.lit(high))
        if name in BINNED:
            cuts = sorted({max(cut, low) for cut in found if cut < high})
            # Bucketizer's bins are closed on the left.
            splits.append([-math.inf, *(math.nextafter(c, math.inf) for c in cuts), math.inf])
    frame = frame.withColumns(clipped)
    moments = frame.agg(*(one(name) for name in SCALED for one in (f.mean, f.stddev_pop))).first()
    scales = zip(SCALED, moments[::2], moments[1::2], strict=True)
    bins = [f"{name}_bin" for name in BINNED]
    feature.Bucketizer(splitsArray=splits, inputCols=BINNED, outputCols=bins).transform(
        frame
    ).select(
        *(((f.col(name) - mean) / std).alias(name) for name, mean, std in scales),
        *(f.col(code).cast("byte").alias(name) for name, code in zip(BINNED, bins, strict=True)),
        *((f.col(n) == value).alias(f"{n}={value}") for n in ENCODED for value in sorted(row[n])),
        *(name for name in frame.columns if name not in FLOATS + ENCODED),
    ).write.parquet(output, mode="overwrite")


def sample(data, output):
    frame = _read(data)
    labels = [row[0] for row in frame.select("label").distinct().collect()]
    frame.sampleBy("label", dict.fromkeys(labels, 0.01), 0).write.parquet(output, mode="overwrite")


def pca(data, output):
    """The model gives only shares of the variance, which are what is compared."""
    frame = _read(data)
    rows = feature.VectorAssembler(inputCols=frame.columns, outputCol="row").transform(frame)
    model = feature.PCA(k=COMPONENTS, inputCol="row").fit(rows.select("row"))
    return model.explainedVariance.toArray().tolist()


def itemsets(data, output):
    lines = _session().read.text(data)
    baskets = lines.select(f.array_distinct(f.split(f.trim("value"), " ")).alias("items"))
    found = fpm.FPGrowth(minSupport=0.001).fit(baskets).freqItemsets
    return list(found.agg(f.count("*"), f.sum("freq")).first())
