"""One measurement, in a process of its own. It prints its figures as JSON."""

import json
import os
import pickle
import shutil
import sys
import time
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

import scaleprep as sp
from bench.entrants import with_scaleprep
from scaleprep.engine import graphs
from scaleprep.engine.connection import connect
from scaleprep.formats import source


def _fill_and_scale():
    return sp.Pipeline([sp.Impute("mean"), sp.Scale()])


JOBS = {
    "statistics": lambda data, output: sp.statistics(data),
    "quantiles": with_scaleprep.quantiles,
    "pipeline": with_scaleprep.pipeline,
    "fill and scale": lambda data, output: _fill_and_scale().fit_transform(data).write(output),
}


def timed(job, data, tiny, output, repeats=1):
    """The least time of a job, after a rehearsal has loaded every library."""
    seconds = []
    for path in [tiny, *[data] * repeats]:
        shutil.rmtree(output, ignore_errors=True)
        os.sync()
        started = time.perf_counter()
        JOBS[job](path, output)
        seconds.append(time.perf_counter() - started)
    rows = sp.read(output).count() if Path(output).exists() else None
    shutil.rmtree(output, ignore_errors=True)
    return {"seconds": min(seconds[1:]), "rows_written": rows}


class Started(Exception):
    """The first task that would read rows has begun, at this time."""


def _stop(*_):
    raise Started(time.time())


def planning(job, data, tiny, output):
    """From `read` until the first task runs, with as many tasks as a table of terabytes has."""
    fitted = _fill_and_scale().fit(tiny)
    source.LEAST_TASK_BYTES = source.USUAL_TASK_BYTES = 1
    over, tasks = graphs.Graph.over, []

    def stopping(graph, name, function, plan, runs, *rest, **options):
        tasks.append(len(runs))
        return over(graph, name, _stop, plan, runs, *rest, **options)

    graphs.Graph.over = stopping
    started = time.time()
    table = sp.read(data)
    table.schema  # noqa: B018
    opened = time.time()
    try:
        _fill_and_scale().fit(table) if job == "fit" else fitted.transform(table).write(output)
    except Started as first:
        (ended,) = first.args
    return {"opening": opened - started, "graph": ended - opened, "tasks": sum(tasks)}


def costs(data, tiny, output):
    """What each pass of the pipeline costs on one thread, and what its tasks hand on."""
    with_scaleprep.pipeline(tiny, output)
    shutil.rmtree(output)
    passes, compute, merge = [], graphs.Graph.compute, graphs._merge
    merges = []

    def timed_merge(summaries, *branches):
        started = time.process_time()
        merged = merge(summaries, *branches)
        merges.append((time.process_time() - started, len(pickle.dumps(merged))))
        return merged

    def timed_compute(graph, results, label):
        started = time.process_time()
        found = compute(graph, results, label)
        if graph.weights:
            seconds, sizes = zip(*merges or [(0, 0)], strict=True)
            passes.append(
                {
                    "name": label,
                    "seconds": time.process_time() - started - sum(seconds),
                    "merge_seconds": max(seconds),
                    "state_bytes": max(sizes),
                    "decoded_bytes": sum(graph.weights.values()),
                }
            )
        merges.clear()
        return found

    graphs._merge, graphs.Graph.compute = timed_merge, timed_compute
    with_scaleprep.pipeline(data, output)
    sizes = [sum(file.stat().st_size for file in Path(one).iterdir()) for one in (data, output)]
    shutil.rmtree(output)
    return {"passes": passes, "input_bytes": sizes[0], "output_bytes": sizes[1]}


def scheduling(tasks):
    """The time for each task that does nothing."""
    graphs.run_tasks(abs, range(20), "")  # Workers import on their first task.
    started = time.perf_counter()
    graphs.run_tasks(abs, range(tasks), "")
    return {"task_seconds": (time.perf_counter() - started) / tasks}


def main():
    options = json.loads(sys.argv[2])
    with ExitStack() as stack:
        settings = {name: options.pop(name, None) for name in ("workers", "memory")}
        stack.enter_context(sp.settings(**settings))
        if address := options.pop("scheduler", None):
            stack.enter_context(connect(address))
        print(json.dumps(globals()[sys.argv[1]](**options)))


if __name__ == "__main__":
    import_module("bench.scaling.work").main()  # Under the name by which workers find `_stop`.
