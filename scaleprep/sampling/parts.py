"""Dividing rows at random, by stratum or by group, which samples, splits and folds all do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scaleprep import arrays
from scaleprep.dataset import Dataset
from scaleprep.engine.plan import Operation, Plan
from scaleprep.engine.planner import learn
from scaleprep.errors import ScaleprepError, listing
from scaleprep.kernels import Floats, Ints
from scaleprep.kernels.hashes import Hashes
from scaleprep.learners.draws import CELLS, time_limits
from scaleprep.schema import require_columns, require_keys
from scaleprep.selectors import as_names
from scaleprep.summaries import together
from scaleprep.summaries.base import asking
from scaleprep.summaries.draws import Census, Draw, LeastKeys, Strata

Names = str | Sequence[str] | None
Mask = NDArray[np.bool_]
COUNTED_GROUPS = 1 << 20


@dataclass(frozen=True)
class Ordering:
    """Rows in some order, of which a boundary parts those before it from those after."""

    inputs: tuple[str, ...]
    before: Callable[..., Mask]
    """Takes a boundary, the rows' ids and the inputs."""

    def between(self, start: object, stop: object, *, inverted: bool = False) -> Operation:
        """Keep the rows from one boundary up to another. None is no boundary."""
        function = partial(self._between, start, stop, inverted)
        return Operation(self.inputs, (), function, filters=True, random=True)

    def _between(
        self, start: object, stop: object, inverted: bool, ids: Ints, *columns: pa.Array
    ) -> list[pa.Array]:
        inside = np.ones(len(ids), bool) if stop is None else self.before(stop, ids, *columns)
        if start is not None:
            inside &= ~self.before(start, ids, *columns)
        return [arrays.wrap(~inside if inverted else inside)]


def keys_of(data: Dataset, names: Names) -> tuple[str, ...]:
    keys = tuple(as_names(names))
    require_columns(keys, data._names)
    require_keys(keys, data.schema, hashed=True)
    return keys


def at_most_one(verb: str, **options: object) -> None:
    if (
        len(
            given := [
                name for name, value in options.items() if value is not None and value is not False
            ]
        )
        > 1
    ):
        raise ScaleprepError(f"{verb} cannot take both {given[0]} and {given[1]}. Leave one out.")


def share_of(name: str, value: object, most: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= most:
        raise ScaleprepError(f"{name} must be a share from 0 to 1, such as 0.2, not {value!r}.")
    return float(value)


def rounded(share: float, count: int) -> int:
    return int(share * count + 0.5)


def census_of(plan: Plan, strata: Strata) -> Census:
    census: Census = learn(plan, asking(strata))
    return census


def by_strata(
    plan: Plan, draw: Draw, census: Census, quotas: Sequence[Ints]
) -> tuple[Ordering, list[Floats]]:
    """A boundary for each set of quotas, with exactly that many of each stratum before it."""
    searches = (time_limits(draw, census, one, CELLS // len(quotas)) for one in quotas)
    return Ordering(draw.strata.columns, partial(_arrived, draw)), learn(plan, together(searches))


def _arrived(draw: Draw, limits: Floats, ids: Ints, *columns: pa.Array) -> Mask:
    return draw.counts(limits, ids, *columns) > 0


@dataclass(frozen=True)
class Groups:
    """Whole groups in the order of their keys' salted hashes."""

    plan: Plan
    keys: LeastKeys
    least: Hashes

    @classmethod
    def of(cls, plan: Plan, names: tuple[str, ...], salt: int) -> "Groups":
        keys = LeastKeys(names, salt, COUNTED_GROUPS + 1)
        return cls(plan, keys, learn(plan, asking(keys)))

    @property
    def count(self) -> int | None:
        """None if there are too many to count in one pass."""
        return len(self.least) if len(self.least) < self.keys.capacity else None

    @property
    def ordering(self) -> Ordering:
        return Ordering(self.keys.columns, partial(_hashed_below, self.keys))

    def after_share(self, share: float) -> int:
        """Among countless groups, each falls before the boundary with this probability."""
        return int(share * 2**64) if self.count is None else self.after(rounded(share, self.count))

    def after(self, count: int) -> int:
        """The boundary after so many groups."""
        least, keys, passed = self.least, self.keys, 0
        while count - passed > len(least):
            passed += len(least)
            if len(least) < keys.capacity:
                raise ScaleprepError(
                    f"{count:,} groups were asked for, but {listing(keys.columns)} has only "
                    f"{passed:,}. Ask for fewer."
                )
            further = LeastKeys(keys.columns, keys.salt, keys.capacity, int(least[-1]) + 1)
            least = learn(self.plan, asking(further))
        return int(least[count - passed - 1]) + 1 if count else 0


def _hashed_below(keys: LeastKeys, boundary: int, ids: Ints, *columns: pa.Array) -> Mask:
    return keys.hashes(columns) < boundary
