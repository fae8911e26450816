"""A score for each column on its own."""

from typing import Literal

import numpy as np
import pyarrow as pa

from scaleprep import hashing
from scaleprep.arrays import Numbers
from scaleprep.dataset import Data, read
from scaleprep.engine.numbering import numbered
from scaleprep.engine.planner import learn
from scaleprep.errors import ScaleprepError
from scaleprep.kernels import Floats
from scaleprep.learners.targets import required
from scaleprep.schema import require_columns
from scaleprep.selection import measures
from scaleprep.selection.continuous import correlation_ranking, is_continuous
from scaleprep.selection.relief import relieff
from scaleprep.selection.survey import KINDS, Survey, is_binned
from scaleprep.selectors import Columns, OfKind, as_selector, column_name
from scaleprep.validation import at_least, checked, within

Method = Literal[
    "info_gain", "gain_ratio", "symmetrical_uncertainty", "chi_squared", "correlation", "relieff"
]
MissingValues = Literal["merge", "separate"]
MOST_NEIGHBORS = 200


def rank(
    data: Data,
    target: str,
    method: Method = "info_gain",
    *,
    columns: Columns | None = None,
    missing_values: MissingValues = "merge",
    neighbors: int = 10,
    probes: int | None = None,
    seed: int = 0,
) -> pa.Table:
    """Score each column by what it tells of the target's classes, as Weka does. The best is first.

    The table has `column`, `score`, and a `note` on a column that looks like an identifier or that
    gives the target away. Rows with no class are skipped.

    Args:
        data: A Dataset, or anything that `read` takes.
        target: The column of classes or, for "correlation", also a continuous one.
        method: "info_gain", "gain_ratio", "symmetrical_uncertainty" and "chi_squared" first cut
            numbers by MDL. "correlation" is linear. "relieff" also sees columns that only matter
            together.
        columns: Names or a selector. The default is all but text and lists.
        missing_values: For the first four methods, "merge" shares out the rows that lack a value,
            and "separate" makes missing a value.
        neighbors: For ReliefF, how many of each class.
        probes: For ReliefF, about how many rows get their neighbours found. The default is all of
            up to 30,000, and otherwise 1,000.
        seed: Another number gives other probes.

    >>> table = {"sky": ["sun", "sun", "rain", "rain"], "day": list("abab"), "go": [1, 1, 0, 0]}
    >>> rank(table, "go").select(["column", "score"]).to_pydict()
    {'column': ['sky', 'day'], 'score': [1.0, 0.0]}
    """
    data, method = read(data), checked("rank", "method", method, Method)
    missing_values = checked("rank", "missing_values", missing_values, MissingValues)
    check_relief(neighbors, probes)
    require_columns([column_name("target", target)], data._names)
    selector = OfKind(KINDS) if columns is None else as_selector(columns)
    chosen = []
    for column in selector.select(data.schema):
        named = column.name in selector.named
        if named and column.kind not in (*KINDS, "text"):
            raise ScaleprepError(
                f"{column.name!r} holds {column.type}, which has no score. Leave it out."
            )
        if column.name != target and (
            named or (column.kind in KINDS and column.name not in data._carried)
        ):
            column.require_settled()
            chosen.append(column)
    plan = numbered(data._plan)
    aim = required(data.schema[target], "rank")
    if method == "correlation" and is_binned(aim) and chosen and is_continuous(plan, aim):
        return correlation_ranking(plan, chosen, target)
    survey = learn(plan, Survey.of(chosen, aim, method == "correlation"))
    salt = hashing.salt(seed, "relieff", plan.draws)
    return survey.ranking(scores_of(survey, method, missing_values, neighbors, probes, salt))


def check_relief(neighbors: int, probes: int | None) -> None:
    within("neighbors", neighbors, 1, MOST_NEIGHBORS)
    at_least("probes", 1 if probes is None else probes, 1)


def scores_of(
    survey: Survey,
    method: str,
    missing_values: MissingValues,
    neighbors: int,
    probes: int | None,
    salt: int,
) -> Floats:
    """In the order of the columns. NaN for one with too many values to count."""
    if method == "relieff":
        return relieff(survey, neighbors, probes, salt)
    if method == "correlation":
        found = {
            n: measures.correlation_of_numbers(own, survey.classes.counts)
            for n, own in survey.moments.items()
        }
        found |= {
            n: measures.correlation_of_values(own[1]) for n, own in survey.categories.items() if own
        }
    else:
        tables: dict[str, Numbers] = {name: own[1] for name, own in survey.tables.items() if own}
        if missing_values == "merge":
            tables = {
                name: measures.merged(np.pad(own, [(0, 0), (0, 1)])) for name, own in tables.items()
            }
        found = {
            name: measures.OF_TABLES[method](own.astype(float)) for name, own in tables.items()
        }
    return np.array([found.get(column.name, np.nan) for column in survey.columns])
