"""Verbs that describe a table."""

from scaleprep.explore.numbers import quantiles, statistics

__all__ = ["quantiles", "statistics"]
