"""Verbs that describe a table."""

from scaleprep.explore.bins import histogram
from scaleprep.explore.numbers import quantiles, statistics
from scaleprep.explore.pairs import correlations

__all__ = ["correlations", "histogram", "quantiles", "statistics"]
