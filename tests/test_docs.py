"""The manual's examples run, its links lead somewhere, and its reference is complete and true.

A page's blocks run in order, among the tables of `doc_tables`. Its Python and its commands are two
ways to do one job, so each has a folder of its own. A `toml` block is loaded as a recipe, from
`recipe.toml` unless its first line is `# NAME.toml`. In a tutorial, a `text` block quotes what the
block before it prints. A block is left out only by `NOT_RUN`, or by `<!-- not run: REASON -->`
above it.
"""

import re
import shlex
import shutil
import sys
from pathlib import Path
from textwrap import dedent
from types import ModuleType
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import scaleprep as sp
from scaleprep import cli
from tests import doc_tables

ROOT = Path(__file__).parents[1]
PAGES = [
    "README.md",
    *sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/**/*.md")),
]
TUTORIALS = {
    "docs/tutorials/adult.md": ["tables/adult.data", "tables/adult.test"],
    "docs/tutorials/flights.md": [
        f"tables/{name}.csv.gz" for name in ["flights", "planes", "airlines", "weather"]
    ],
    "docs/tutorials/groceries.md": ["baskets/groceries.csv"],
}
NOT_RUN = {
    "installs": r"\bpip install\b",
    "is a benchmark": r"python -m bench\b",
    "names another machine": r"://|--scheduler\b|\bconnect\(",
    "starts a cluster": r"\bdeploy/|^sbatch\b",
    "only lists options": r"\A--",
}
FENCE = re.compile(
    r"^(?P<mark> *<!-- not run: \S[^\n]*-->\n+)?"
    r" *```(?P<language>[^\n]*)\n(?P<code>.*?)^ *```$",
    re.M | re.S,
)
DRIFT = 3


class Block(NamedTuple):
    language: str
    code: str
    line: int


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def examples(text):
    """The blocks that no rule or comment excuses."""
    return [
        Block(found["language"], dedent(found["code"]), text.count("\n", 0, found.start("code")))
        for found in FENCE.finditer(text)
        if not found["mark"]
        and not any(re.search(rule, found["code"], re.M) for rule in NOT_RUN.values())
    ]


def commands(code):
    lines = [shlex.split(line, comments=True) for line in code.replace("\\\n", " ").splitlines()]
    return [words for words in lines if words]


def can_run(block):
    if block.language == "sh":
        return all(words[0] == "scaleprep" for words in commands(block.code))
    if block.language in ("", "text"):  # Output or a diagram, unless it is code without its label.
        return not re.search(r"^scaleprep |\bsp\.\w+\(", block.code, re.M)
    return block.language in ("python", "toml")


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    doc_tables.write_all(folder)
    return folder


@pytest.fixture
def follow(tmp_path, monkeypatch, capsys):
    """Run a page's examples in one language among these files, and give the names they define."""

    def run(page, language, files):
        folder = shutil.copytree(files, tmp_path / language)
        monkeypatch.chdir(folder)
        monkeypatch.setitem(sys.modules, "manual", module := ModuleType("manual"))
        names = vars(module)
        if page not in TUTORIALS and page != "README.md":  # Those show their imports.
            names["sp"] = sp
        exec(doc_tables.GIVEN.get(page, ""), names)
        printed = None
        for block in examples(text_of(page)):
            if block.language == "toml":
                named = re.match(r"# (\S+\.toml)\b", block.code)
                path = folder / (named[1] if named else "recipe.toml")
                path.write_text(block.code, encoding="utf-8")
                sp.Recipe.load(path)
            elif block.language == language == "python":
                exec(compile("\n" * block.line + block.code, ROOT / page, "exec"), names)
            elif block.language == language == "sh":
                for _, *words in commands(block.code):
                    allowed = (0, DRIFT) if words[0] == "compare" else (0,)
                    assert cli.run(words) in allowed, f"{page}: scaleprep {shlex.join(words)}"
            elif block.language == "text" and page in TUTORIALS and printed is not None:
                for line in block.code.splitlines():
                    assert " ".join(line.strip("…").split()) in " ".join(printed.split())
            in_tutorial = block.language == language and page in TUTORIALS
            printed = capsys.readouterr().out if in_tutorial else None
        return names

    return run


def languages(page):
    used = {block.language for block in examples(text_of(page))}
    return sorted(used & {"python", "sh"} or used & {"toml"})


@pytest.mark.parametrize("page", PAGES)
def test_every_block_is_run_or_excused(page):
    text = text_of(page)
    assert len(re.findall(r"^[ >]*(?:```|~~~)", text, re.M)) == 2 * len(FENCE.findall(text))
    assert [block for block in examples(text) if not can_run(block)] == []


def test_a_block_that_cannot_run_needs_a_reason():
    for block in ["```sh\nmake all\n```", "```bash\nscaleprep demo\n```", "```\nsp.read(x)\n```"]:
        assert not can_run(*examples(block))
        assert examples("<!-- not run: -->\n" + block)
        assert not examples("<!-- not run: it is slow -->\n" + block)


