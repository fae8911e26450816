import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import scaleprep as sp
from tests.helpers import as_dict, assert_same, mixed, refused

SAVED = Path(__file__).with_name("saved")
STEP_RESULTS = json.loads((SAVED / "steps-1/results.json").read_text())


def test_flights_agree_with_pandas(shared):
    path, numbers = shared / "tables/flights.csv.gz", ["dep_delay", "air_time"]
    steps = [sp.Impute("median"), sp.Outliers(action="clip", columns=numbers)]
    steps += [sp.Discretize(bins=4, columns="hour"), sp.Scale(columns=numbers), sp.OneHot()]
    prep = sp.Pipeline(steps, keep=["flight", "tailnum"])
    found = prep.fit_transform(path, "arr_delay").to_pandas()
    frame = pd.read_csv(path)
    for name in numbers:
        values = frame[name].fillna(frame[name].quantile(0.5, "lower"))
        low, high = np.quantile(values, [0.25, 0.75], method="inverted_cdf")
        values = values.clip(low - 3 * (high - low), high + 3 * (high - low))
        np.testing.assert_allclose(found[name], (values - values.mean()) / values.std(ddof=0))
    assert found["hour"].equals(pd.qcut(frame["hour"], 4, labels=False).astype("int8"))
    assert found["origin=JFK"].equals(frame["origin"] == "JFK")
    assert found["tailnum"].isna().equals(frame["tailnum"].isna())
    assert found["arr_delay"].equals(frame["arr_delay"])


class TestNewFiles:
    @pytest.fixture
    def prep(self, file, tmp_path):
        text = "zip;price;day;n;y\n02134;1,5;25/01/2024;-1;0\n10027;2,5;02/01/2024;4;1\n"
        steps = [sp.Impute("median"), sp.OneHot()]
        sp.Pipeline(steps).fit(sp.read(file(text), missing=[-1]), "y").save(tmp_path / "prep")
        return sp.load(tmp_path / "prep")

    def test_are_read_with_the_kinds_and_options_of_training(self, prep, file):
        new = file("n;zip;price;day\n-1;10027;1,250;01/02/2024\n", "new.csv")
        (row,) = prep.transform(new).to_arrow().to_pylist()
        assert row.pop("day").isoformat() == "2024-02-01"
        assert row == {"zip=02134": False, "zip=10027": True, "price": 1.25, "n": 4}

    @pytest.mark.parametrize("price", ["", "NA", "3"])
    def test_keep_their_types_on_an_empty_or_whole_day(self, prep, file, price):
        result = prep.transform(file(f"zip;price;day;n\n;{price};;1\n", "new.csv")).to_arrow()
        assert result.schema.types[2:] == [pa.float64(), pa.date32(), pa.int64()]
        assert result["price"].to_pylist() == [3 if price == "3" else 1.5]

    def test_may_bring_fractions_to_a_whole_column(self, prep, file):
        assert as_dict(prep.transform(file("zip;price;n\n1;1;2,5\n", "new.csv")))["n"] == [2.5]

    def test_may_be_in_another_format(self, prep):
        result = as_dict(prep.transform({"zip": [10027], "price": [2], "n": [-1.0]}))
        assert result == {"zip=02134": [False], "zip=10027": [True], "price": [2], "n": [4]}

    def test_must_have_the_columns(self, prep, file):
        with refused("new.csv", "lacks 'price'"):
            prep.transform(file("zip;n\n1;1\n", "new.csv"))

    def test_must_have_readable_values(self, prep, file):
        with refused("row 2", "new.csv", "'price'", "'free'", "missing="):
            prep.transform(file("zip;price;n\n1;1;1\n1;free;1\n", "new.csv")).to_arrow()


def test_carried_columns_are_never_changed_to_fit_training(file):
    trained = {"x": pa.array([1, 2], pa.int8()), "id": [1, 2], "f": pa.array([1, 2], pa.float32())}
    prep = sp.Pipeline([sp.Scale("minmax")], keep=["id", "f"]).fit(trained)
    expected = {"x": [999], "id": ["02134"], "f": [16777217]}
    assert as_dict(prep.transform(file("x,id,f\n1000,02134,16777217\n"))) == expected
    assert as_dict(prep.transform(expected | {"x": [1000]})) == expected


