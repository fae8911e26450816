"""The measurements. Each section gives a list of plain records."""

import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.harness import elsewhere
from bench.jobs import RECIPE, SHARED
from bench.scaling.processes import cluster, measured, run

MILLION = 1_000_000
BLOCKS = 100_000
CAP, CAP_ROWS = 400 * MILLION, 40 * MILLION
BUDGETS = (400, 600, 1000)
WIDE_ROWS = 200_000


@dataclass(frozen=True)
class Bench:
    folder: Path
    shrink: int = 1
    """Divides every size, to try the sections quickly."""

    def table(self, kind: str, *arguments: object) -> Path:
        return elsewhere("scaling.inputs", kind, self.folder, *arguments)

    def mixed(self, rows: int) -> Path:
        return self.table("mixed", rows // self.shrink)

    @property
    def output(self) -> Path:
        return self.folder / f"output-{os.getpid()}"

    def on_mixed(self, rows: int) -> dict:
        return {
            "data": self.mixed(rows),
            "tiny": self.table("mixed", 20_000),
            "output": self.output,
        }


def rows(bench: Bench) -> Iterator[dict]:
    for count in (MILLION * n for n in (1, 3, 10, 30, 100)):
        paths = bench.on_mixed(count)
        for job in ("statistics", "pipeline"):
            yield {"job": job, "rows": count // bench.shrink} | measured("timed", job=job, **paths)


def columns(bench: Bench) -> Iterator[dict]:
    for count in (10, 100, 500, 2000):
        data, tiny = (
            bench.table("floats", *shape) for shape in [(count, WIDE_ROWS // bench.shrink), (2, 80)]
        )
        for job in ("statistics", "fill and scale"):
            found = measured("timed", job=job, data=data, tiny=tiny, output=bench.output)
            yield {"job": job, "columns": count, "rows": WIDE_ROWS // bench.shrink} | found


def workers(bench: Bench) -> Iterator[dict]:
    counts = [2**power for power in range(os.cpu_count().bit_length())]
    for job, count in (("quantiles", 30 * MILLION), ("pipeline", 10 * MILLION)):
        options = bench.on_mixed(count) | {"job": job, "repeats": 2}
        record = {"job": job, "rows": count // bench.shrink}
        for n in counts:
            yield record | {"on": "threads", "workers": n} | measured("timed", workers=n, **options)
        found = measured("timed", scheduler="local", workers=counts[-1], **options)
        yield record | {"on": "processes", "workers": counts[-1]} | found


def cap(bench: Bench) -> Iterator[dict]:
    paths = bench.on_mixed(CAP_ROWS)
    # Compiling takes memory of its own, so Numba's cache is filled first.
    measured("timed", job="pipeline", **paths | {"data": bench.mixed(MILLION)})
    found = measured("timed", CAP, job="pipeline", memory=CAP, **paths)
    if found["rows_written"] != CAP_ROWS // bench.shrink:
        sys.exit(f"The pipeline wrote {found['rows_written']:,} rows.")
    size = sum(file.stat().st_size for file in paths["data"].iterdir())
    yield {"cap": CAP, "input_bytes": size} | found


def planning(bench: Bench) -> Iterator[dict]:
    blocks, tiny = BLOCKS // bench.shrink, bench.table("blocks", 1, 1)
    with cluster(2) as address:
        for files in (100, max(blocks // 10, 100), blocks):
            paths = {"data": bench.table("blocks", files, blocks // files), "tiny": tiny}
            for on, scheduler in (("threads", None), ("processes", address)):
                for job in ("fit", "write"):
                    found = measured(
                        "planning", job=job, scheduler=scheduler, output=bench.output, **paths
                    )
                    yield {"blocks": blocks, "files": files, "on": on, "job": job} | found


def costs(bench: Bench) -> Iterator[dict]:
    with cluster(2) as address:
        found = measured("scheduling", tasks=2000, scheduler=address)
    yield found | measured("costs", workers=1, **bench.on_mixed(10 * MILLION))


def budgets(bench: Bench) -> Iterator[dict]:
    """Peaks do not depend on what else the machine is doing."""
    for job, command in _commands(bench).items():
        for budget in BUDGETS:
            for _ in range(2):  # Again if it had to compile, which takes memory of its own.
                ended = run(
                    ["scaleprep", *map(str, command), f"--memory={budget}MB", "--workers=8"]
                )
                shutil.rmtree(bench.output, ignore_errors=True)
                if "Compiling" not in ended.errors:
                    break
            refused = "cannot keep to a memory" in ended.errors
            if ended.status and not refused:
                sys.exit(f"{job} failed.\n{ended.errors}")
            yield {"job": job, "budget": budget * MILLION, "peak": ended.peak, "refused": refused}


def _commands(bench: Bench) -> dict[str, list]:
    count, out = 2 * MILLION // bench.shrink, ["-o", bench.output]
    mixed, keyed = bench.mixed(2 * MILLION), bench.table("keyed", count)
    wide, labelled = (bench.table("standard", name, count) for name in ("wide", "labelled"))
    commands = {
        "Statistics": ["statistics", mixed],
        "Quantiles": ["quantiles", mixed, "--q=0.1,0.5,0.9"],
        "Profile": ["profile", mixed],
        "The pipeline": ["run", RECIPE, mixed, *out],
        "The pipeline from CSV": [
            "run",
            RECIPE,
            bench.table("standard", "mixed", count, "csv"),
            *out,
        ],
        "Stratified sample": ["sample", mixed, "--fraction=0.01", "--stratify=label", *out],
        "Shuffle": ["shuffle", mixed, *out],
        "Deduplicate": ["deduplicate", mixed, *out],
        "Join with a table of as many rows": ["join", mixed, keyed, "--on=x0", *out],
        "PCA of 100 columns": ["run", RECIPE.with_name("pca.toml"), wide],
        "Statistics of 2,000 columns": ["statistics", bench.table("floats", 2000, count // 10)],
        "Train a classifier": ["train", labelled, "--target=label"],
    }
    if SHARED.is_dir():
        baskets = bench.table("standard", "retail", count, "dat")
        commands["Frequent itemsets"] = ["frequent-itemsets", baskets, "--min-support=0.001", *out]
    return commands


SECTIONS = {one.__name__: one for one in (rows, columns, workers, cap, planning, costs, budgets)}
