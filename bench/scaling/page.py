"""The tables and plots of the scaling page, put between its markers."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from bench.scaling import projection


def update(page: Path, results: dict) -> None:
    text = page.read_text()
    for name, content in _parts(results, page.parent).items():
        pattern = re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
        text = pattern.sub(lambda _, content=content: f"{content}\n", text)
    page.write_text(text)


def _parts(results: dict, folder: Path) -> dict[str, str]:
    parts = {}
    for name, section in results.items():
        records = section["records"]
        if name in ("rows", "columns"):
            _plot(records, name, folder / f"scaling-{name}.svg")
            body = f"![Time and peak memory against {name}](scaling-{name}.svg)\n\n"
            body += _growth(records, name)
        else:
            body = _TABLES[name](records)
        parts[name] = f"{body}\n\nMeasured on {section['machine']}."
    return parts


def _table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> str:
    rule = ["---"] * labels + ["--:"] * (len(header) - labels)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def _s(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds < 10 else f"{seconds:,.1f} s"


def _mb(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"


def _by(records: list[dict], key: str) -> dict[object, list[dict]]:
    keys = dict.fromkeys(record[key] for record in records)
    return {one: [record for record in records if record[key] == one] for one in keys}


def _growth(records: list[dict], size: str) -> str:
    header = [cell for job in _by(records, "job") for cell in (job.capitalize(), "Memory")]
    rows = (
        [f"{count:,}", *(cell for one in own for cell in (_s(one["seconds"]), _mb(one["peak"])))]
        for count, own in _by(records, size).items()
    )
    return _table([size.capitalize(), *header], rows, labels=0)


def _workers(records: list[dict]) -> str:
    rows = []
    for job, own in _by(records, "job").items():
        threads = {one["workers"]: one["seconds"] for one in own if one["on"] == "threads"}
        for one in own:
            count, seconds = one["workers"], one["seconds"]
            beside = f"{seconds / threads[count]:.2f}×" if one["on"] != "threads" else ""
            title = f"{job.capitalize()}, {one['rows']:,} rows"
            speed = f"{threads[1] / seconds:.2f}×"
            rows.append([title, one["on"].capitalize(), str(count), _s(seconds), speed, beside])
    return _table(["Job", "On", "Workers", "Time", "Speed-up", "Time over threads'"], rows, 2)


def _cap(records: list[dict]) -> str:
    (one,) = records
    row = [_mb(one["cap"]), _mb(one["input_bytes"]), f"{one['input_bytes'] / one['cap']:.1f}×"]
    row += [f"{one['rows_written']:,}", _mb(one["peak"]), _s(one["seconds"])]
    return _table(["Cap", "Input", "Input over cap", "Rows written", "Peak", "Time"], [row], 0)


def _planning(records: list[dict]) -> str:
    rows = (
        [
            f"{one['files']:,} × {one['blocks'] // one['files']:,}",
            one["on"].capitalize(),
            one["job"].capitalize(),
            f"{one['tasks']:,}",
            *map(_s, (one["opening"], one["graph"], one["opening"] + one["graph"])),
            _mb(one["peak"]),
        ]
        for one in records
    )
    header = ["Files × row groups", "On", "Job", "Tasks", "Opening", "Graph", "In all", "Driver"]
    return _table(header, rows, 3)


def _costs(records: list[dict]) -> str:
    (costs,) = records
    passes = projection.passes(costs)
    measured = (
        [
            one["name"],
            _s(one["seconds"] * 1e9 / costs["input_bytes"]),
            f"{one['state_bytes'] / 1e6:.1f} MB",
            f"{one['merge_seconds'] * 1e3:.0f} ms",
        ]
        for one in passes
    )
    projected = (
        [
            one["name"],
            f"{one['tasks']:,}",
            *map(_s, [*one["limits"].values(), one["tail"], one["total"]]),
        ]
        for one in passes
    )
    limits = {max(one["limits"], key=one["limits"].get) for one in passes}
    return "\n\n".join(
        [
            _table(["Measured", "CPU for each GB", "Summaries of a task", "One merge"], measured),
            f"A task that does nothing takes {costs['task_seconds'] * 1e3:.1f} ms on a cluster.",
            _table(
                ["Projected", "Tasks", "Processors", "Storage", "Scheduler", "Last merges", "Pass"],
                projected,
            ),
            f"The projection is **{sum(one['total'] for one in passes):,.0f} s** in all, "
            f"limited by the {' and the '.join(sorted(limits))}.",
        ]
    )


def _budgets(records: list[dict]) -> str:
    def cell(one: dict) -> str:
        over = " (over)" * (one["peak"] > one["budget"])
        return "refused" if one["refused"] else _mb(one["peak"]) + over

    rows = ([job, *map(cell, own)] for job, own in _by(records, "job").items())
    return _table(["Peak at a budget of", *map(_mb, _by(records, "budget"))], rows)


_TABLES = {
    "workers": _workers,
    "cap": _cap,
    "planning": _planning,
    "costs": _costs,
    "budgets": _budgets,
}


def _plot(records: list[dict], size: str, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3), layout="constrained")
    time, memory = figure.subplots(1, 2)
    for job, own in _by(records, "job").items():
        sizes = [one[size] for one in own]
        time.loglog(sizes, [one["seconds"] for one in own], "o-", label=job)
        memory.semilogx(sizes, [one["peak"] / 1e6 for one in own], "o-")
    time.set(xlabel=size, ylabel="seconds")
    time.legend(frameon=False)
    memory.set(xlabel=size, ylabel="peak memory (MB)", ylim=(0, 1.1 * memory.get_ylim()[1]))
    for axes in (time, memory):
        axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "scaling"}):
        figure.savefig(path, metadata={"Date": None})
