from bench.jobs import FLOATS, RECIPE, SHARES
from scaleprep import Recipe, statistics
from scaleprep import quantiles as find_quantiles


def moments(data, output):
    rows = statistics(data, FLOATS).to_pylist()
    return {row["column"]: [row[k] for k in ("count", "mean", "std", "min", "max")] for row in rows}


describe = moments


def quantiles(data, output):
    return {name: values.tolist() for name, values in find_quantiles(data, SHARES, FLOATS).items()}


def pipeline(data, output):
    recipe = Recipe.load(RECIPE)
    recipe.pipeline.fit_transform(recipe.read(data), recipe.target).write(output)
