import argparse
import tempfile
import time
import warnings
from pathlib import Path

from bench import shapes
from bench.harness import elsewhere


def seconds(job, start) -> float:
    """The best of two runs, or of one that is slow, from opening the table to its last byte."""
    import polars as pl

    import scaleprep as sp

    best = float("inf")
    for _ in range(2):
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            result = job(start())
            if isinstance(result, sp.Dataset):
                result.write(f"{folder}/out/")
            elif isinstance(result, pl.LazyFrame):
                result.sink_parquet(f"{folder}/out.parquet")
            best = min(best, time.perf_counter() - started)
        if best > 2:
            break
    return best


def measured(shape: str, folder: Path, wanted: list[str]) -> dict[str, tuple[float, float]]:
    import scaleprep as sp
    from bench.shapes.jobs import JOBS
    from bench.shapes.tables import opened

    warnings.simplefilter("ignore")
    source, scan = opened(shape, folder)
    return {
        name: (seconds(ours, lambda: sp.read(source)), seconds(peer, scan))
        for name, (ours, peer) in JOBS.items()
        if not wanted or name in wanted
    }


def main() -> None:
    from bench.shapes.tables import ROWS, SHAPES

    parser = argparse.ArgumentParser(prog="python -m bench.shapes", description=shapes.__doc__)
    parser.add_argument("jobs", nargs="*", help="default: all")
    parser.add_argument("--shape", action="append", choices=SHAPES, help="default: all")
    parser.add_argument("--rows", type=int, default=ROWS)
    parser.add_argument("--folder", type=Path, default=Path("bench-data"))
    options = parser.parse_args()
    found = {}
    for shape in options.shape or SHAPES:
        folder = elsewhere("shapes.tables", "generate", options.folder, shape, options.rows)
        found[shape] = elsewhere("shapes.__main__", "measured", shape, folder, options.jobs)
    print("Our seconds, and in brackets the peer's over ours.\n")
    print(f"| Job | {' | '.join(found)} |\n|---|{'--:|' * len(found)}")
    for job in next(iter(found.values())):
        cells = (f"{own[job][0]:.2g} ({own[job][1] / own[job][0]:.1f})" for own in found.values())
        print(f"| `{job}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
