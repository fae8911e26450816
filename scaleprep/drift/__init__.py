"""How one table differs from another."""

from scaleprep.drift.report import Comparison, compare

__all__ = ["Comparison", "compare"]
