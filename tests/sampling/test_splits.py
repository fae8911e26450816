import datetime
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scaleprep as sp
from tests.helpers import as_dict, mixed, refused

TABLE = mixed(1000)
WAYS = [{}, {"stratify": ["label", "color"]}, {"cluster": "count"}, {"time": "rank"}]


def column(data, name="id"):
    return as_dict(data)[name]


@pytest.mark.parametrize("options", WAYS, ids=str)
def test_sides_are_disjoint_and_complete_at_any_block_size(options, request):
    train, test = map(column, sp.split(TABLE, **options))
    assert sorted(train + test) == list(range(1000))
    assert len(test) == 200 or "cluster" in options
    request.getfixturevalue("tiny_tasks")
    assert [*map(column, sp.split(sp.read(TABLE, block_rows=13), **options))] == [train, test]


def test_classes_get_their_exact_share():
    _, test = sp.split({"y": ["a"] * 900 + ["b"] * 90 + [None] * 10}, 0.3, stratify="y")
    assert Counter(column(test, "y")) == {"a": 270, "b": 27, None: 3}


def test_no_group_is_on_both_sides():
    table = {"user": [f"u{i % 50}" if i % 50 else None for i in range(999)]}
    train, test = (set(column(side, "user")) for side in sp.split(table, cluster="user"))
    assert (len(train), len(test), train & test) == (40, 10, set())


def test_a_split_of_a_sample_with_the_same_seed_is_fair():
    tested = Counter()
    for seed in range(300):
        train, test = sp.split(sp.sample({"id": range(20)}, 10, seed=seed), 0.5, seed=seed)
        assert train.count() == 5
        tested.update(column(test))
    assert max(abs(tested[i] / 300 - 0.25) for i in range(20)) < 0.1


def test_equal_times_stay_together():
    train, test = sp.split({"id": [3, 1, 2, 3, 1, 3, 4, 2, 2, 1]}, 0.2, time="id")
    assert (sorted(column(train)), column(test)) == ([1, 1, 1, 2, 2, 2], [3, 3, 3, 4])


def test_a_split_by_time_is_exact_on_large_tables():
    times = np.datetime64("2024-01-01", "ns") + np.random.default_rng(0).permutation(50_000)
    assert sp.split({"t": times}, 1234, time="t")[1].count() == 1234


@pytest.mark.parametrize(
    "at", ["2024-01-03", datetime.date(2024, 1, 3), np.datetime64("2024-01-03")]
)
@pytest.mark.parametrize(
    "stored", [pa.date32(), pa.timestamp("ms"), pa.timestamp("s", "Asia/Tokyo")]
)
def test_at_is_the_first_time_tested(at, stored):
    days = pa.array([datetime.datetime(2024, 1, day) for day in (4, 1, 3, 2)])
    days = pa.compute.assume_timezone(days, "Asia/Tokyo") if "Tokyo" in str(stored) else days
    _, test = sp.split({"id": range(4), "t": days.cast(stored)}, time="t", at=at)
    assert column(test) == [0, 2]


@given(st.lists(st.integers(1, 15), min_size=3, max_size=8), st.integers(2, 3), st.integers(0, 9))
def test_folds_test_each_row_once_and_are_even(sizes, k, seed):
    table = {"id": range(sum(sizes)), "y": np.repeat(np.arange(len(sizes)), sizes)}
    pairs = sp.folds(table, k, stratify="y", seed=seed)
    assert sorted(i for _, test in pairs for i in column(test)) == [*table["id"]]
    assert all(sorted(column(train) + column(test)) == [*table["id"]] for train, test in pairs)
    counts = np.array([np.bincount(column(t, "y"), minlength=len(sizes)) for _, t in pairs])
    assert np.ptp(counts, axis=0).max() <= 1 >= np.ptp(counts.sum(axis=1))


def test_folds_of_groups_and_of_time():
    groups = [set(column(test)) for _, test in sp.folds({"id": [*range(9)] * 3}, 3, cluster="id")]
    assert ([*map(len, groups)], set.union(*groups)) == ([3, 3, 3], set(range(9)))
    pairs = [[*map(column, pair)] for pair in sp.folds({"id": range(6)}, 2, time="id")]
    assert pairs == [[[0, 1], [2, 3]], [[0, 1, 2, 3], [4, 5]]]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"test": 20.0}, ["from 0 to 1"]),
        ({"test": 0.0001}, ["one side empty"]),
        ({"test": 1000}, ["one side empty"]),
        ({"time": "normal"}, ["'normal' is missing in"]),
        ({"time": "label"}, ["'label' is nominal"]),
        ({"time": "id", "at": 5000}, ["one side"]),
        ({"time": "id", "at": "June"}, ["does not fit"]),
        ({"at": 5}, ["needs time="]),
        ({"time": "id", "stratify": "label"}, ["both stratify and time"]),
    ],
)
def test_errors(options, words):
    with refused(*words):
        sp.split(TABLE, **options)


def test_the_seed_decides_which_fold_gets_a_small_stratum():
    table = {"id": range(9)}
    assert (
        len({tuple(column(sp.folds(table, 3, stratify="id", seed=s)[0][1])) for s in range(5)}) > 1
    )


@pytest.mark.parametrize("test", [0.0, 1.0, 1000])
def test_no_side_is_empty_among_countless_groups(monkeypatch, test):
    monkeypatch.setattr("scaleprep.sampling.parts.COUNTED_GROUPS", 100)
    with refused("groups"):
        sp.split(TABLE, test, cluster="id")
