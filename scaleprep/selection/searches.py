"""Searches for the best subset of columns, whatever scores it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

Subset = frozenset[int]
Name = Literal["best_first", "forward", "backward", "genetic"]
Scorer = Callable[[list[Subset]], Sequence[float]]
"""Scores several subsets at once, so that it can do so in parallel or in one pass."""

IMPROVEMENT = 1e-5
_PATIENCE = 5
_POPULATION, _GENERATIONS, _CROSSING = 20, 20, 0.6


@dataclass
class Search:
    scorer: Scorer
    size: int
    merits: dict[Subset, float] = field(default_factory=dict)
    path: list[Subset] = field(default_factory=list)
    """Each subset that was the best so far."""

    def run(self, name: Name, seed: int) -> Subset:
        if name == "genetic":
            self._genetic(np.random.default_rng(seed % (1 << 63)))
        elif name == "best_first":
            self._best_first()
        else:
            self._stepwise(forward=name == "forward")
        return self.path[-1]

    def score(self, subsets: Sequence[Subset]) -> list[float]:
        """No subset is scored twice."""
        if new := [subset for subset in dict.fromkeys(subsets) if subset not in self.merits]:
            self.merits.update(zip(new, self.scorer(new), strict=True))
        return [self.merits[subset] for subset in subsets]

    def _start(self, subset: Subset) -> None:
        self.score([subset])
        self.path.append(subset)

    def _offer(self, subset: Subset, margin: float = IMPROVEMENT) -> bool:
        better = self.merits[subset] - self.merits[self.path[-1]] > margin
        self.path += [subset] * better
        return better

    def _grown(self, subset: Subset) -> list[Subset]:
        return [subset | {column} for column in range(self.size) if column not in subset]

    def _stepwise(self, forward: bool) -> None:
        """Going backward, a column goes if it makes no difference."""
        self._start(frozenset(range(0 if forward else self.size)))
        while True:
            current = self.path[-1]
            steps = (
                self._grown(current) if forward else [current - {one} for one in sorted(current)]
            )
            margin = IMPROVEMENT if forward else -1e-12
            if not steps or not self._offer(steps[int(np.argmax(self.score(steps)))], margin):
                return

    def _best_first(self) -> None:
        """Forward, with a short queue of the best subsets to go back to, as in Weka."""
        self._start(frozenset())
        queue, stale = [self.path[0]], 0
        while queue and stale < _PATIENCE:
            steps = self._grown(queue.pop(0))
            self.score(steps)
            stale = 0 if sum(map(self._offer, steps)) else stale + 1
            queue = sorted([*queue, *steps], key=lambda subset: -self.merits[subset])[:_PATIENCE]

    def _genetic(self, rng: np.random.Generator) -> None:
        """Tournaments choose the parents, and the best so far always lives on."""
        self._start(frozenset())
        genes = rng.random((_POPULATION, self.size)) < np.linspace(0.05, 0.6, _POPULATION)[:, None]
        for _ in range(max(_GENERATIONS, self.size)):
            subsets = [frozenset(np.flatnonzero(own).tolist()) for own in genes]
            fitness = np.array(self.score(subsets)) - 1e-9 * genes.sum(axis=1)
            best = subsets[int(fitness.argmax())]
            self._offer(best, -1e-12 if len(best) < len(self.path[-1]) else IMPROVEMENT)
            rivals = rng.integers(_POPULATION, size=(2, 2, _POPULATION))
            mothers, fathers = genes[np.where(fitness[rivals[0]] > fitness[rivals[1]], *rivals)]
            crossed = (rng.random(genes.shape) < 0.5) & (rng.random((_POPULATION, 1)) < _CROSSING)
            genes = np.where(crossed, fathers, mothers) ^ (
                rng.random(genes.shape) < 1 / (self.size + 1)
            )
            genes[0] = np.isin(np.arange(self.size), list(self.path[-1]))
