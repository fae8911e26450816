"""The checks that every step and summary must pass, the built-in ones and one's own."""

from scaleprep.testing.steps import STEP_CHECKS, check_step
from scaleprep.testing.summaries import check_summary
from scaleprep.testing.tables import assert_same, example_table

__all__ = ["STEP_CHECKS", "assert_same", "check_step", "check_summary", "example_table"]
