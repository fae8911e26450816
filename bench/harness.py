"""Time scaleprep and its peers in fresh processes, in turn, and check that their answers agree."""

import argparse
import compileall
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from statistics import median

from bench.jobs import JOBS, WEKA, Job

OURS, COMMAND = "scaleprep", "scaleprep command"
_NEEDS = {
    "quantile": "scaleprep",
    "fpgrowth": "fim",
    "eclat": "fim",
    "arrow": "pyarrow",
    "dask": "dask_ml",
    "polars_lean": "polars",
    "incremental": "sklearn",
    "spark": "pyspark",
}


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    printed: str


def elsewhere(module: str, function: str, *arguments: object, **options: object):
    """Do heavy work in another process: a child's peak memory starts at its parent's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_call, module, function, arguments, options).result()


def _call(module: str, function: str, arguments: tuple, options: dict):
    return getattr(__import__(f"bench.{module}", fromlist=["_"]), function)(*arguments, **options)


def timed(arguments: list[str], output: Path) -> Run:
    shutil.rmtree(output, ignore_errors=True)
    os.sync()  # Otherwise one entrant pays for flushing the files of the one before.
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", *arguments], stdout=subprocess.PIPE, text=True
    )
    printed = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        sys.exit(f"Failed: python -m {' '.join(arguments)}")
    return Run(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), printed)


def compare(job: Job, name: str, runs: dict[str, list[Run]], data: Path, outputs: Path) -> str:
    if name in ("arrow", "quantile", COMMAND) or (
        name == OURS and job.function not in ("quantiles", "condense")
    ):
        return ""
    answer, ours = (json.loads(runs[who][-1].printed)["answer"] for who in (name, OURS))
    if job.function == "quantiles":
        return elsewhere(
            "checks", "quantiles", answer, data, bounded=name not in ("duckdb", "spark")
        )
    if job.function == "condense":
        return elsewhere("checks", "inertia", answer, data)
    if job.function == "itemsets":
        return elsewhere("checks", "equal", ours, answer)
    if name == "weka":
        return elsewhere("checks", "scores", ours, answer)
    results = [outputs / who / "result" for who in (OURS, name)]
    if name == "spark":
        if job.function == "pca":
            return elsewhere("spark_checks", "shares", ours, answer)
        check = "strata" if job.function == "sample" else "outputs"
        return elsewhere("spark_checks", check, *results)
    if job.function == "pca":
        return elsewhere("checks", "variances", ours, answer, exact=name == "sklearn")
    if job.function == "sample":
        return elsewhere("checks", "strata", *results)
    if job.function == "pipeline":
        return elsewhere("checks", "outputs", *results, exact=name != "dask")
    return elsewhere("checks", "moments", ours, answer)


def benchmark(
    job: Job, data: Path, tiny: Path, peers: list[str], repeats: int, jobs_only: bool
) -> None:
    outputs = data.with_name("output")
    commands = {
        name: ["bench.entrants", name, job.function, str(data), str(outputs / name)]
        for name in [OURS, *peers]
    }
    commands[COMMAND] = ["scaleprep", *job.command(str(data), str(outputs / COMMAND / "result"))]
    runs: dict[str, list[Run]] = {name: [] for name in (OURS, *[COMMAND] * (not jobs_only), *peers)}
    inner: dict[str, list[float]] = {name: [] for name in (OURS, *peers)}
    scores: dict[str, float] = {}
    timed(commands[OURS], outputs / OURS)  # Fills the page cache and Numba's cache.
    for _ in range(repeats):
        for name, done in runs.items():
            if name in inner:
                rehearsed = timed([*commands[name], str(tiny)], outputs / name)
                inner[name].append(json.loads(rehearsed.printed)["seconds"])
                scores[name] = json.loads(rehearsed.printed)["answer"]
            if jobs_only:
                done.append(rehearsed)
            else:
                done.append(timed(commands[name], outputs / name))
    whole = {name: median(run.seconds for run in done) for name, done in runs.items()}
    loaded = {name: median(seconds) for name, seconds in inner.items()}
    print("| | job | × ours | process | × ours | peak memory | notes |")
    print("|---|--:|--:|--:|--:|--:|---|")
    for name, done in runs.items():
        written = sum(path.stat().st_size for path in (outputs / name).glob("result/*.parquet"))
        notes = [f"writes {written / 1e6:,.0f} MB" * bool(written), job.peers.get(name)]
        if job.function != "classify":
            notes.append(compare(job, name, runs, data, outputs))
        elif name in scores:
            notes.append(f"accuracy {scores[name]:.2%}")
        cells = [name, *_beside_ours(loaded, name), *_beside_ours({} if jobs_only else whole, name)]
        # Spark works in a Java process, whose memory this does not see.
        cells += [f"{max(run.peak_bytes for run in done) / 1e6:,.0f} MB" * (name != "spark")]
        print(f"| {' | '.join(cells)} | {'; '.join(filter(None, notes))} |", flush=True)
    shutil.rmtree(outputs, ignore_errors=True)


def _beside_ours(seconds: dict[str, float], name: str) -> list[str]:
    if name not in seconds:
        return ["", ""]
    return [f"{seconds[name]:.2f} s", f"{seconds[name] / seconds[OURS]:.2f}"]


def _is_installed(peer: str) -> bool:
    return WEKA.exists() if peer == "weka" else bool(find_spec(_NEEDS.get(peer, peer)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"{', '.join(JOBS)} (default: all)")
    parser.add_argument("--rows", type=int, help="default: from 2 to 10 million, by job")
    parser.add_argument(
        "--table",
        choices=["mixed", "wide", "clustered", "labelled", "sorted"],
        help="default: the job's own",
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--one-row-group", action="store_true", help="one file of one row group")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--jobs-only", action="store_true", help="do not time whole processes")
    parser.add_argument("--peers", help="separated by commas, or 'none' (default: all installed)")
    parser.add_argument("--folder", type=Path, default=Path("bench-data"), help="for the tables")
    options = parser.parse_args()
    # As pip does on installing, and so has done for the peers.
    compileall.compile_dir(Path(find_spec("scaleprep").origin).parent, quiet=1)
    usable = [
        name
        for name in JOBS
        if not options.table or name in ("moments", "quantiles", "condense", "classify", "mdl")
    ]
    if set(options.jobs) - set(usable):
        parser.error(f"choose jobs from {', '.join(usable)}")
    for job in (JOBS[name] for name in options.jobs or usable):
        rows, table = options.rows or job.rows, options.table or job.table
        shape = {"seed": options.seed, "one_row_group": options.one_row_group, "form": job.form}
        data = elsewhere("tables", "generate", options.folder, table, rows, **shape)
        # A classifier is scored on the table of its rehearsal.
        rows = 200_000 if job.function == "classify" else min(20_000, rows // 2)
        shape["seed"] += job.function == "classify"
        tiny = elsewhere("tables", "generate", options.folder, table, rows, **shape)
        peers = [
            name for name in job.peers if not options.peers or name in options.peers.split(",")
        ]
        print(f"\n### {job.title}: {data.name}\n")
        for name in [name for name in peers if not _is_installed(name)]:
            print(f"Skipping {name}. docs/benchmarks.md says how to install the peers.\n")
            peers.remove(name)
        benchmark(job, data, tiny, peers, options.repeats, options.jobs_only)
