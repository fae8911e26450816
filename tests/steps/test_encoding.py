import json
import zipfile
from collections import Counter
from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import rankdata
from sklearn.preprocessing import OrdinalEncoder, QuantileTransformer, TargetEncoder

import scaleprep as sp
from scaleprep import hashing
from scaleprep.summaries import values as by_value
from tests.helpers import as_dict, assert_same, refused

RNG = np.random.default_rng(0)
ROWS = 3000
SHOPS = np.sort(RNG.zipf(1.5, ROWS) % 200).astype(str)
TARGETS = {
    "continuous": RNG.normal(size=ROWS) + SHOPS.astype(int) % 5,
    "binary": RNG.choice(["no", "yes"], ROWS),
    "multiclass": RNG.choice(["a", "b", "c"], ROWS),
}


def matrix(data, *without):
    return data.to_pandas().drop(columns=list(without)).to_numpy(float)


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from([None, "", "a", "B", "é", "a long value"]), min_size=1), st.booleans()
)
def test_codes_and_counts_are_those_of_plain_python(cells, coded):
    column = pa.array(cells, pa.string())
    data = sp.read({"x": column.dictionary_encode() if coded else column}, block_rows=3)
    counts = Counter(cell for cell in cells if cell is not None)
    codes = {value: code for code, value in enumerate(sorted(counts))}
    assert as_dict(sp.Encode("count").fit_transform(data))["x"] == [counts.get(c) for c in cells]
    assert as_dict(sp.Encode().fit_transform(data))["x"] == [codes.get(c) for c in cells]


def test_codes_are_scikit_learns(tiny_tasks):
    peer = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1).fit(SHOPS[:, None])
    new = np.append(SHOPS[::-1], "new")
    ours = sp.Encode().fit({"x": SHOPS}).transform({"x": new})
    np.testing.assert_array_equal(matrix(ours), peer.transform(new[:, None]))


@pytest.mark.parametrize("levels", [["S", "M", "L", "XL"], [3, 1, 2, 9]])
def test_declared_order_holds_even_for_values_that_training_lacks(levels):
    data = sp.read({"x": [levels[2], None, levels[0]]}, types={"x": levels})
    assert as_dict(sp.Encode().fit_transform(data)) == {"x": [2, None, 0]}
    assert as_dict(sp.Thermometer().fit_transform(data)) == {
        f"x>={levels[1]}": [True, None, False],
        f"x>={levels[2]}": [True, None, False],
        f"x>={levels[3]}": [False, None, False],
    }


def test_a_value_that_an_earlier_step_adds_gets_a_code_too(file):
    path = file("@relation r\n@attribute x {S,M}\n@data\nM\n?\nS\n", "sizes.arff")
    prep = sp.Pipeline([sp.Impute("constant", value="none"), sp.Encode()])
    assert as_dict(prep.fit_transform(path)) == {"x": [1, 2, 0]}


def test_bins_keep_their_order_in_a_pipeline():
    table = {"x": [20, 1, 100, 3, 9, 200]}
    bins = sp.Discretize(bins=3, output="labels")
    assert as_dict(sp.Pipeline([bins, sp.Encode()]).fit_transform(table))["x"] == [1, 0, 2, 0, 1, 2]
    result = sp.Pipeline([sp.Discretize(bins=3), sp.Thermometer()]).fit_transform(table)
    assert matrix(result).sum(axis=1).tolist() == [1, 0, 2, 0, 1, 2]


def test_a_thermometer_places_unseen_numbers_and_has_a_limit():
    step = sp.Thermometer(columns=["x"]).fit({"x": [1.0, 2.0, 4.0]})
    assert as_dict(step.transform({"x": [0, 3, 9, np.nan]})) == {
        "x>=2.0": [False, True, True, None],
        "x>=4.0": [False, False, True, None],
    }
    with refused("'x'", "1,000", "Discretize"):
        step.fit({"x": np.arange(1001)})
    with refused("ordinal", "types="):
        step.fit({"x": ["a"]})


@pytest.mark.parametrize("kind", TARGETS)
def test_target_means_are_scikit_learns_both_in_and_out_of_fold(kind, tiny_tasks):
    y, X = TARGETS[kind], SHOPS[:, None].astype(object)
    X[::17] = None
    step = sp.TargetEncode(smoothing=3, folds=4)
    training = matrix(step.fit_transform(sp.read({"x": X[:, 0], "y": y}, block_rows=500), "y"), "y")
    peer, new = TargetEncoder(smooth=3, target_type=kind).fit(X, y), np.vstack([X, [["new"]]])
    np.testing.assert_allclose(matrix(step.transform({"x": new[:, 0]})), peer.transform(new))

    folds = by_value.folds_of(np.arange(ROWS), hashing.salt(0, "target_encode", 0), 4)
    wanted = pd.get_dummies(y, drop_first=kind == "binary") if kind != "continuous" else y[:, None]
    wanted, keys = np.asarray(wanted, float), X[:, 0].astype(str)
    for row in range(0, ROWS, 13):
        others = wanted[(keys == keys[row]) & (folds != folds[row])]
        expected = (others.sum(axis=0) + 3 * wanted.mean(axis=0)) / (len(others) + 3)
        np.testing.assert_allclose(training[row], expected)


