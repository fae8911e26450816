"""Itemsets: the frequent, the forbidden, and repairing the rows that hold those."""

from scaleprep.mining.forbidden import forbidden_itemsets, forbidden_rows
from scaleprep.mining.frequent import association_rules, frequent_itemsets
from scaleprep.mining.repairs import repair

__all__ = [
    "association_rules",
    "forbidden_itemsets",
    "forbidden_rows",
    "frequent_itemsets",
    "repair",
]
