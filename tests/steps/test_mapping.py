import pickle
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scaleprep as sp
from tests.helpers import as_dict, refused


def mapped(cells, *mapping, **options):
    return as_dict(sp.MapValues(*mapping, columns="x", **options).fit_transform({"x": cells}))["x"]


@pytest.mark.parametrize(
    ("cells", "mapping", "expected"),
    [
        (["a", "b", "c", None], {"a": "b", "b": "a"}, ["b", "a", "c", None]),
        (["a", "b"], {"a": None}, [None, "b"]),
        ([1, 2], {1: None}, [None, 2]),
        (["no", "yes"], {"no": 0, "yes": 1}, [0, 1]),
        (["no", "yes"], {"no": False, "yes": True}, [False, True]),
        ([1, 2, 3], {"1": "one"}, ["one", "2", "3"]),
        ([1, 2], {1: 0.5, 2.5: 9}, [0.5, 2]),
        ([1.0, np.nan], {1: 7}, [7, None]),
        (pa.array([0.1], pa.float32()), {0.1: "tenth"}, ["tenth"]),
        (pa.array([1], pa.int8()), {1: 1000, 999: 1}, [1000]),
        ([2**60, 2**60 + 1], {2**60: 0}, [0, 2**60 + 1]),
        ([True, False], {True: "y", False: "n"}, ["y", "n"]),
        (["a"], {}, ["a"]),
    ],
)
def test_a_dict(cells, mapping, expected):
    assert mapped(cells, mapping) == expected


def test_unmatched_values():
    assert mapped(["a", "b"], {"a": 1}, unmatched="missing") == [1, None]
    for options in ({"mapping": {"a": 1}}, {"mapping": {"a": "z"}, "unmatched": "error"}):
        with refused("row 3", "'b'", "unmatched"):
            mapped(["a", None, "b"], **options)
    unused = pa.array(["a", "b"]).dictionary_encode()[:1]
    assert mapped(unused, {"a": 1}, unmatched="error") == [1]


def test_bad_rules():
    with refused("'one'", "never match"):
        mapped([1], {"one": 1})
    with refused("all text"):
        mapped([1], {1: 1, 2: "b"})
    with refused("both", "'a'"):
        mapped(["a"], table={"k": ["a", "a"], "v": [1, 2]})
    with refused("own ancestor"):
        mapped(["a"], {"a": "b", "b": "a"}, up="top")
    with refused("rising"):
        sp.MapValues(bands={"old": 60, "young": 0}, columns="x")
    with refused("row 2", "first band"):
        mapped([0, -1], bands={"all": 0})


@settings(max_examples=25)
@given(st.lists(st.integers(0, 99), max_size=12), st.sampled_from([2, 3, 5, "top"]), st.booleans())
def test_a_hierarchy_is_followed_as_by_hand(picks, up, text):
    name = str if text else int
    parents = {name(child): name(pick % child) for child, pick in enumerate(picks, 1)}
    cells = expected = [name(node) for node in range(14)]
    for _ in range(20 if up == "top" else up):
        expected = [parents.get(node, node) for node in expected]
    assert mapped(cells, parents, up=up) == expected
    table = {"child": [name(0), *parents], "parent": [None, *parents.values()]}
    assert mapped(cells, table=table, up=up) == expected


def test_a_lookup_table_is_saved_without_its_path(file, tmp_path):
    path = file("note,city,street\nx,Leeds,Briggate\ny,York,Shambles\n")
    step = sp.MapValues(table=str(path), key="street", value="city", columns="x")
    step.fit({"x": ["Briggate"]}).save(tmp_path / "saved")
    with refused(path.name):
        step.transform({"x": ["a"]}).write(path, overwrite=True)
    path.unlink()
    loaded = sp.load(tmp_path / "saved")
    assert as_dict(loaded.transform({"x": ["Shambles"]})) == {"x": ["York"]}
    assert path.name not in repr(loaded)
    assert pickle.loads(pickle.dumps(loaded.transform({"x": ["a"]})._plan.operations))


