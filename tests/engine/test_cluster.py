"""A real scheduler and worker processes give what threads give."""

import inspect
import logging
import os
from contextlib import ExitStack
from dataclasses import replace
from ipaddress import ip_address

import dask
import dask.dataframe as dd
import numpy as np
import psutil
import pyarrow as pa
import pytest
from distributed import Client

import scaleprep as sp
from scaleprep.cli import run
from scaleprep.engine import connection
from scaleprep.engine.graphs import run_tasks
from scaleprep.steps.base import Step
from tests.helpers import as_dict, assert_same, mixed, refused
from tests.steps.test_conformance import EVERY

RECIPE = """
[[step]]
use = "impute"
method = "median"
[[step]]
use = "outliers"
action = "clip"
[[step]]
use = "discretize"
columns = ["{binned}"]
[[step]]
use = "scale"
[[step]]
use = "one_hot"
max_values = 5
"""
pytestmark = [
    pytest.mark.xdist_group("cluster"),
    pytest.mark.filterwarnings("ignore::scaleprep.LeakWarning"),
]


@pytest.fixture(scope="module")
def cluster():
    """The address of what `connect("local")` starts, with no client left active."""
    with ExitStack() as stack:
        with sp.settings(workers=2):
            address = stack.enter_context(connection._local(None))
        yield address


def everything(source, output):
    data = sp.read(source)
    prep = sp.Recipe.parse(RECIPE.format(binned="skewed")).pipeline
    prep.fit_transform(data, "label").write(output)
    exact = sp.quantiles(data, [0.1, 0.5], exact=True)
    return [sp.read(output).to_arrow(), sp.statistics(data, by="color"), exact, data.head(3)]


@pytest.mark.parametrize("form", ["memory", "dask", "in", "in.csv", "in.arff"])
def test_each_source_reads_alike(cluster, form, tmp_path, tiny_tasks):
    source = mixed(15_000)
    if form == "dask":
        source = dd.from_pandas(source.drop_columns("flag").to_pandas(), npartitions=3)
    elif form != "memory":
        sp.read(source).write(source := tmp_path / form)
    on_threads = everything(source, tmp_path / "threads.csv")
    with Client(cluster) as client, sp.settings(progress=form == "in"):
        on_cluster = everything(source, tmp_path / "cluster.csv")
        assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > 50
    for pair in zip(on_threads, on_cluster, strict=True):
        assert_same(*pair)


def repaired(data):
    result = sp.repair(data, 0.3, max_size=2)
    return [result.itemsets(2), result.data, result.changes]


def shuffled(data):
    result = sp.shuffle(sp.sample(data, 900, replace=True, stratify="color"))
    return [result, result.head(9)]


def batched(data):
    batches = data.batches(format="numpy", columns="id", shuffle=True)
    return [next(iter(batches))[:, 0].tolist() for _ in range(2)]


def dependent(data):
    derive = sp.Derive(warm="color = 'red'", many="count > 3")
    return sp.Drop(["id", "normal", "skewed", "single", "rank"]).fit_transform(
        derive.fit_transform(data)
    )


def fitted(step):
    def results(data):
        fresh = replace(step)
        made = [fresh.fit_transform(data, "label"), fresh.transform(mixed(50, seed=1))]
        probable = [fresh.predict(data, True)] if hasattr(fresh, "predict") else []
        return [*made, *probable, fresh.summary().to_dict()]

    return results


def mined(data):
    pairs = sp.association_rules(data, 0.5, 0.5, basket="count", item="color")
    return [sp.frequent_itemsets(data, 0.05, kind="closed"), pairs]


