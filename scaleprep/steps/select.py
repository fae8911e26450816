"""Keeping the columns that tell most about the target."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from scaleprep import hashing
from scaleprep.engine.plan import Operation, Plan
from scaleprep.engine.planner import PlanOf
from scaleprep.errors import LeakWarning, ScaleprepError
from scaleprep.formats.memory import whole
from scaleprep.kernels import Floats
from scaleprep.learners.targets import required
from scaleprep.schema import Column
from scaleprep.selection import redundancy, searches
from scaleprep.selection.cfs import Cfs
from scaleprep.selection.continuous import correlation_ranking, is_continuous
from scaleprep.selection.ranking import Method, MissingValues, check_relief, scores_of
from scaleprep.selection.survey import GIVEAWAY, IDENTIFIER, KINDS, Survey, is_binned, ranking
from scaleprep.selection.wrapper import Wrapper
from scaleprep.steps.base import Step
from scaleprep.steps.chain import ALL, Context, Learned
from scaleprep.steps.classifiers import as_classifier
from scaleprep.summaries import Learner
from scaleprep.validation import at_least, within
from scaleprep.views import pictures
from scaleprep.views.charts import Picture


@dataclass(eq=False, repr=False)
class SelectAttributes(Step):
    """Keep the best columns, and drop the others among `columns`. New data need not have those.

    By any method that uses the target, a column of labels that hardly repeat is dropped, however
    well it scores.

    Args:
        method: A method of `rank`, with `missing_values`, `neighbors` and `probes` as there. Or
            "cfs", for columns that go with the class and not with each other; or "wrapper", for
            those with which a classifier does best; or "redundancy", which needs no target and
            drops each column that is constant, or that a kept one determines or goes with.
        k: Keep at most so many of the ranked columns.
        threshold: Keep those that score above this. With neither, the threshold is 0. For
            "redundancy", the correlation at which a column goes, by default 0.95.
        search: For subsets: "best_first", "forward", "backward" or "genetic". For
            "redundancy", forward keeps the first of two columns that go together, and "backward"
            the one that goes less with all the others.
        locally_predictive: After CFS's search, add each column that goes with the class more than
            with any that is chosen.
        classifier: For the wrapper, one of ours or scikit-learn's. The default is NaiveBayes.
        rows: For the wrapper, about how many rows it samples.
        folds: For the wrapper, the folds of its cross-validation.
        seed: Another number gives other samples, and another genetic search.
        columns: Names or a selector. The default is all but text and lists.

    >>> table = {"sky": list("ssrr"), "copy": list("SSRR"), "day": list("abab"), "go": [1, 1, 0, 0]}
    >>> SelectAttributes("info_gain", k=2).fit(table, "go").selected_
    ['sky', 'copy']
    >>> SelectAttributes("cfs", locally_predictive=False).fit_transform(table, "go").schema.names
    ['sky', 'go']
    """

    method: Literal[Method, "cfs", "wrapper", "redundancy"] = "info_gain"
    _: KW_ONLY
    k: int | None = None
    threshold: float | None = None
    search: searches.Name = "best_first"
    locally_predictive: bool = True
    classifier: Any = None
    rows: int = 10_000
    folds: int = 5
    missing_values: MissingValues = "merge"
    neighbors: int = 10
    probes: int | None = None
    seed: int = 0

    default_kinds = KINDS
    other_kinds = ("text",)
    random = waits = reshapes = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.method in ("cfs", "wrapper") and (self.k, self.threshold) != (None, None):
            raise ScaleprepError(
                f"{self.method!r} finds its own number of columns. Leave out k and threshold."
            )
        if self.method == "redundancy" and (self.k is not None or not 0 < self._closeness <= 1):
            raise ScaleprepError(
                "'redundancy' takes a threshold above 0 and up to 1, such as 0.9, and no k."
            )
        if self.method != "wrapper" and self.classifier is not None:
            raise ScaleprepError("Only the method 'wrapper' takes a classifier.")
        at_least("k", 1 if self.k is None else self.k, 1)
        at_least("rows", self.rows, 10)
        within("folds", self.folds, 2, 20)
        check_relief(self.neighbors, self.probes)
        self._judge = as_classifier("naive_bayes" if self.classifier is None else self.classifier)

    @property
    def selected_(self) -> list[str]:
        """The columns that are kept, in the table's order."""
        return list(self._learned["selected"])

    @property
    def scores_(self) -> pa.Table:
        """As `rank` gives them. After a search, each is the merit of that column alone.

        For "redundancy", it is 1 less the column's strongest tie to one that was kept before it.
        """
        return pa.table(self._learned["scores"])

    @property
    def path_(self) -> list[dict[str, Any]]:
        """Each subset that was the best so far, as `columns` and `merit`, up to the result."""
        return list(self._learned["path"])

    @property
    def _learned(self) -> Learned:
        return self._chain.links[0].learned[ALL]

    @property
    def _closeness(self) -> float:
        return redundancy.THRESHOLD if self.threshold is None else self.threshold

    def learn_all(self, columns: Sequence[Column], context: Context) -> Learner[dict[str, Learned]]:
        if self.method == "redundancy":
            names = tuple(column.name for column in columns)
            if self.search == "genetic":
                raise ScaleprepError("'redundancy' searches 'forward' or 'backward'. Choose one.")
            plan = yield PlanOf(names)
            found = redundancy.overlaps(plan, self._closeness, self.search == "backward")
            own = np.array([1 - found[name].strength for name in names])
            reasons = [found[name].reason for name in names]
            kept = [name for name in names if found[name].reason is None]
            return _result(ranking(names, own, reasons), kept, [])
        target = required(context.target, "SelectAttributes")
        if self.method == "correlation" and is_binned(target) and columns:
            plan = yield PlanOf((*(column.name for column in columns), target.name))
            if is_continuous(plan, target):
                return self._by_correlation(plan, columns, target.name)
        survey = yield from Survey.of(columns, target, self.method == "correlation")
        salt = hashing.salt(self.seed, "relieff", context.draws)
        usable = [column for column in columns if not survey.is_useless(column)]
        path: list[dict[str, Any]] = []
        if self.method in ("cfs", "wrapper"):
            alone, path = self._searched(survey, usable, salt)
            scores, chosen = (
                np.array([alone.get(c.name, np.nan) for c in columns]),
                path[-1]["columns"],
            )
        else:
            options = self.missing_values, self.neighbors, self.probes
            scores = scores_of(survey, self.method, *options, salt)
            chosen = self._best(columns, usable, scores)
        selected = [column.name for column in columns if column.name in chosen]
        if leaks := [name for name in survey.giveaways if name in selected]:
            warnings.warn(LeakWarning.about(leaks, target.name), stacklevel=2)
        return _result(survey.ranking(scores), selected, path)

    def _by_correlation(
        self, plan: Plan, columns: Sequence[Column], target: str
    ) -> dict[str, Learned]:
        ranked = correlation_ranking(plan, columns, target)
        rows = {row["column"]: row for row in ranked.to_pylist()}
        scores = np.array([rows[column.name]["score"] for column in columns])
        usable = [column for column in columns if rows[column.name]["note"] != IDENTIFIER]
        chosen = self._best(columns, usable, scores)
        if leaks := [name for name in chosen if rows[name]["note"] == GIVEAWAY]:
            warnings.warn(LeakWarning.about(leaks, target), stacklevel=2)
        return _result(ranked, [column.name for column in columns if column.name in chosen], [])

    def _best(self, columns: Sequence[Column], usable: list[Column], scores: Floats) -> list[str]:
        least = self.threshold if self.threshold is not None else -np.inf if self.k else 0.0
        order = np.argsort(-scores, kind="stable")
        return [columns[at].name for at in order if scores[at] > least and columns[at] in usable][
            : self.k
        ]

    def _searched(
        self, survey: Survey, columns: list[Column], salt: int
    ) -> tuple[dict[str, float], list[dict[str, Any]]]:
        names = [column.name for column in columns]
        scorer: Cfs | Wrapper
        if self.method == "cfs":
            scorer = Cfs(survey, names)
        else:
            scorer = Wrapper.of(survey, columns, self._judge.train_on, self.rows, self.folds, salt)
        search = searches.Search(scorer, len(names))
        best = search.run(self.search, salt)
        if isinstance(scorer, Cfs) and self.locally_predictive:
            search.path += {scorer.with_locally_predictive(best)} - {best}
        path = [
            {"columns": [names[at] for at in sorted(subset)], "merit": merit}
            for subset, merit in zip(search.path, search.score(search.path), strict=True)
        ]
        alone = search.score([frozenset([at]) for at in range(len(names))])
        return dict(zip(names, alone, strict=True)), path

    def operations(
        self, columns: Sequence[Column], learned: Mapping[str, Learned] | None, training: bool
    ) -> list[Operation]:
        kept = learned[ALL]["selected"] if learned else [column.name for column in columns]
        return [Operation.dropping(column.name for column in columns if column.name not in kept)]

    def shown(self, learned: Learned) -> dict[str, Any]:
        scores = dict(
            zip(*(learned["scores"][key].to_pylist() for key in ("column", "score")), strict=True)
        )
        path = {"merits": [step["merit"] for step in learned["path"]]} if learned["path"] else {}
        return {
            "selected": learned["selected"],
            "scores": [scores[name] for name in learned["selected"]],
        } | path

    def pictures(self, columns: Sequence[str], learned: Mapping[str, Learned]) -> list[Picture]:
        own = learned[ALL]
        return [pictures.scores(pa.table(own["scores"]).to_pylist(), set(own["selected"]))]

    def to_plain(self) -> dict[str, Any]:
        given = self.classifier is not None
        return super().to_plain() | ({"classifier": self._judge.to_plain()} if given else {})


def _result(
    scores: pa.Table, selected: list[str], path: list[dict[str, Any]]
) -> dict[str, Learned]:
    learned = {"scores": {name: whole(scores[name]) for name in scores.column_names}}
    effect = {"columns_dropped": len(scores) - len(selected)}
    return {ALL: learned | {"selected": selected, "path": path, "effect": effect}}
