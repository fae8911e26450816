from collections import Counter

import dask.dataframe as dd
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import scaleprep as sp
from tests.helpers import as_dict, assert_same, mixed, refused

SORTED = {"id": range(20), "label": ["a"] * 12 + ["b"] * 6 + [None] * 2, "w": [0, 1, 2, 5] * 5}
KINDS = [
    {"n": 50},
    {"fraction": 1.5, "replace": True},
    {"fraction": 0.1, "stratify": ["label", "color"]},
    {"n": 30, "stratify": "color", "allocation": "equal", "replace": True},
    {"n": 3, "cluster": "count"},
    {"n": 9, "cluster": "count", "replace": True},
    {"n": 50, "weights": "rank"},
    {"n": 50, "weights": "rank", "replace": True, "stratify": "label"},
]


def ids(data):
    return as_dict(data)["id"]


def inclusions(table, seeds=400, **options):
    data = sp.read(table, block_rows=7)
    taken = [i for seed in range(seeds) for i in ids(sp.sample(data, seed=seed, **options))]
    return np.bincount(taken, minlength=data.count()) / seeds


def assert_chances(found, expected, seeds=400):
    assert (np.abs(found - expected) <= 4 * np.sqrt(expected * (1 - expected) / seeds)).all()


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_a_seed_gives_the_same_rows_however_the_table_is_held(options, tmp_path, request):
    table = mixed(600).drop_columns("flag")
    expected = ids(sp.sample(table, **options))
    assert expected == sorted(expected) != ids(sp.sample(table, **options, seed=1))
    request.getfixturevalue("tiny_tasks")
    for name in ("parts", "t.csv", "t.arrow"):
        sp.read(table).write(tmp_path / name)
    frame = dd.from_pandas(table.to_pandas(), npartitions=3)
    for source in (*tmp_path.iterdir(), table, frame):
        with sp.settings(workers=3):
            taken = sp.sample(sp.read(source, block_rows=11), **options)
            assert ids(taken) == expected
            assert sp.statistics(taken, "id")["mean"][0].as_py() == pytest.approx(np.mean(expected))


@given(st.lists(st.integers(1, 40), min_size=1, max_size=30), st.floats(0, 1), st.integers(0, 9))
def test_strata_get_their_largest_remainder_shares(sizes, fraction, seed):
    table = {"s": np.repeat(np.arange(len(sizes)), sizes)}
    taken = np.array(
        as_dict(sp.sample(table, fraction=fraction, stratify="s", seed=seed))["s"], int
    )
    total = int(fraction * sum(sizes) + 0.5)
    floors, remainders = np.divmod(np.array(sizes) * total, sum(sizes))
    extra = np.bincount(taken, minlength=len(sizes)) - floors
    assert (len(taken), set(extra) <= {0, 1}) == (total, True)
    assert remainders[extra == 1].min(initial=sum(sizes)) >= remainders[extra == 0].max(initial=0)


def test_equal_and_given_counts():
    def counts(n, **options):
        return Counter(as_dict(sp.sample(SORTED, n, stratify="label", **options))["label"])

    assert counts(6, allocation="equal") == {"a": 2, "b": 2, None: 2}
    assert counts({"b": 5, None: 1}) == {"b": 5, None: 1}
    assert counts({"b": 50}, replace=True) == {"b": 50}
    assert ids(sp.sample(SORTED, {("b", 5): 1}, stratify=["label", "w"])) == [15]


def test_very_many_strata_are_exact():
    table = {"s": np.arange(600_000) % 200_000}
    taken = sp.sample(table, 200_000, stratify="s").to_arrow()["s"].to_numpy()
    np.testing.assert_array_equal(np.sort(taken), np.arange(200_000))