def test_what_was_learned_in_32_bits_holds_in_64():
    values = [0.7, 0.9, 1.3, 1.4]
    fitted = sp.Discretize(bins=4).fit({"x": pa.array(values, pa.float32())})
    assert as_dict(fitted.transform({"x": values}))["x"] == [0, 1, 2, 3]


def test_a_headerless_file_may_lack_the_target(file):
    data = sp.read(file("0,yes\n4,no\n"), names=["x", "y"])
    fitted = sp.Scale("minmax").fit(data, "y")
    assert as_dict(fitted.transform(file("1\n2\n", "new.csv"))) == {"x": [0.25, 0.5]}


def test_names_are_checked_before_any_row_is_read(file):
    ragged = file("age,y\n1,2\n" + "3,4\n" * 200 + "1,2,3\n")
    with refused("Step 2 (scale)", "Did you mean 'age'"):
        sp.Pipeline([sp.Impute(), sp.Scale(columns=["agee"])]).fit(ragged)
    with refused("No column matches 'z*'"):
        sp.Scale(columns=sp.matching("z*")).fit(ragged)
    with refused("'y'", "is the target"):
        sp.Scale(columns=["y"]).fit(ragged, "y")
    with refused("no column 'id'"):
        sp.Pipeline([sp.Scale()], keep=["id"]).fit(ragged)


@pytest.mark.parametrize(
    ("selector", "names"),
    [
        (sp.numeric() - ["id", "count"], ["normal", "skewed", "single", "rank"]),
        (sp.numeric() & sp.matching("s*"), ["skewed", "single"]),
        (sp.nominal() | sp.boolean() | "id", ["id", "color", "flag", "label"]),
        (sp.named("id", "flag") - sp.boolean(), ["id"]),
    ],
)
def test_selectors_combine_and_are_saved(selector, names, tmp_path):
    sp.Impute(columns=selector).fit(mixed(9)).save(tmp_path / "step")
    assert list(sp.load(tmp_path / "step").fit(mixed(9)).fills_) == names


class TestSavedFiles:
    @pytest.mark.parametrize("path", sorted(SAVED.glob("*.scaleprep")), ids=lambda path: path.name)
    def test_of_every_released_format_still_open(self, path):
        expected = json.loads(path.with_suffix(".json").read_text())
        result = sp.load(path).transform(path.with_suffix(".csv")).to_arrow().to_pydict()
        result = json.loads(json.dumps(result, default=str))
        assert list(result) == list(expected)
        assert all(result[name] == pytest.approx(expected[name]) for name in expected)

    @pytest.mark.parametrize("name", STEP_RESULTS)
    def test_of_every_released_step_still_open(self, name):
        step = sp.load(SAVED / f"steps-1/{name}.scaleprep")
        new = SAVED / "steps-1/new.csv"
        found = step.predict(new, True) if hasattr(step, "predict") else step.transform(new)
        assert found.to_arrow().to_pydict() == {
            column: pytest.approx(values, nan_ok=True) if float in map(type, values) else values
            for column, values in STEP_RESULTS[name].items()
        }

    @pytest.fixture
    def saved(self, tmp_path):
        sp.Pipeline([sp.Impute(), sp.OneHot()]).fit(mixed(9)).save(tmp_path / "prep")
        return tmp_path / "prep"

    def edited(self, saved, old, new):
        with zipfile.ZipFile(saved) as source, zipfile.ZipFile(f"{saved}2", "w") as target:
            for name in source.namelist():
                target.writestr(name, source.read(name).replace(old.encode(), new.encode()))
        return f"{saved}2"

    def test_replace_nothing_unasked(self, saved):
        with refused("already exists"):
            sp.load(saved).save(saved)
        before = sp.load(saved).transform(mixed(9))
        sp.load(saved).save(saved, overwrite=True)
        assert_same(sp.load(saved).transform(mixed(9)), before)

    def test_from_a_later_release_say_so(self, saved):
        with refused("format version 99", "Upgrade"):
            sp.load(self.edited(saved, '"format_version": 1', '"format_version": 99'))

    def test_can_name_only_steps(self, saved):
        with refused("no step 'os.system'"):
            sp.load(self.edited(saved, '"impute"', '"os.system"'))

    def test_that_are_damaged_are_named(self, saved, file):
        for content in (saved.read_bytes()[:-40], b"\x80\x04N.", b""):
            with refused("broken", "saved pipeline"):
                sp.load(file(content, "broken"))