def test_bands_and_order():
    ages = np.random.default_rng(0).uniform(0, 99, 99).round()
    expected = np.select([ages < 18, ages < 65], ["child", "adult"], "senior")
    assert mapped(ages, bands={"child": 0, "adult": 18, "senior": 65}) == list(expected)
    data = sp.read({"x": ["L"]}, types={"x": ["S", "M", "L"]})
    result = sp.MapValues({"S": "small", "M": "small"}, columns="x").fit_transform(data)
    assert (result.schema["x"].kind, result.schema["x"].levels) == ("ordinal", ("small", "L"))


def test_the_target_is_mapped_before_it_is_balanced():
    prep = sp.Pipeline([sp.MapValues({"b": "a"}, columns="y"), sp.Balance()])
    trained = prep.fit_transform({"x": range(5), "y": list("abbcc")}, "y")
    assert Counter(as_dict(trained)["y"]) == {"a": 2, "c": 2}
    assert as_dict(prep.transform({"x": [1]})) == {"x": [1]}
    assert as_dict(prep.transform({"x": [1], "y": ["b"]}))["y"] == ["a"]


@settings(max_examples=25)
@given(st.lists(st.sampled_from([None, *"aaabbcde"])), st.integers(1, 4), st.integers(1, 4))
def test_merge_rare_counts_as_python_does(cells, least, most):
    counts = Counter(filter(None, cells))
    kept = [v for v in sorted(counts, key=lambda v: (-counts[v], v))[:most] if counts[v] >= least]
    step = sp.MergeRare(min_count=least, max_values=most)
    step.fit(sp.read({"x": pa.array(cells, pa.string())}, block_rows=3))
    expected = [v if v in (None, *kept) else "(other)" for v in [*cells, "new"]]
    assert as_dict(step.transform({"x": [*cells, "new"]}))["x"] == expected


def test_merge_rare_by_share_and_beyond_its_counts():
    step = sp.MergeRare(0.07, columns="x").fit({"x": [1] * 87 + [2] * 7 + [3] * 6})
    assert as_dict(step.transform({"x": [1, 2, 3]}))["x"] == ["1", "2", "(other)"]
    many = {"x": pa.array(np.append(np.arange(300_000), [0] * 9)).cast(pa.string())}
    assert sp.MergeRare(min_count=5).fit(many).kept_ == {"x": ["0"]}
    for step in (sp.MergeRare(min_count=1), sp.FixSpelling()):
        with refused("'x'", "262,144"):
            step.fit(many)


@pytest.mark.parametrize(
    ("common", "variant", "count", "merges"),
    [
        *(("New York", v, 60, True) for v in ("new york", " New  York", "NewYork", "NEW YORK ")),
        *(("London", v, 5, True) for v in ("Lodnon", "Londn", "Londonn", "Londin", "lodnon ")),
        ("London", "Londin", 6, False),
        ("London", "Lindin", 1, False),
        ("Male", "Mael", 1, True),
        ("M", "m", 2, True),
        ("M", "M ", 60, True),
        ("mW", "MW", 60, False),
        ("A12", "a 12", 1, True),
        ("A12", "A13", 1, False),
        ("ABCDE12", "ABCDF12", 1, False),
        ("Sector 12", "Sector 21", 1, False),
        ("12 3", "1 23", 1, False),
        ("Grade A", "Grade B", 1, False),
        ("Grade A", "Grade A+", 1, False),
        ("Henry VII", "Henry VIII", 1, False),
        ("Iran", "Iraq", 1, False),
        ("Zambia", "Gambia", 1, False),
    ],
)
def test_what_is_a_variant(common, variant, count, merges):
    step = sp.FixSpelling()
    result = as_dict(step.fit_transform({"x": [variant] * count + [common] * 100 + [None]}))
    assert step.merges_ == {"x": {variant: common} if merges else {}}
    assert set(result["x"]) == {common, None, common if merges else variant}
    assert (repr(variant) in str(step.summary())) == merges


def test_doubtful_and_protected_values_stay():
    cells = ["Ireland", "Austria", "Austrie"] * 40 + ["Iceland", "Austrix", "Irelnad", "IRELNAD"]
    step = sp.FixSpelling(protect=["Iceland"]).fit({"x": cells})
    assert step.merges_ == {"x": {"IRELNAD": "Ireland", "Irelnad": "Ireland"}}
