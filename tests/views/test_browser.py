"""The pages in a real browser."""

import copy

import numpy as np
import pyarrow as pa
import pytest

import scaleprep as sp
from scaleprep.views import profile_page

pytest.importorskip("selenium")
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from tests.views import chromium

pytestmark = [
    pytest.mark.skipif(not (chromium.PROGRAM and chromium.DRIVER), reason="Chromium is absent"),
    pytest.mark.xdist_group("chromium"),
]
MARKUP = "\"'></title></svg><script>document.title='run'</script><img src=x>"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium.started(tmp_path_factory.mktemp("chromium")) as running:
        yield running


@pytest.fixture
def opened(browser, file):
    """Show a page. By the end, the browser must have had no complaint, as of a broken policy."""

    def show(page, **screen):
        chromium.show(browser, file(page, "page.html"), **screen)
        return browser

    yield show
    assert browser.get_log("browser") == []


def table(shift=0):
    rng = np.random.default_rng(0)
    size = rng.normal(shift, 1, 400)
    return {
        "size": size,
        MARKUP: rng.choice([MARKUP, "[red]", "long" * 90], 400).tolist(),
        "gaps": np.where(rng.random(400) < 0.6, np.nan, rng.integers(0, 5, 400)),
        "wide" * 40: 1e15 + size,
        "y": [MARKUP if one > 0 else "no" for one in size],
    }


@pytest.fixture(scope="module")
def profile():
    return sp.profile(table(), target="y")


def fitted():
    steps = [sp.Impute(), sp.Discretize("mdl", columns="size"), sp.Discretize(columns="gaps")]
    steps += [sp.OneHot(), sp.SelectAttributes(k=6), sp.PCA(columns=sp.boolean())]
    return sp.Pipeline(steps).fit(table(), "y")


def names(browser):
    cards = "[...document.querySelectorAll('#cards > :not([hidden])')]"
    return browser.execute_script(f"return {cards}.map(card => card.dataset.name)")


@pytest.mark.filterwarnings("ignore::scaleprep.LeakWarning")
@pytest.mark.parametrize("what", ["profile", "comparison", "pipeline"])
def test_text_stays_text_and_fits_a_phone(opened, profile, what):
    makers = {"comparison": lambda: sp.compare(table(), table(1)), "pipeline": fitted}
    browser = opened(makers.get(what, lambda: profile)()._page(), width=360, scheme="dark")
    browser.execute_script(
        "for (const one of document.querySelectorAll('details')) one.open = true"
    )
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
    assert len(browser.find_elements("css selector", "script, img")) == 1
    text = browser.find_element("tag name", "main").get_attribute("textContent")
    assert MARKUP in text and "[red]" in text
    ground = browser.find_element("tag name", "html").value_of_css_property("background-color")
    assert ground == "rgba(15, 18, 24, 1)"


def test_search_sort_and_tips_work_from_the_keyboard(opened, profile):
    browser = opened(profile._page())
    browser.find_element("tag name", "body").send_keys("/")
    browser.switch_to.active_element.send_keys("SIZ")
    assert names(browser) == ["size"]
    browser.find_element("css selector", ".links a[href='#column-2']").send_keys(Keys.ENTER)
    assert browser.switch_to.active_element.get_attribute("data-name") == "gaps"
    assert names(browser) == list(table())
    Select(browser.find_element("id", "order")).select_by_value("missing")
    assert names(browser)[0] == "gaps"
    chart = browser.find_element("css selector", "#column-2 [data-tips]")
    browser.execute_async_script(
        "arguments[0].focus(); requestAnimationFrame(() => setTimeout(arguments[1], 100))", chart
    )
    chart.send_keys(Keys.RIGHT, Keys.RIGHT)
    assert browser.find_element("id", "tip").text.startswith(f"1: {sum(table()['gaps'] == 1)} ")


def test_a_notebook_is_left_alone(opened, profile):
    browser = opened(f"<!doctype html><h1>Notes</h1>{profile._repr_html_() * 2}")
    assert not browser.find_elements("css selector", "[id], style, script")
    browser.switch_to.frame(1)
    browser.find_element("link text", "Columns").click()
    browser.find_element("id", "search").send_keys("gaps")
    assert names(browser) == ["gaps"]
    browser.switch_to.default_content()


def test_of_2000_columns_only_those_in_sight_are_laid_out(opened, profile):
    wide = copy.deepcopy(profile.to_dict())
    wide["columns"] = [wide["columns"][n % 3] | {"name": f"x{n}"} for n in range(2000)]
    browser = opened(profile_page.page(wide))
    laid_out = """return [...document.querySelectorAll('#cards h3')]
        .filter(one => one.checkVisibility({contentVisibilityAuto: true})).length"""
    assert browser.execute_script(laid_out) < 100
    browser.find_element("id", "search").send_keys("x1999")
    assert names(browser) == ["x1999"]


def test_the_review_of_repairs_shows_each_change_without_scrolling(opened, tmp_path):
    rows = [("wife", "f")] * 200 + [("husband", "m")] * 200 + [("wife", "m")]
    people = pa.table(dict(zip(["role", "sex"], zip(*rows, strict=True), strict=True)))
    sp.repair(people, 0.05).write_review(tmp_path / "review.html")
    browser = opened((tmp_path / "review.html").read_bytes(), width=360)
    new = browser.find_element("tag name", "ins")
    assert new.text in ("husband", "f") and new.rect["x"] + new.rect["width"] < 360