OTHER = {"count": np.arange(3000) % 1500, "x": np.arange(3000)}
VERBS = {
    "aggregate": lambda d: sp.aggregate(d, "color", mean="mean(normal)", last="last(rank)"),
    "association_rules": lambda d: sp.association_rules(d, 0.1, 0.5),
    "compare": lambda d: sp.compare(d, mixed(500, seed=1)).to_dict(),
    "concat": lambda d: sp.concat([d, mixed(20)]),
    "condense": lambda d: sp.condense(d, 4, columns=["single", "rank"]),
    "correlations": sp.correlations,
    "cross_validate": lambda d: sp.cross_validate(sp.NaiveBayes(), d, "label", 2).to_dict(),
    "decompose": lambda d: dict(sp.decompose(dependent(d))),
    "deduplicate": lambda d: sp.deduplicate(sp.concat([d, d]), ["color", "normal"]),
    "dependencies": lambda d: sp.dependencies(dependent(d)),
    "evaluate": lambda d: sp.evaluate(sp.NaiveBayes().fit(d, "label"), d).to_dict(),
    "folds": lambda d: list(sp.folds(d, 2, stratify="label")),
    "forbidden_itemsets": lambda d: sp.forbidden_itemsets(d, 0.5, max_size=2),
    "forbidden_rows": lambda d: sp.forbidden_rows(d, 0.5, max_size=2),
    "frequent_itemsets": mined,
    "frequent_itemsets/out of memory": mined,
    "histogram": lambda d: sp.histogram(d, "normal"),
    "join": lambda d: sp.join(d, OTHER, "count", many=True),
    "profile": lambda d: sp.profile(d, "label").to_dict(),
    "quantiles": lambda d: [sp.quantiles(d, [0.1, 0.5], exact=exact) for exact in (False, True)],
    "rank": lambda d: [sp.rank(d, "label", method) for method in ("info_gain", "relieff")],
    "read": batched,
    "repair": repaired,
    "repair/out of memory": repaired,
    "sample": lambda d: sp.sample(d, 50, stratify="color"),
    "shuffle": shuffled,
    "split": lambda d: sp.split(d, cluster="count"),
    "statistics": lambda d: sp.statistics(d, by="color"),
}
# One of each class, and the methods that have tasks of their own. A long run takes every variant.
STEPS = [
    step
    for index, step in enumerate(EVERY)
    if type(step) not in map(type, EVERY[:index])
    or getattr(step, "method", None) in ("model", "mdl", "cfs", "wrapper")
    or os.environ.get("HYPOTHESIS_PROFILE") == "long"
] + [sp.PartitionedClassifier(members=2)]
JOBS = VERBS | {repr(step): fitted(step) for step in STEPS}
NOT_VERBS = {"cached", "connect", "load", "record", "resumable", "settings"}


def test_no_verb_or_step_is_left_out():
    public = {name: getattr(sp, name) for name in sp.__all__}
    functions = {
        name
        for name, one in public.items()
        if inspect.isfunction(one) and one.__module__ != "scaleprep.selectors"
    }
    assert functions - NOT_VERBS == {name.split("/")[0] for name in VERBS}
    steps = {one for one in public.values() if inspect.isclass(one) and issubclass(one, Step)}
    assert steps == set(map(type, STEPS))


def leaves(result, path=()):
    """Every table and plain value in a result, computed now."""
    if isinstance(result, dict | list | tuple):
        parts = result.items() if isinstance(result, dict) else enumerate(result)
        return {k: leaf for key, one in parts for k, leaf in leaves(one, (*path, key)).items()}
    return {path: result.to_arrow() if isinstance(result, sp.Dataset) else result}


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster") / "parts"
    sp.read(mixed(600)).write(folder, file_rows=200)
    return folder


@pytest.mark.parametrize("name", JOBS)
def test_a_cluster_gives_what_threads_give(name, cluster, parts, tiny_tasks, monkeypatch):
    monkeypatch.setattr("scaleprep.engine.buckets.BUCKET_BYTES", 20_000)
    monkeypatch.setattr("scaleprep.models.neighbors.HELD_CELLS", 0)
    if name.endswith("out of memory"):
        monkeypatch.setattr("scaleprep.mining.classes.capacity", lambda: 1000)
    expected = leaves(JOBS[name](sp.read(parts)))
    with Client(cluster) as client:
        before = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
        results = leaves(JOBS[name](sp.read(parts)))
        assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > before
    assert list(results) == list(expected) != []
    for path, result in results.items():
        if isinstance(result, pa.Table):
            assert len(result), path
            assert_same(result, expected[path], 1e-9)
        elif isinstance(result, float | np.ndarray):
            assert result == pytest.approx(expected[path], rel=1e-9, nan_ok=True), path
        else:
            assert result == expected[path], path


def test_a_local_cluster_listens_on_loopback_only(cluster):
    with Client(cluster) as client:
        family = map(psutil.Process, [os.getpid(), *client.run(os.getpid).values()])
    sockets = [one for process in family for one in process.net_connections("inet")]
    hosts = [one.laddr.ip for one in sockets if one.status == psutil.CONN_LISTEN]
    assert len(hosts) >= 8  # Two of the scheduler, two of each worker, and one of each nanny.
    assert all(ip_address(host).is_loopback for host in hosts)


