"""Time `profile` and its peers in fresh processes, in turn, and check that their answers agree."""

import argparse
import compileall
import json
import os
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from statistics import median

SHARES = {"25%": 0.25, "50%": 0.5, "75%": 0.75}


def _files(data: str) -> list[str]:
    return sorted(map(str, Path(data).glob("*.parquet")))


def with_scaleprep(data: str) -> dict:
    import scaleprep as sp

    return {
        one["name"]: {"missing": one["missing"], "distinct": one["distinct"]}
        | {key: one["numbers"][key] for key in ("mean", "std", "min", "max") if one["numbers"]}
        | (one["numbers"] or {}).get("quantiles", {})
        for one in sp.profile(data).to_dict()["columns"]
    }


def _with_polars(data: str, distinct) -> dict:
    import polars as pl

    table = pl.scan_parquet(_files(data))
    described = table.describe()
    counts = table.select(distinct(pl.all())).collect(engine="streaming").row(0, named=True)
    answer = {}
    for name, stored in table.collect_schema().items():
        own = dict(zip(described["statistic"], described[name], strict=True))
        missing = int(float(own["null_count"]))
        answer[name] = own if stored.is_numeric() else {}
        answer[name] |= {"missing": missing, "distinct": counts[name] - (missing > 0)}
    return answer


def with_polars(data: str) -> dict:
    return _with_polars(data, lambda columns: columns.n_unique())


def with_polars_estimating(data: str) -> dict:
    return _with_polars(data, lambda columns: columns.approx_n_unique())


def with_duckdb(data: str) -> dict:
    import duckdb

    duckdb.execute("SET enable_progress_bar = false")
    found = duckdb.sql(f"SUMMARIZE SELECT * FROM read_parquet({_files(data)})")
    rows = [dict(zip(found.columns, row, strict=True)) for row in found.fetchall()]
    keys = {"mean": "avg", "std": "std", "min": "min", "max": "max"}
    return {
        row["column_name"]: {ours: float(row[theirs]) for ours, theirs in keys.items()}
        for row in rows
        if row["avg"] is not None
    }


def with_ydata(data: str) -> dict:
    """Its figures alone: drawing the page would take it longer."""
    import pandas as pd
    from ydata_profiling import ProfileReport

    report = ProfileReport(pd.read_parquet(data), minimal=True, progress_bar=False)
    return {
        name: {"missing": int(own["n_missing"]), "distinct": int(own["n_distinct"])}
        | {key: float(own[key]) for key in ("mean", "std", "min", "max") if key in own}
        for name, own in report.get_description().variables.items()
    }


def _enter(name: str, data: str, *rehearsal: str) -> None:
    job = globals()[f"with_{name}"]
    for tiny in rehearsal:
        job(tiny)
    started = time.perf_counter()
    answer = job(data)
    print(json.dumps({"seconds": time.perf_counter() - started, "answer": answer}))


def agreement(ours: dict, theirs: dict, exact_distinct: bool) -> str:
    worst = 0.0
    for name, own in theirs.items():
        for key in own.keys() & {"missing", "mean", "std", "min", "max"}:
            if abs(ours[name][key] - own[key]) > 1e-9 * max(abs(own[key]), 1):
                sys.exit(f"The {key} of {name} differs: {ours[name][key]} and {own[key]}.")
        if exact_distinct and "distinct" in own:
            worst = max(worst, abs(ours[name]["distinct"] / own["distinct"] - 1))
    if worst > 0.02:
        sys.exit(f"A distinct count is off by {worst:.2%}.")
    return "moments agree" + f"; our distinct counts are within {worst:.2%}" * exact_distinct


def worst_rank_error(data: str, ours: dict) -> float:
    import pyarrow.parquet as pq

    worst = 0.0
    for name, own in ours.items():
        if "50%" in own:
            values = pq.read_table(data, columns=[name])[0].drop_null().to_numpy()
            for key, share in SHARES.items():
                below, upto = (values < own[key]).mean(), (values <= own[key]).mean()
                worst = max(worst, below - share, share - upto)
    return worst


def _run(command: list[str]) -> tuple[float, float, int, str]:
    """Like the harness's `timed`, but for any Python, and with the processor time."""
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    printed = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(command)}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak, printed