class TestChances:
    def test_every_row_has_the_same(self):
        assert_chances(inclusions(SORTED, n=5), np.full(20, 0.25))
        assert_chances(inclusions(SORTED, n=10, stratify="label"), np.full(20, 0.5))

    def test_tied_strata_have_the_same(self):
        assert_chances(inclusions(SORTED, n=2, stratify="w"), np.full(20, 0.1))

    def test_groups_have_the_same_and_come_whole(self):
        found = inclusions(SORTED, n=1, cluster="label")
        assert_chances(found, np.full(20, 1 / 3))
        assert len(set(found[:12])) == len(set(found[12:18])) == len(set(found[18:])) == 1

    def test_blocks_have_the_same(self):
        assert_chances(inclusions({"id": range(15)}, n=3, blocks=True), np.full(15, 0.2))

    def test_weights_give_successive_draws(self):
        p = np.array([0, 1, 2, 7]) / 10
        second = np.array(
            [sum(p[j] * p[i] / (1 - p[j]) for j in range(4) if j != i) for i in range(4)]
        )
        assert_chances(inclusions({"id": range(4), "w": p}, n=2, weights="w"), p + second)

    @pytest.mark.parametrize("weights", [None, "w"])
    def test_draws_with_replacement_are_multinomial(self, weights):
        counts = np.bincount(ids(sp.sample(SORTED, 300_000, replace=True, weights=weights)))
        chances = np.array(SORTED["w"]) if weights else np.ones(20)
        assert (counts.sum(), counts[chances == 0].sum()) == (300_000, 0)
        expected = 300_000 * chances[chances > 0] / chances.sum()
        assert 0.001 < stats.chisquare(counts[chances > 0], expected).pvalue < 0.999

    def test_a_bootstrap_misses_a_third_of_the_rows(self):
        taken = ids(sp.sample({"id": range(50_000)}, fraction=1, replace=True))
        assert len(set(taken)) / len(taken) == pytest.approx(1 - 1 / np.e, abs=0.006)

    def test_a_sample_of_a_sample_is_unrelated_to_it(self):
        def twice(seed):
            return ids(sp.sample(sp.sample(SORTED, 10, seed=seed), 5, seed=seed))

        assert_chances(
            np.bincount([i for s in range(400) for i in twice(s)]) / 400, np.full(20, 0.25)
        )


def test_rows_with_no_weight_still_count_towards_the_size():
    assert sp.sample(SORTED, fraction=0.5, weights="w").count() == 10


def test_uuids_are_keys():
    users = pa.array([bytes([i % 4] * 16) for i in range(20)], pa.uuid())
    assert sp.sample({"user": users}, 1, cluster="user").count() == 5
    assert sp.sample({"user": users}, 4, stratify="user").to_pandas()["user"].nunique() == 4


def test_weights_may_differ_by_hundreds_of_orders():
    table = {"id": range(500), "w": 10.0 ** np.arange(-250, 250)}
    taken = ids(sp.sample(table, 200, weights="w"))
    assert (len(taken), min(taken) > 290) == (200, True)


def test_a_sample_larger_than_its_table_comes_in_bounded_blocks():
    taken = sp.sample({"id": range(3)}, 1_000_000, replace=True)
    assert max(map(len, taken.batches())) <= 1 << 19
    assert [side.count() for side in sp.split(taken, 0.25)] == [750_000, 250_000]


