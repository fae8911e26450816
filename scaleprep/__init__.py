"""Preprocessing for tables too big for memory.

>>> import scaleprep as sp
>>> prep = sp.Pipeline([sp.Impute("median"), sp.Scale("minmax")])
>>> prep.fit_transform({"x": [0.0, None, 1.0, 4.0]}).to_arrow().to_pydict()
{'x': [0.0, 0.25, 0.25, 1.0]}
"""

import gc
from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# Names load on first use, so that `scaleprep --help` imports nothing heavy.
_HOMES = {
    "config": ["settings"],
    "dataset": ["Dataset", "read"],
    "drift": ["compare"],
    "engine.connection": ["connect"],
    "engine.keeping": ["cached", "resumable"],
    "engine.record": ["record"],
    "errors": ["ClusterError", "InputChanged", "LeakWarning", "NoSpace", "ScaleprepError"],
    "evaluation": ["cross_validate", "evaluate"],
    "explore": ["correlations", "histogram", "quantiles", "statistics"],
    "mining": [
        "association_rules",
        "forbidden_itemsets",
        "forbidden_rows",
        "frequent_itemsets",
        "repair",
    ],
    "pipeline": ["Pipeline", "load"],
    "profiling": ["profile"],
    "recipe": ["Recipe"],
    "relational": ["aggregate", "concat", "decompose", "deduplicate", "dependencies", "join"],
    "sampling": ["folds", "sample", "shuffle", "split"],
    "selection": ["rank"],
    "selectors": ["boolean", "matching", "named", "nominal", "numeric", "ordinal"],
    "steps": [
        "PCA",
        "Balance",
        "Cast",
        "Cluster",
        "DateParts",
        "Derive",
        "Discretize",
        "Drop",
        "DropMissing",
        "Encode",
        "Filter",
        "FixSpelling",
        "Hash",
        "Impute",
        "Join",
        "MapValues",
        "MergeRare",
        "NaiveBayes",
        "NeighborsClassifier",
        "OneHot",
        "Outliers",
        "PartitionedClassifier",
        "RemoveMisclassified",
        "Rename",
        "Repair",
        "Scale",
        "SelectAttributes",
        "Smooth",
        "SplitCells",
        "TargetEncode",
        "Thermometer",
        "condense",
    ],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}

if TYPE_CHECKING:
    from scaleprep.config import settings as settings
    from scaleprep.dataset import Dataset as Dataset
    from scaleprep.dataset import read as read
    from scaleprep.drift import compare as compare
    from scaleprep.engine.connection import connect as connect
    from scaleprep.engine.keeping import cached as cached
    from scaleprep.engine.keeping import resumable as resumable
    from scaleprep.engine.record import record as record
    from scaleprep.errors import ClusterError as ClusterError
    from scaleprep.errors import InputChanged as InputChanged
    from scaleprep.errors import LeakWarning as LeakWarning
    from scaleprep.errors import NoSpace as NoSpace
    from scaleprep.errors import ScaleprepError as ScaleprepError
    from scaleprep.evaluation import cross_validate as cross_validate
    from scaleprep.evaluation import evaluate as evaluate
    from scaleprep.explore import correlations as correlations
    from scaleprep.explore import histogram as histogram
    from scaleprep.explore import quantiles as quantiles
    from scaleprep.explore import statistics as statistics
    from scaleprep.mining import association_rules as association_rules
    from scaleprep.mining import forbidden_itemsets as forbidden_itemsets
    from scaleprep.mining import forbidden_rows as forbidden_rows
    from scaleprep.mining import frequent_itemsets as frequent_itemsets
    from scaleprep.mining import repair as repair
    from scaleprep.pipeline import Pipeline as Pipeline
    from scaleprep.pipeline import load as load
    from scaleprep.profiling import profile as profile
    from scaleprep.recipe import Recipe as Recipe
    from scaleprep.relational import aggregate as aggregate
    from scaleprep.relational import concat as concat
    from scaleprep.relational import decompose as decompose
    from scaleprep.relational import deduplicate as deduplicate
    from scaleprep.relational import dependencies as dependencies
    from scaleprep.relational import join as join
    from scaleprep.sampling import folds as folds
    from scaleprep.sampling import sample as sample
    from scaleprep.sampling import shuffle as shuffle
    from scaleprep.sampling import split as split
    from scaleprep.selection import rank as rank
    from scaleprep.selectors import boolean as boolean
    from scaleprep.selectors import matching as matching
    from scaleprep.selectors import named as named
    from scaleprep.selectors import nominal as nominal
    from scaleprep.selectors import numeric as numeric
    from scaleprep.selectors import ordinal as ordinal
    from scaleprep.steps import PCA as PCA
    from scaleprep.steps import Balance as Balance
    from scaleprep.steps import Cast as Cast
    from scaleprep.steps import Cluster as Cluster
    from scaleprep.steps import DateParts as DateParts
    from scaleprep.steps import Derive as Derive
    from scaleprep.steps import Discretize as Discretize
    from scaleprep.steps import Drop as Drop
    from scaleprep.steps import DropMissing as DropMissing
    from scaleprep.steps import Encode as Encode
    from scaleprep.steps import Filter as Filter
    from scaleprep.steps import FixSpelling as FixSpelling
    from scaleprep.steps import Hash as Hash
    from scaleprep.steps import Impute as Impute
    from scaleprep.steps import Join as Join
    from scaleprep.steps import MapValues as MapValues
    from scaleprep.steps import MergeRare as MergeRare
    from scaleprep.steps import NaiveBayes as NaiveBayes
    from scaleprep.steps import NeighborsClassifier as NeighborsClassifier
    from scaleprep.steps import OneHot as OneHot
    from scaleprep.steps import Outliers as Outliers
    from scaleprep.steps import PartitionedClassifier as PartitionedClassifier
    from scaleprep.steps import RemoveMisclassified as RemoveMisclassified
    from scaleprep.steps import Rename as Rename
    from scaleprep.steps import Repair as Repair
    from scaleprep.steps import Scale as Scale
    from scaleprep.steps import SelectAttributes as SelectAttributes
    from scaleprep.steps import Smooth as Smooth
    from scaleprep.steps import SplitCells as SplitCells
    from scaleprep.steps import TargetEncode as TargetEncode
    from scaleprep.steps import Thermometer as Thermometer
    from scaleprep.steps import condense as condense
else:
    __all__ = sorted(_HOME_OF)

    def __getattr__(name: str) -> object:
        if name not in _HOME_OF:
            raise AttributeError(f"module 'scaleprep' has no attribute {name!r}")
        # Imports make many objects and no garbage, so collecting meanwhile only costs time.
        collecting = gc.isenabled()
        gc.disable()
        try:
            globals()[name] = getattr(import_module(f"scaleprep.{_HOME_OF[name]}"), name)
        finally:
            if collecting:
                gc.enable()
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
