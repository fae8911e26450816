"""Verbs that put tables together, and take them apart."""

from scaleprep.relational.distinct import deduplicate
from scaleprep.relational.groups import aggregate
from scaleprep.relational.joins import join
from scaleprep.relational.stacking import concat

__all__ = ["aggregate", "concat", "deduplicate", "join"]
