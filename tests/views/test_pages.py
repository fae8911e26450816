"""What the pages hold, without a browser."""

import re
from html import unescape
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA

import scaleprep as sp
from scaleprep.cli import run
from scaleprep.steps.base import REGISTRY
from scaleprep.views import charts
from scaleprep.views.numerals import number, share
from tests.helpers import refused


def tips(page):
    return unescape(re.search(r'data-tips="([^"]*)"', page)[1]).split("\n")


def test_cuts_are_drawn_where_they_fall_on_the_histogram(tmp_path):
    values = np.random.default_rng(0).integers(10, 30, 500)
    sp.Discretize(bins=4).fit({"x": values}).save(tmp_path / "bins.scaleprep")
    bins = sp.load(tmp_path / "bins.scaleprep")
    page = bins._page()
    assert [tip.split(" (")[0] for tip in tips(page)] == [
        f"{value}: {np.sum(values == value)}" for value in range(10, 30)
    ]
    lines = re.findall(r"M([\d.]+) 0V", re.search(r'class="cut" d="([^"]*)"', page)[1])
    assert [float(x) / 10 + 9 for x in lines] == bins.cuts_["x"].tolist()
    assert bins.passes_ == 1 and "drawn" not in str(bins.summary())


def test_the_scree_plot_has_scikit_learns_shares():
    matrix = np.random.default_rng(0).normal(size=(200, 3)) * [5, 2, 1]
    pca = sp.PCA(standardize=False).fit(dict(zip("abc", matrix.T, strict=True)))
    drawn = [float(re.search(r": ([\d.]+)%", tip)[1]) for tip in tips(pca._page())]
    assert drawn == pytest.approx(100 * PCA().fit(matrix).explained_variance_ratio_, abs=0.05)


@pytest.mark.parametrize(
    "path",
    sorted(Path(__file__).parents[1].glob("saved/**/*.scaleprep")),
    ids=lambda path: path.stem,
)
def test_files_of_earlier_releases_show_themselves(path):
    fitted = sp.load(path)
    page = unescape(fitted._repr_html_())
    assert all(REGISTRY[row["step"]].__name__ in page for row in fitted.summary().data["steps"])


def test_before_a_fit_there_is_no_page(tmp_path):
    assert sp.Scale()._repr_html_() is None
    with refused("not fitted"):
        sp.Scale().write_report(tmp_path / "x.html")


def test_commands_write_pages(file, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    file("sky,day,go\nsun,a,1\nsun,b,1\nrain,a,0\nrain,b,0\n")
    assert run(["rank", "table.csv", "--target", "go", "-o", "rank.html"]) == 0
    assert re.search(r'sky.*width="100.0%"', Path("rank.html").read_text(encoding="utf-8"))
    sp.Impute("mode").fit("table.csv").save("prep.scaleprep")
    assert [run(["show", "prep.scaleprep", "-o", "fit.html"]) for _ in range(2)] == [0, 1]
    assert "rain" in Path("fit.html").read_text(encoding="utf-8")
    assert run(["show", "prep.scaleprep"]) == 0 and "fill rain" in capsys.readouterr().out


def test_the_demo_ends_with_a_report_to_open(tmp_path, capsys):
    assert run(["demo", "--rows", "2000", "-o", str(tmp_path)]) == 0
    assert capsys.readouterr().out.endswith(f"{(tmp_path / 'report.html').resolve().as_uri()}\n")
    assert "code for missing" in (tmp_path / "report.html").read_text(encoding="utf-8")


ODD_TABLES = {
    "no rows": pa.table({"x": [1.0], "c": ["a"], "y": [True]})[:0],
    "one row": {"x": [1.5], "c": ["a"], "y": [True]},
    "all missing": {"x": [None, None], "c": pa.nulls(2, pa.string()), "y": [True, False]},
    "tiny spread": {"x": 1e15 + np.arange(40) / 8, "y": [True, False] * 20},
    "whole range": {"x": [-1e300, 0, 1e300, np.inf], "y": [True, False] * 2},
}


@pytest.mark.parametrize("name", ODD_TABLES)
def test_odd_tables_give_sensible_pages(name):
    table = ODD_TABLES[name]
    for shown in (sp.profile(table), sp.compare(table, table), sp.Discretize().fit(table)):
        body = shown._page().split("<main>")[1].split("</main>")[0]
        assert ">x<" in body and not re.search(r"\bnan\b|\bNone\b", body)


@given(st.floats(-1e300, 1e300), st.floats(1e-9, 1e9))
def test_the_ends_of_a_range_are_told_apart(low, spread):
    high = low + spread
    assert number(low, high - low) != number(high, high - low) or low == high
    ticks = charts.histogram([low, low / 2 + high / 2, high], [[1, 2]]).ticks
    assert all(-0.1 <= at <= 100.1 for at, _ in ticks)


def test_a_little_is_never_shown_as_none():
    assert [share(one) for one in (0, 1e-9, 0.5, 1 - 1e-9, 1)] == [
        "0%",
        "<0.1%",
        "50%",
        ">99.9%",
        "100%",
    ]
