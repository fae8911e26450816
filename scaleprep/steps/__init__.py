"""The steps of a pipeline, one file for each family."""

from scaleprep.steps.discretize import Discretize
from scaleprep.steps.encode import OneHot
from scaleprep.steps.impute import Impute
from scaleprep.steps.outliers import Outliers
from scaleprep.steps.scale import Scale

__all__ = ["Discretize", "Impute", "OneHot", "Outliers", "Scale"]
