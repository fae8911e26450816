"""What a table holds, what is wrong with it, and a recipe that answers that."""

from scaleprep.profiling.report import Profile, profile

__all__ = ["Profile", "profile"]
