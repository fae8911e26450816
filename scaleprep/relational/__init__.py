"""Verbs that put tables together, and take them apart."""

from scaleprep.relational.determinants import dependencies
from scaleprep.relational.distinct import deduplicate
from scaleprep.relational.groups import aggregate
from scaleprep.relational.joins import join
from scaleprep.relational.normal_form import decompose
from scaleprep.relational.stacking import concat

__all__ = ["aggregate", "concat", "decompose", "deduplicate", "dependencies", "join"]