@pytest.mark.parametrize(
    ("page", "language"),
    [(page, language) for page in PAGES if page not in TUTORIALS for language in languages(page)],
)
def test_examples_run(page, language, follow, made_up):
    follow(page, language, made_up)


@pytest.fixture
def tutorial(follow, shared, tmp_path):
    def run(name):
        page, files = f"docs/tutorials/{name}.md", tmp_path / "downloads"
        files.mkdir()
        for path in TUTORIALS[page]:
            shutil.copy(shared / path, files)
        return {language: follow(page, language, files) for language in languages(page)}

    return run


def test_the_flights_tutorial(tutorial):
    tutorial("flights")
    scores = sp.evaluate(sp.load("delays.scaleprep"), "parts/test")
    assert scores.accuracy == pytest.approx(0.76, abs=0.01)
    assert scores.auc == pytest.approx(0.68, abs=0.015)
    # Predictions came from a schedule, which lacks all that is known only after departure.
    risks = pd.read_csv("risks.csv")
    assert len(risks) == 55_479
    assert not {"dep_time", "dep_delay", "arr_time", "arr_delay", "air_time"} & set(risks)


def test_the_adult_tutorial(tutorial):
    names = tutorial("adult")["python"]
    assert names["scores"].accuracy == pytest.approx(0.86, abs=0.01)
    table = pd.read_csv("adult.data", names=names["names"], skipinitialspace=True)
    assert set(table["income"][table["capital_gain"] == 99999]) == {">50K"}


def test_the_groceries_tutorial(tutorial, tmp_path):
    rules = tutorial("groceries")["python"]["rules"]
    assert len(pd.read_csv(tmp_path / "sh" / "rules.csv")) == len(rules)


def prose(page):
    return FENCE.sub("", text_of(page))


def anchors(page):
    """The names that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    slugs = [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return {*slugs, *(f"{slug}-{n}" for slug in slugs for n in range(1, slugs.count(slug)))}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        file, _, anchor = link.partition("#")
        target = (ROOT / page).parent / file if file else ROOT / page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_reference_names_everything():
    named = set(re.findall(r"`([\w-]+)", text_of("docs/reference.md")))
    assert set(sp.__all__) - named == set()
    spelt = {name.replace("_", "-") for name in named}
    assert {command for command in cli.app if not command.startswith("-")} - spelt == set()


# A step, the row of the reference that describes it, what that row says, and so its passes.
PASSES = [
    (sp.DropMissing(), "`DropMissing`", "0; for columns, 1", 0),
    (sp.DropMissing("columns"), "`DropMissing`", "0; for columns, 1", 1),
    (sp.Impute("median"), "`Impute`", "1", 1),
    (sp.Impute(by="city"), "`Impute(by=)`", "2; for medians, 3 or more", 2),
    (sp.Impute("median", by="city"), "`Impute(by=)`", "2; for medians, 3 or more", 3),
    (sp.Discretize("mdl"), "`Discretize`, supervised", "2 to 6", 2),
    (sp.Balance(), "`Balance`", "2, over the target", 2),
    (sp.RemoveMisclassified(), "`RemoveMisclassified`", "A few for each fold: 17 by default", 17),
    (sp.Smooth("means"), "`Smooth`", "2; for regression, 1", 2),
    (sp.Outliers(), "`Outliers`", "1", 1),
    (sp.MergeRare(), "`FixSpelling`", "1", 1),
    (sp.Derive(twice="2 * amount"), "`Derive`, `Filter`", "0", 0),
    (sp.Scale("robust"), "`Scale`", "1", 1),
    (sp.Discretize(), "`Discretize`", "1", 1),
    (sp.OneHot(), "`OneHot`", "1", 1),
    (sp.Encode(), "`Thermometer`", "1; 0 for declared values", 1),
    (sp.TargetEncode(), "`TargetEncode`", "1; for classes, 2", 2),
    (sp.Hash(), "`Hash`", "0", 0),
    (sp.PCA(), "`PCA`", "1; past 2,000 columns, 4 to 8", 1),
    (sp.NaiveBayes(), "`NaiveBayes`", "1", 1),
    (sp.NeighborsClassifier(), "`NeighborsClassifier`", "2", 2),
    (sp.PartitionedClassifier(), "`PartitionedClassifier`", "2", 2),
]


@pytest.mark.parametrize(("step", "row", "claim", "passes"), PASSES, ids=[p[1] for p in PASSES])
def test_steps_take_the_passes_that_the_reference_gives(step, row, claim, passes):
    rows = text_of("docs/reference.md").splitlines()
    assert next(line for line in rows if line.startswith(f"| [{row}]")).split(" | ")[1] == claim
    table = doc_tables.sales(np.random.default_rng(0))
    data = {name: table[name] for name in ["city", "amount", "returned"]}
    assert sp.Pipeline([step]).fit(data, "returned").passes_ == passes
