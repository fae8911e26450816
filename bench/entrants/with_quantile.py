import scaleprep as sp


def mdl(data, output):
    sp.Discretize("quantile", bins=32).fit(data, "label")
