"""The steps of a pipeline, one file for each family."""

from scaleprep.steps.balance import Balance
from scaleprep.steps.classifiers import NaiveBayes, NeighborsClassifier, PartitionedClassifier
from scaleprep.steps.cluster import Cluster, condense
from scaleprep.steps.codes import Encode, Hash, Thermometer
from scaleprep.steps.columns import Cast, Drop, Rename, SplitCells
from scaleprep.steps.dates import DateParts
from scaleprep.steps.derive import Derive, Filter
from scaleprep.steps.discretize import Discretize
from scaleprep.steps.drop_missing import DropMissing
from scaleprep.steps.encode import OneHot
from scaleprep.steps.impute import Impute
from scaleprep.steps.join import Join
from scaleprep.steps.mapping import MapValues
from scaleprep.steps.merge import FixSpelling, MergeRare
from scaleprep.steps.misclassified import RemoveMisclassified
from scaleprep.steps.outliers import Outliers
from scaleprep.steps.pca import PCA
from scaleprep.steps.repair import Repair
from scaleprep.steps.scale import Scale
from scaleprep.steps.select import SelectAttributes
from scaleprep.steps.smooth import Smooth
from scaleprep.steps.target_encode import TargetEncode

__all__ = [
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
]
