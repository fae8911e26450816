import scaleprep as sp
from bench.jobs import CLUSTERS, COMPONENTS, FLOATS, RECIPE, SHARES


def moments(data, output):
    rows = sp.statistics(data, FLOATS).to_pylist()
    return {row["column"]: [row[k] for k in ("count", "mean", "std", "min", "max")] for row in rows}


describe = moments


def quantiles(data, output):
    return {name: values.tolist() for name, values in sp.quantiles(data, SHARES, FLOATS).items()}


def pipeline(data, output):
    recipe = sp.Recipe.load(RECIPE)
    recipe.pipeline.fit_transform(recipe.read(data), recipe.target).write(output)


def sample(data, output):
    sp.sample(data, fraction=0.01, stratify="label").write(output)


def pca(data, output):
    return sp.PCA(COMPONENTS, standardize=False).fit(data).explained_variance_.tolist()


def condense(data, output):
    return [list(row.values())[:-1] for row in sp.condense(data, CLUSTERS).to_pylist()]


def itemsets(data, output):
    counts = sp.frequent_itemsets(data, 0.001)["count"].to_pylist()
    return [len(counts), sum(counts)]


def forbidden(data, output):
    return len(sp.forbidden_itemsets(data, 0.1))


def repair(data, output):
    sp.repair(data, 0.01).data.write(output)


def classify(data, output):
    model = sp.PartitionedClassifier().fit(data, "label")
    return lambda test: sp.evaluate(model, test).accuracy


def bayes(data, output):
    sp.NaiveBayes().fit(data, "label")


def info_gain(data, output, method="info_gain"):
    return {row["column"]: row["score"] for row in sp.rank(data, "label", method).to_pylist()}


def relieff(data, output):
    return info_gain(data, output, "relieff")


def mdl(data, output):
    sp.Discretize("mdl").fit(data, "label")


def cfs(data, output):
    return sp.SelectAttributes("cfs").fit(data, "label").selected_
