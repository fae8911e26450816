import pytest

import scaleprep as sp
from tests.helpers import as_dict, refused

RECIPE = """\
target = "y"  # Größe
keep = ["id"]

[read]
missing = { x = [-1] }

[[step]]
use = "impute"
method = "median"

[[step]]
use = "one_hot"
columns = { kind = "nominal", except = ["note"] }
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_recipe_runs_however_it_was_saved(file, encoding):
    recipe = sp.Recipe.load(file(RECIPE.replace("\n", "\r\n").encode(encoding), "recipe.toml"))
    data = recipe.read(file("id,x,c,note,y\n,-1,a,n,\n2,5,a,m,1\n"))
    assert as_dict(recipe.pipeline.fit_transform(data, recipe.target)) == {
        "id": [None, 2],
        "x": [5, 5],
        "c=a": [True, True],
        "note": ["n", "m"],
        "y": [None, 1],
    }


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        ('"impute"', '"imptue"', "Did you mean 'impute'"),
        ('"one_hot"', '"OneHot"', "Did you mean 'one_hot'"),
        ("method", "metod", "Did you mean 'method'"),
        ('"median"', '"meadian"', "Did you mean 'median'"),
        ("target", "traget", "Did you mean 'target'"),
        ("missing", "mising", "Did you mean 'missing'"),
        ('"nominal"', '"nominl"', "Did you mean 'nominal'"),
        ('method = "median"', 'indicator = "yes"', "indicator cannot be 'yes'"),
        ('method = "median"', 'target = "x"', "Move target to the top"),
        ('use = "impute"', "", "needs its name"),
        ('"median"', "median", "line 9"),
    ],
)
def test_mistakes_are_named(file, old, new, advice):
    with refused("recipe.toml", advice):
        sp.Recipe.load(file(RECIPE.replace(old, new), "recipe.toml"))
