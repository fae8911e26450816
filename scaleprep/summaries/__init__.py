"""What can be known about a column from one pass in bounded memory."""

from scaleprep.summaries.base import Learner, Summary, together
from scaleprep.summaries.counts import Counts, Missing, Rows, Tally
from scaleprep.summaries.groups import By, Groups
from scaleprep.summaries.moments import Measures, Moments
from scaleprep.summaries.ranks import Ranks, Zoom
from scaleprep.summaries.sketch import Sketch

__all__ = [
    "By",
    "Counts",
    "Groups",
    "Learner",
    "Measures",
    "Missing",
    "Moments",
    "Ranks",
    "Rows",
    "Sketch",
    "Summary",
    "Tally",
    "Zoom",
    "together",
]