@pytest.mark.parametrize("smoothing", [0, 10])
@pytest.mark.parametrize("kind", TARGETS)
def test_a_unique_id_learns_nothing(kind, smoothing):
    table = {"id": np.arange(ROWS).astype(str), "y": TARGETS[kind]}
    encoded = matrix(sp.TargetEncode(smoothing=smoothing).fit_transform(table, "y"), "y")
    assert not np.ptp(encoded, axis=0).any()


def test_later_steps_learn_from_the_out_of_fold_columns():
    table = {"x": SHOPS, "y": TARGETS["multiclass"]}
    prep = sp.Pipeline([sp.TargetEncode(), sp.Scale(columns=["x_b"])])
    result = prep.fit_transform(table, "y").to_pandas()
    assert list(result) == ["x_a", "x_b", "x_c", "y"]
    np.testing.assert_allclose([result.x_b.mean(), result.x_b.std(ddof=0)], [0, 1], atol=1e-9)


def test_rows_with_no_target_are_encoded_but_teach_nothing():
    table = {"x": ["a", "a", "a", "b", None], "y": [1.0, None, np.inf, 3.0, 8.0]}
    step = sp.TargetEncode(smoothing=0)
    assert step.fit_transform(table, "y").to_arrow()["x"].null_count == 0
    assert step.encodings_ == {"x": {None: 8.0, "a": 1.0, "b": 3.0}}


def test_what_target_encoding_refuses():
    with refused("needs a target"):
        sp.TargetEncode().fit({"x": ["a"]})
    with refused("'y'", "no values"):
        sp.TargetEncode().fit({"x": ["a"], "y": [np.nan]}, "y")
    with refused("'y'", "no mean"):
        sp.TargetEncode(target_kind="numeric").fit({"x": ["a"], "y": ["b"]}, "y")
    with refused("'y'", "101 classes"):
        sp.TargetEncode().fit({"x": SHOPS, "y": (np.arange(ROWS) % 101).astype(str)}, "y")
    with refused("smoothing"):
        sp.TargetEncode(smoothing=-1)


def test_a_saved_table_of_the_wrong_size_is_refused(tmp_path):
    sp.TargetEncode().fit({"x": ["a", "b"], "y": [1, 2]}, "y").save(tmp_path / "good")
    with zipfile.ZipFile(tmp_path / "good") as good, zipfile.ZipFile(tmp_path / "bad", "w") as bad:
        manifest = json.loads(good.read("manifest.json"))
        manifest["content"]["steps"][0]["learned"]["x"]["means"]["shape"] = [2, 2, 1]
        for name in good.namelist():
            bad.writestr(name, json.dumps(manifest) if name == "manifest.json" else good.read(name))
    with refused("damaged"):
        sp.load(tmp_path / "bad")


@pytest.mark.parametrize("step", [sp.Encode, sp.TargetEncode])
def test_too_many_values_are_refused_and_the_advice_works(step, monkeypatch, tiny_tasks):
    monkeypatch.setattr(by_value, "MOST_VALUES", 100)
    table = pa.table({"x": np.arange(101).astype(str), "y": np.arange(101.0)})
    step().fit(table[:100], "y")
    with refused("'x'", "more than 100 distinct", "Hash"):
        step().fit(table, "y")
    assert (
        sp.Pipeline([sp.Hash(50), step()]).fit_transform(table, "y").schema["x"].kind == "numeric"
    )


def test_hashes_never_change():
    """Models that users have trained depend on these very numbers."""
    table = {
        "text": ["", "Oslo", "Zürich", "more than eight bytes", None],
        "whole": [0, 7, -1, 2**62, None],
        "float": [-0.0, 7.0, -1.0, 0.5, np.nan],
        "flag": [False, True, True, True, None],
    }
    assert as_dict(sp.Hash(1_000_000, columns=list(table)).fit_transform(table)) == {
        "text": [926026, 833457, 186178, 84362, None],
        "whole": [926026, 187107, 907724, 156702, None],
        "float": [926026, 187107, 907724, 631043, None],
        "flag": [926026, 790842, 790842, 790842, None],
    }
    assert as_dict(sp.Hash(seed=1).fit_transform(table))["text"] == [94, 15, 466, 930, None]


def test_hashes_are_even_and_ignore_how_text_is_stored():
    words = pa.array(np.char.add("user", (np.arange(40_000) % 20_000).astype(str)))
    codes = sp.Hash(100).fit_transform({"x": words}).to_arrow()
    counts = np.bincount(codes["x"].to_numpy()[:20_000], minlength=100)
    assert len(counts) == 100 and ((counts - 200) ** 2 / 200).sum() < 150
    for stored in (words.dictionary_encode(), words.cast(pa.large_string())):
        assert_same(sp.Hash(100).fit_transform({"x": stored}), codes)


