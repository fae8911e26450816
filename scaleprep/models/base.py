"""What every fitted classifier can do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from scaleprep.kernels import Floats
from scaleprep.learners.targets import Classes

_SHARES_AT_ONCE = 1 << 19


class Model(Protocol):
    def probabilities(self, columns: Sequence[pa.Array]) -> Floats:
        """A row for each class."""

    def to_plain(self) -> dict[str, Any]: ...


@dataclass(frozen=True, eq=False)
class Fitted:
    classes: Classes
    model: Model
    figures: dict[str, Any]

    def probabilities(self, columns: Sequence[pa.Array]) -> Floats:
        step = _SHARES_AT_ONCE // len(self.classes)
        parts = (
            self.model.probabilities([cells[start : start + step] for cells in columns])
            for start in range(0, len(columns[0]), step)
        )
        return np.hstack([np.empty((len(self.classes), 0)), *parts])


def softmax(scores: Floats) -> Floats:
    shares: Floats = np.exp(scores - scores.max(axis=0))
    shares /= shares.sum(axis=0)
    return shares
