"""Which columns tell most about a target: one by one, and in subsets."""

from scaleprep.selection.ranking import rank

__all__ = ["rank"]