def race(data: Path, tiny: Path, pythons: dict[str, str], repeats: int) -> None:
    from bench.harness import elsewhere

    def command(name: str, *tables: Path) -> list[str]:
        return [pythons[name], "-m", "bench.profiles", "--enter", name, *map(str, tables)]

    _run(command("scaleprep", data))  # Fills the page cache and Numba's cache.
    whole, jobs = ({name: [] for name in pythons} for _ in range(2))
    for _ in range(repeats):
        for name in pythons:
            whole[name].append(_run(command(name, data)))
            jobs[name].append(json.loads(_run(command(name, data, tiny))[3].splitlines()[-1]))
    job = {name: median(one["seconds"] for one in done) for name, done in jobs.items()}
    process = {name: median(run[0] for run in done) for name, done in whole.items()}
    ours = jobs["scaleprep"][0]["answer"]
    if (error := elsewhere("profiles", "worst_rank_error", str(data), ours)) > 0.001:
        sys.exit(f"A quartile is off by {error:.3%} of the ranks.")
    print(f"\n### Profile: {data.name}\n")
    print("| | job | × ours | process | × ours | processor | peak memory | notes |")
    print("|---|--:|--:|--:|--:|--:|--:|---|")
    for name, done in whole.items():
        note = f"quartiles within {error:.3%} of the ranks"
        if name != "scaleprep":
            note = agreement(ours, jobs[name][0]["answer"], name in ("polars", "ydata"))
        cells = [name]
        for seconds in (job, process):
            cells += [f"{seconds[name]:.2f} s", f"{seconds[name] / seconds['scaleprep']:.2f}"]
        cells += [f"{median(run[1] for run in done):.2f} s"]
        cells += [f"{max(run[2] for run in done) / 1e6:,.0f} MB", note]
        print(f"| {' | '.join(cells)} |", flush=True)


def small_file(data: Path, repeats: int) -> None:
    script = "import pandas, sys; print(pandas.read_csv(sys.argv[1]).describe(include='all'))"
    commands = {
        "scaleprep profile": [sys.executable, "-m", "scaleprep", "profile", str(data)],
        "pandas, read_csv and describe": [sys.executable, "-c", script, str(data)],
    }
    rounds = [[_run(one) for one in commands.values()] for _ in range(3 * repeats + 1)][1:]
    print(f"\n### A whole process: {data.name}\n")
    print("| | process | processor |\n|---|--:|--:|")
    for name, done in zip(commands, zip(*rounds, strict=True), strict=True):
        wall, processor = (median(run[field] for run in done) for field in (0, 1))
        print(f"| {name} | {wall:.2f} s | {processor:.2f} s |", flush=True)


def main() -> None:
    from bench.harness import elsewhere

    parser = argparse.ArgumentParser(prog="python -m bench.profiles", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help="large, million or small (all)")
    parser.add_argument("--rows", type=int, default=10_000_000, help="of the large table")
    parser.add_argument("--peers", default="polars,polars_estimating,duckdb", help="for that table")
    parser.add_argument("--ydata", metavar="PYTHON", help="a Python that has ydata-profiling")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=Path("bench-data"), help="for the tables")
    options = parser.parse_args()
    parts = options.parts or ["large", "million", "small"]
    if set(parts) - {"large", "million", "small"}:
        parser.error("choose parts from large, million and small")
    compileall.compile_dir(Path(find_spec("scaleprep").origin).parent, quiet=1)

    def table(rows: int, form: str = "parquet") -> Path:
        shape = {"seed": 0, "one_row_group": False, "form": form}
        return elsewhere("tables", "generate", options.folder, "mixed", rows, **shape)

    if "large" in parts:
        pythons = dict.fromkeys(["scaleprep", *options.peers.split(",")], sys.executable)
        race(table(options.rows), table(20_000), pythons, options.repeats)
    if "million" in parts and options.ydata:
        pythons = {"scaleprep": sys.executable, "ydata": options.ydata}
        race(table(1_000_000), table(20_000), pythons, options.repeats)
    elif "million" in parts:
        print("\nSkipping ydata-profiling. Name a Python that has it with --ydata.")
    if "small" in parts:
        small_file(table(5_000, "csv"), options.repeats)


if __name__ == "__main__":
    _enter(*sys.argv[2:]) if sys.argv[1:2] == ["--enter"] else main()