def test_more_groups_than_are_counted_at_once(monkeypatch):
    monkeypatch.setattr("scaleprep.sampling.parts.COUNTED_GROUPS", 100)
    table = {"id": np.arange(8000) // 2}
    assert Counter(Counter(ids(sp.sample(table, 350, cluster="id"))).values()) == {2: 350}
    assert sp.sample(table, fraction=0.5, cluster="id").count() == pytest.approx(4000, abs=250)
    with refused("only 4,000"):
        sp.sample(table, 4001, cluster="id")


@pytest.mark.parametrize(("options", "most"), [({"n": 10}, 10), ({"n": 500, "blocks": True}, 6)])
def test_only_the_row_groups_needed_are_read(tmp_path, options, most):
    path = tmp_path / "t.parquet"
    pq.write_table(pa.table({"id": range(10_000)}), path, row_group_size=100)
    expected = ids(sp.sample(path, **options))
    content, footer = bytearray(path.read_bytes()), pq.read_metadata(path)
    spared = set(range(100)) - {i // 100 for i in expected}
    for chunk in (footer.row_group(group).column(0) for group in spared):
        content[chunk.dictionary_page_offset : chunk.data_page_offset + 9] = b"\xff" * (
            chunk.data_page_offset + 9 - chunk.dictionary_page_offset
        )
    path.write_bytes(content)
    assert (ids(sp.sample(path, **options)), len(spared) >= 100 - most) == (expected, True)


@pytest.mark.parametrize(
    "options", [{}, {"stratify": "label"}, {"cluster": "id"}, {"blocks": True}]
)
def test_all_none_and_nothing(options):
    assert ids(sp.sample(SORTED, fraction=1, **options)) == list(range(20))
    assert ids(sp.sample(SORTED, 0, **options)) == []
    assert ids(sp.sample(mixed(5).slice(0, 0), fraction=0.5, **options)) == []


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"n": 21}, ["21 rows", "only 20", "replace=True"]),
        ({"n": 16, "weights": "w"}, ["only 15 with a weight"]),
        ({"n": 9, "stratify": "label", "allocation": "equal"}, ["stratum None has only 2"]),
        ({"n": {"c": 1}, "stratify": "label"}, ["No row is in the stratum 'c'"]),
        ({"n": 4, "cluster": "label"}, ["only 3"]),
        ({}, ["n or fraction"]),
        ({"n": 0.5}, ["fraction=0.5"]),
        ({"fraction": 20}, ["from 0 to 1"]),
        ({"n": 1, "weights": "label"}, ["'label' is nominal"]),
        ({"n": 1, "weights": [1] * 20}, ["one column's name"]),
        ({"n": 1, "stratify": "lable"}, ["Did you mean 'label'"]),
        ({"n": 1, "stratify": "w", "cluster": "id"}, ["both stratify and cluster"]),
    ],
)
def test_errors(options, words):
    with refused(*words):
        sp.sample(SORTED, **options)


@pytest.mark.parametrize("weight", [-1, None, np.inf])
def test_a_bad_weight_is_located(weight):
    with refused("row 2", "'w'"):
        sp.sample({"w": [1.0, weight]}, 1, weights="w")


class TestShuffle:
    def test_keeps_every_row_in_an_order_that_only_the_seed_decides(self, monkeypatch, request):
        table = mixed(2000)
        expected = sp.shuffle(table).to_arrow()
        assert_same(expected.sort_by("id"), table)
        assert ids(expected) != ids(sp.shuffle(table, seed=1))
        request.getfixturevalue("tiny_tasks")
        monkeypatch.setattr("scaleprep.engine.buckets.BUCKET_BYTES", 9999)
        shuffled = sp.shuffle(sp.read(table, block_rows=99))
        assert_same(shuffled, expected)
        assert ids(sp.sample(shuffled, 9)) == ids(sp.sample(sp.shuffle(table), 9))

    def test_makes_every_order_equally_likely(self):
        orders = Counter(tuple(ids(sp.shuffle({"id": range(3)}, seed))) for seed in range(300))
        assert (len(orders), stats.chisquare(list(orders.values())).pvalue > 0.001) == (6, True)

    def test_sizes_its_buckets_by_all_rows(self, monkeypatch):
        monkeypatch.setattr("scaleprep.engine.buckets.BUCKET_BYTES", 100_000)
        notes = pa.array([None] * 2000 + ["x" * 1000] * 2000).dictionary_encode()
        source = sp.shuffle({"note": notes})._plan.source
        assert max(len(bucket.table()) for bucket in source.pieces) < 300

    def test_parts_the_copies_of_a_row(self):
        order = ids(sp.shuffle(sp.sample({"id": range(2)}, 2000, replace=True)))
        assert np.mean(np.diff(order) != 0) == pytest.approx(0.5, abs=0.05)

    def test_notices_a_lost_copy(self, tmp_path, monkeypatch):
        monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
        shuffled = sp.shuffle(SORTED)
        next(tmp_path.glob("*/buckets/0")).unlink()
        with refused("are gone"):
            shuffled.count()
