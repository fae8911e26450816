"""A real scheduler and worker processes give what threads give."""

import dask
import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster

import scaleprep as sp
from scaleprep.cli import run
from scaleprep.engine import buckets
from tests.helpers import assert_same, mixed, refused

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
pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    ) as started:
        yield started


def everything(source, output):
    data = sp.read(source)
    prep = sp.Recipe.parse(RECIPE.format(binned="skewed")).pipeline
    prep.fit_transform(data, "label").write(output)
    exact = sp.quantiles(data, [0.1, 0.5], exact=True)
    return [sp.read(output).to_arrow(), sp.statistics(data, by="color"), exact, data.head(3)]


@pytest.mark.parametrize("form", ["memory", "dask", "in", "in.csv", "in.arff"])
def test_a_cluster_gives_the_same(cluster, form, tmp_path, tiny_tasks):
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


def test_a_cluster_reduces_alike(cluster, tiny_tasks, monkeypatch):
    monkeypatch.setattr("scaleprep.engine.buckets.BUCKET_BYTES", 50_000)

    def reduced():
        data = sp.read(mixed(3000))
        prep = sp.Pipeline(
            [sp.Balance("over"), sp.PCA(columns=["id", "rank"]), sp.Cluster(3, columns="pc1")]
        )
        shuffled = sp.shuffle(sp.sample(data, 4000, replace=True, stratify="color"))
        batches = data.batches(format="numpy", columns="id", shuffle=True)
        results = [shuffled, shuffled.head(9), *sp.split(shuffled, cluster="count")]
        results += [prep.fit_transform(data, "label"), sp.histogram(data, "normal")]
        results += [{"id": next(iter(batches))[:, 0]} for _ in range(2)]
        return [sp.read(result).to_arrow() for result in results]

    on_threads = reduced()
    with Client(cluster):
        for pair in zip(on_threads, reduced(), strict=True):
            assert_same(*pair)


@pytest.mark.parametrize("cells", [1 << 20, 2000])
def test_a_cluster_mines_alike(cluster, tiny_tasks, monkeypatch, cells):
    monkeypatch.setattr("scaleprep.mining.classes.capacity", lambda: cells)
    data = sp.read(mixed(1500))

    def mined():
        repaired = sp.repair(data, 0.3, max_size=2)
        pairs = sp.association_rules(data, 0.5, 0.5, basket="count", item="color")
        results = [sp.frequent_itemsets(data, 0.05, kind="closed"), pairs, repaired.itemsets(2)]
        return [*results, repaired.data.to_arrow(), repaired.changes.to_arrow()]

    on_threads = mined()
    with Client(cluster):
        for pair in zip(on_threads, mined(), strict=True):
            assert len(pair[0])
            assert_same(*pair)


def test_a_cluster_classifies_and_selects_alike(cluster, tiny_tasks, monkeypatch):
    monkeypatch.setattr("scaleprep.models.neighbors.HELD_CELLS", 0)
    data = sp.read(mixed(900).drop_columns("id"))

    def predicted():
        models = [sp.PartitionedClassifier(members=2), sp.NaiveBayes(), sp.NeighborsClassifier()]
        results = [model.fit(data, "label").predict(data, True).to_arrow() for model in models]
        results += [sp.rank(data, "label", method) for method in ("info_gain", "relieff")]
        for method in ("cfs", "wrapper"):
            results.append(sp.SelectAttributes(method, search="forward").fit(data, "label").scores_)
        return [*results, sp.evaluate(models[0], data).per_class]

    on_threads = predicted()
    with Client(cluster):
        for pair in zip(on_threads, predicted(), strict=True):
            assert_same(*pair, 1e-9)


def test_joins_and_groups_on_a_cluster(cluster, monkeypatch):
    monkeypatch.setattr(buckets, "BUCKET_BYTES", 20_000)
    data, other = mixed(400), {"count": np.arange(3000) % 1500, "x": np.arange(3000)}

    def results():
        tables = [
            sp.join(data, other, "count", many=True),
            sp.deduplicate(sp.concat([data, data]), ["color", "normal"]),
            sp.aggregate(data, "color", mean="mean(normal)", last="last(rank)"),
            sp.Join({"color": ["red"], "x": [1]}, "color", "inner").fit_transform(data),
        ]
        return [table.to_arrow() for table in tables]

    on_threads = results()
    with Client(cluster):
        for pair in zip(on_threads, results(), strict=True):
            assert_same(*pair, 1e-9)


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
    assert run([*command, f"{tmp_path}/cluster", "--scheduler", cluster.scheduler_address]) == 0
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