@pytest.mark.parametrize("zone", [None, "America/New_York"])
@pytest.mark.parametrize(("unit", "span"), [("ns", 10**7), ("s", 4 * 10**9)])
def test_date_parts_are_pandas(zone, unit, span):
    seconds = np.random.default_rng(1).integers(-span, span, 2000)
    times = pd.Series(pd.to_datetime(seconds, unit="s", utc=True)).dt.as_unit(unit)
    times = times.dt.tz_convert(zone).mask(seconds % 9 == 0)
    parts = ["year", "quarter", "month", "day", "day_of_year", "hour", "minute", "second"]
    ours = (
        sp.DateParts([*parts, "week", "weekday", "weekend"]).fit_transform({"t": times}).to_arrow()
    )
    expected = {part: getattr(times.dt, part) for part in parts}
    expected |= {"week": times.dt.isocalendar().week, "weekday": times.dt.day_of_week}
    expected["weekend"] = expected["weekday"] // 5
    for part, numbers in expected.items():
        found = ours[f"t_{part}"].cast(pa.float64()).to_numpy()
        np.testing.assert_array_equal(found, numbers.astype(float), part)


@pytest.mark.parametrize(("zone", "hours"), [("Europe/Oslo", [14, 0]), ("+05:30", [17, 5])])
def test_summer_time_goes_on_after_2037(zone, hours):
    times = [datetime(2040, 7, 1, 12), datetime(9999, 12, 31, 23, 59), None]
    table = {"t": pa.array(times, pa.timestamp("us", zone))}
    assert as_dict(sp.DateParts("hour").fit_transform(table))["t_hour"] == [*hours, None]


def test_dates_and_times_of_day_get_the_parts_that_they_have():
    table = {"d": [date(2024, 2, 29)], "t": [time(23, 59)], "lasts": [timedelta(1)]}
    assert as_dict(sp.DateParts().fit_transform(table)) == {
        "d_year": [2024],
        "d_month": [2],
        "d_day": [29],
        "d_weekday": [3],
        "t_hour": [23],
        "lasts": [timedelta(1)],
    }
    with refused("'d'", "none of the parts"):
        sp.DateParts("hour").fit(table)


def test_holidays_go_by_place_and_local_day_in_any_year():
    step = sp.DateParts([], holidays="DE-BY").fit({"d": [date(2020, 1, 1)]})
    days = [date(2031, 1, 6), date(2031, 1, 7), None, date(1500, 12, 25)]
    assert as_dict(step.transform({"d": days})) == {"d_holiday": [True, False, None, None]}
    assert (
        as_dict(sp.DateParts([], holidays="DE").fit_transform({"d": days}))["d_holiday"][0] is False
    )
    evening = pa.array([datetime(2024, 7, 5, 1)], pa.timestamp("s", "America/New_York"))
    assert as_dict(sp.DateParts([], holidays="US").fit_transform({"d": evening}))["d_holiday"][0]


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        ({"parts": ["mnth"]}, "'month'"),
        ({"parts": []}, "no parts"),
        ({"holidays": "utils"}, "country code"),
        ({"holidays": "US-XX"}, "US subdivision"),
    ],
)
def test_bad_parts_and_places_are_refused(arguments, word):
    with refused(word):
        sp.DateParts(**arguments)


@settings(max_examples=25)
@given(st.lists(st.integers(-9, 9), min_size=2, max_size=40, unique=True))
def test_quantile_scaling_of_few_rows_is_scikit_learns(cells):
    new = np.arange(-10, 10.5, 0.5)
    peer = QuantileTransformer(n_quantiles=len(cells)).fit(np.array(cells, float)[:, None])
    ours = matrix(sp.Scale("quantile").fit({"x": cells}).transform({"x": new}))
    np.testing.assert_allclose(ours, peer.transform(new[:, None]), atol=1e-9)


def test_quantile_scaling_with_ties_gaps_and_no_spread():
    step = sp.Scale("quantile").fit({"x": [0, 0, 1, 1, 1, 2, np.inf], "same": [5] * 7})
    scaled = step.transform({"x": [0, 0.5, 1, 2, -np.inf, np.inf, None], "same": [5] * 7})
    assert as_dict(scaled)["x"] == pytest.approx([0, 0.3, 0.6, 1, 0, 1, None])
    assert as_dict(scaled)["same"] == [0] * 7
    assert as_dict(step.inverse_transform(scaled))["x"] == pytest.approx([0, 0.5, 1, 2, 0, 2, None])


def test_quantile_scaling_keeps_its_bound_and_comes_back(tiny_tasks):
    x = np.sort(np.random.default_rng(2).lognormal(0, 3, 60_000))
    step = sp.Scale("quantile")
    scaled = step.fit_transform({"x": x})
    shares = matrix(scaled)[:, 0]
    assert np.abs(shares - (rankdata(x) - 1) / (len(x) - 1)).max() <= 0.002
    assert (np.diff(shares) >= 0).all()
    np.testing.assert_allclose(matrix(step.inverse_transform(scaled))[:, 0], x, 1e-9)
