"""What it takes to write a step or a summary of one's own. `scaleprep.testing` checks them.

>>> from dataclasses import dataclass
>>> @dataclass(eq=False, repr=False)
... class Center(Step):
...     def learn(self, column):
...         moments = yield Moments(column.name)
...         return {"mean": float(moments.mean) if moments.count else 0.0}
...
...     def apply(self, learned, values):
...         return [wrap(floats(values) - learned["mean"], validity(values))]
>>> Center().fit_transform({"x": [1, None, 3]}).to_arrow().to_pydict()
{'x': [-1.0, None, 1.0]}
"""

from scaleprep.arrays import decoded, floats, validity, wrap
from scaleprep.block import Block
from scaleprep.engine.plan import Operation
from scaleprep.learners.counts import common_values
from scaleprep.learners.quantiles import finite_quantiles
from scaleprep.schema import Column
from scaleprep.steps.base import MatrixStep, Step
from scaleprep.steps.chain import Context, Learned
from scaleprep.summaries import By, Counts, Learner, Missing, Moments, Rows, Summary, together
from scaleprep.summaries.base import ColumnSummary

__all__ = [
    "Block",
    "By",
    "Column",
    "ColumnSummary",
    "Context",
    "Counts",
    "Learned",
    "Learner",
    "MatrixStep",
    "Missing",
    "Moments",
    "Operation",
    "Rows",
    "Step",
    "Summary",
    "common_values",
    "decoded",
    "finite_quantiles",
    "floats",
    "together",
    "validity",
    "wrap",
]
