"""Verbs that describe a table."""

from scaleprep.explore.bins import histogram
from scaleprep.explore.numbers import quantiles, statistics

__all__ = ["histogram", "quantiles", "statistics"]
