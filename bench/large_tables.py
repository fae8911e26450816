"""Peak memory of joins, deduplication and medians of a table of over 4 GB.

python -m bench.large_tables --folder bench-data
"""

import argparse
import shutil
import sys
import time
from pathlib import Path

import scaleprep as sp
from bench.harness import elsewhere, timed

MOST_BYTES = 1e9


def join(data: str) -> sp.Dataset:
    """With itself, on a float that no two rows share"""
    return sp.join(data, data, "x0", "inner", "_right")


def join_step(data: str) -> sp.Dataset:
    """The same table, joined to its own key in a pipeline"""
    return sp.Join(data, "x0", "inner").fit_transform(sp.read(data, columns=["x0"]))


def deduplicate(data: str) -> sp.Dataset:
    """Two copies of it end to end, by all columns"""
    return sp.deduplicate(sp.concat([data, data]))


def medians(data: str) -> sp.Dataset:
    """By a class that 3 values share"""
    return sp.aggregate(data, "label", middle="median(x0)")


JOBS = {job.__name__: job for job in (join, join_step, deduplicate, medians)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.large_tables", description=__doc__)
    parser.add_argument("only", nargs="*", help=f"of {', '.join(JOBS)} (default: all)")
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--folder", type=Path, default=Path("bench-data"))
    options = parser.parse_args()
    shape = {"seed": 0, "one_row_group": False, "form": "parquet"}
    data = elsewhere("tables", "generate", options.folder, "labelled", options.rows, **shape)
    output, failed = options.folder / f"large-{time.time_ns()}", False
    for name in options.only or JOBS:
        try:
            run = timed(["bench.large_tables", "--once", name, str(data), str(output)], output)
        finally:
            shutil.rmtree(output, ignore_errors=True)
        rows, expected = int(run.printed), 3 if name == "medians" else options.rows
        failed |= rows != expected or run.peak_bytes > MOST_BYTES
        figures = (
            f"{rows:,} rows of {expected:,}, {run.peak_bytes / 1e6:,.0f} MB, {run.seconds:.0f} s"
        )
        print(f"{name}: {figures}. {JOBS[name].__doc__}.", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--once"]:
        print(JOBS[sys.argv[2]](sys.argv[3]).write(sys.argv[4]))
    else:
        main()