def test_local_workers_have_pools_of_one_thread(cluster):
    def pools():
        import polars
        from threadpoolctl import threadpool_info

        return {polars.thread_pool_size(), *(pool["num_threads"] for pool in threadpool_info())}

    with Client(cluster) as client:
        assert list(client.run(pools).values()) == [{1}, {1}]


def test_relative_paths_start_from_the_drivers_folder(cluster, file, tmp_path, monkeypatch):
    file("x\n1\n2\n")
    monkeypatch.chdir(tmp_path)
    assert run(["convert", "table.csv", "-o", "new/out", "--scheduler", cluster]) == 0
    assert as_dict(tmp_path / "new/out") == {"x": [1, 2]}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["new", "table.csv"]


def test_storage_that_workers_do_not_share_is_refused(cluster, parts, capsys):
    """Each process has a memory:// of its own, as each host may have a /data."""
    sp.read({"x": [1]}).write("memory://unshared/in.parquet", overwrite=True)
    assert run(["statistics", "memory://unshared/in.parquet", "--scheduler", cluster]) == 4
    assert "A worker does not see memory:///unshared/in.parquet" in capsys.readouterr().err
    assert run(["convert", str(parts), "-o", "memory://unshared/out", "--scheduler", cluster]) == 4
    assert "Workers cannot write memory:///unshared/out" in capsys.readouterr().err


def test_a_changed_input_is_not_blamed_on_the_cluster(cluster, tmp_path):
    sp.read({"x": [1]}).write(path := tmp_path / "in.parquet")
    data = sp.read(path)
    assert data.schema.names == ["x"]
    os.utime(path, (1, 1))
    with Client(cluster), pytest.raises(sp.InputChanged):
        sp.statistics(data)


def test_an_error_arrives_without_the_one_that_it_replaced(cluster):
    def fail(_):
        import threading

        try:
            raise OSError(threading.Lock())  # It cannot be pickled, like aiohttp's errors.
        except OSError:
            raise sp.NoSpace("Cannot write ftp://me:hunter2@host/out.") from None

    with Client(cluster), pytest.raises(sp.NoSpace, match="ftp://host/out"):
        run_tasks(fail, [1], "")


def test_a_record_and_a_log_on_a_cluster(cluster, parts, caplog):
    caplog.set_level(logging.INFO, "scaleprep")
    with sp.connect(cluster), sp.record() as record:
        sp.statistics(parts)
    assert record["cluster"] == {"scheduler": cluster, "workers": 2, "threads": 2}
    assert record["rows_in"] == 600
    assert any(line.startswith("Pass 1") and "done in" in line for line in caplog.messages)


def test_a_shuffle_ends_with_its_cluster(cluster):
    with Client(cluster):
        shuffled = sp.shuffle({"x": [1, 2]})
    for use in (shuffled.count, shuffled.head):
        with refused("no longer active"):
            use()


def test_the_flights_recipe_from_the_command_line(cluster, shared, file, tmp_path):
    recipe = file('target = "arr_delay"' + RECIPE.format(binned="distance"), "recipe.toml")
    command = ["run", str(recipe), str(shared / "tables/flights.csv.gz"), "-o"]
    assert run([*command, f"{tmp_path}/threads"]) == 0
    assert run([*command, f"{tmp_path}/cluster", "--scheduler", cluster]) == 0
    result = sp.read(tmp_path / "cluster").to_arrow()
    assert len(result) == 336_776
    assert result.equals(sp.read(tmp_path / "threads").to_arrow())


def test_an_error_on_a_worker_arrives_whole_and_leaves_no_output(cluster, file, tmp_path):
    data = sp.read(file("size\nS\nXL\n"), types={"size": ["S", "L"]})
    with Client(cluster), refused("row 2", "'XL'"):
        data.write(tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]


def test_the_synchronous_scheduler_gives_the_same(tmp_path, tiny_tasks):
    on_threads = everything(mixed(500), tmp_path / "threads")
    with dask.config.set(scheduler="sync"):
        for pair in zip(on_threads, everything(mixed(500), tmp_path / "sync"), strict=True):
            assert_same(*pair)
