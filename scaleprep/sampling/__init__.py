"""Verbs that choose or reorder rows."""

from scaleprep.sampling.samples import sample, shuffle
from scaleprep.sampling.splits import folds, split

__all__ = ["folds", "sample", "shuffle", "split"]
