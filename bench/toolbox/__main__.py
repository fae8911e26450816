import argparse
import pkgutil
import shutil
import sys
import time
from importlib import import_module
from pathlib import Path
from statistics import median

from bench import toolbox
from bench.harness import elsewhere, timed


def once(area: str, name: str, side: str, data: str, tiny: str, output: str) -> None:
    job = import_module(f"bench.toolbox.{area}").CASES[name][int(side)]
    Path(output).mkdir()
    job(tiny, f"{output}/rehearsal")
    started = time.perf_counter()
    job(data, f"{output}/result")
    print(time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.toolbox", description=toolbox.__doc__)
    parser.add_argument("only", nargs="*", help="modules or jobs (default: all)")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=Path("bench-data"))
    options = parser.parse_args()
    shape = {"seed": 0, "one_row_group": False, "form": "parquet"}
    tables = [
        str(elsewhere("tables", "generate", options.folder, "labelled", rows, **shape))
        for rows in (options.rows, 20_000)
    ]
    output = options.folder / f"toolbox-{time.time_ns()}"
    print(
        "| Job | scaleprep | Memory | Peer | Ratio | Memory | The peer |\n"
        "|---|--:|--:|--:|--:|--:|---|"
    )
    for area in (one.name for one in pkgutil.iter_modules(toolbox.__path__) if one.name[0] != "_"):
        module = import_module(f"bench.toolbox.{area}")
        names = [
            name for name in module.CASES if not options.only or {area, name} & {*options.only}
        ]
        for table in tables if names and hasattr(module, "prepare") else ():
            elsewhere(f"toolbox.{area}", "prepare", table)
        for name in names:
            figures = []
            for side in "01":
                command = ["bench.toolbox", "--once", area, name, side, *tables, str(output)]
                runs = [timed(command, output) for _ in range(options.repeats)]
                seconds = median(float(run.printed.split()[-1]) for run in runs)
                figures += [seconds, f"{max(run.peak_bytes for run in runs) / 1e6:,.0f} MB"]
            ours, memory, theirs, their_memory = figures
            cells = [name, f"{ours:.1f} s", memory, f"{theirs:.1f} s", f"{theirs / ours:.1f}"]
            print(
                f"| {' | '.join([*cells, their_memory, module.CASES[name][1].__doc__])} |",
                flush=True,
            )
    shutil.rmtree(output, ignore_errors=True)


if __name__ == "__main__":
    once(*sys.argv[2:]) if sys.argv[1:2] == ["--once"] else main()
