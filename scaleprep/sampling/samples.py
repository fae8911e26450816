"""Samples and shuffles."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from scaleprep import arrays, hashing
from scaleprep.block import MOST_ROWS
from scaleprep.dataset import Data, Dataset, read
from scaleprep.engine.numbering import numbered, spans_of
from scaleprep.engine.plan import Operation, Plan
from scaleprep.engine.shuffle import shuffled
from scaleprep.errors import BadValue, ScaleprepError, listing
from scaleprep.formats.conform import converted
from scaleprep.formats.text.values import spelt
from scaleprep.kernels import Ints
from scaleprep.kernels.hashes import Hashes, mixed
from scaleprep.learners.draws import apportioned
from scaleprep.sampling import parts
from scaleprep.sampling.parts import Groups, Names
from scaleprep.schema import Column, holds_numbers, require_columns, value_type
from scaleprep.selectors import column_name
from scaleprep.summaries.draws import Census, Draw, Strata
from scaleprep.validation import at_least, checked

MOST_DRAWS = 10**13


def sample(
    data: Data,
    n: int | Mapping[Any, int] | None = None,
    fraction: float | None = None,
    replace: bool = False,
    stratify: Names = None,
    cluster: Names = None,
    seed: int = 0,
    *,
    allocation: Literal["proportional", "equal"] = "proportional",
    weights: str | None = None,
    blocks: bool = False,
) -> Dataset:
    """A random sample of an exact size, in the table's order. It may be bigger than memory.

    The same seed gives the same rows at any block size, on any workers, and on every pass.

    Args:
        data: A Dataset, or anything that `read` takes.
        n: How many rows, or with `cluster`, how many groups. With `stratify`, it may be a dict
            from each stratum (a tuple for several columns) to its count.
        fraction: The size as a share, rounded to the nearest whole number.
        replace: Draw with replacement. A row's copies come together.
        stratify: Columns whose values divide the rows into strata. Missing is a value.
        cluster: Columns whose values divide the rows into groups, which are taken whole.
        seed: Another number gives another sample.
        allocation: Share the size among strata by largest remainder, or equally.
        weights: A column that each draw's probability is proportional to.
        blocks: Take whole blocks of consecutive rows, and read no others.

    >>> table = {"x": range(100), "label": ["a"] * 90 + ["b"] * 10}
    >>> sample(table, fraction=0.1, stratify="label").to_arrow()["label"].to_pylist().count("b")
    1
    """
    data = read(data)
    allocation = checked("sample", "allocation", allocation, Literal["proportional", "equal"])
    replace, blocks = (
        checked("sample", "replace", replace, bool),
        checked("sample", "blocks", blocks, bool),
    )
    if (n is None) == (fraction is None):
        raise ScaleprepError("A sample needs its size as either n or fraction.")
    if isinstance(n, float) and 0 < n < 1:
        raise ScaleprepError(f"n is a number of rows. For a share, use fraction={n}.")
    if (isinstance(n, Mapping) or allocation == "equal") and stratify is None:
        raise ScaleprepError("Sizes by stratum need stratify=, the columns that give the strata.")
    if n is not None and not isinstance(n, Mapping):
        n = at_least("n", n, 0)
    if fraction is not None:
        fraction = parts.share_of("fraction", fraction, MOST_DRAWS if replace else 1)
    parts.at_most_one("sample", stratify=stratify, cluster=cluster, blocks=blocks)
    parts.at_most_one("sample", weights=weights, cluster=cluster, blocks=blocks)
    parts.at_most_one("sample", replace=replace, blocks=blocks)
    strata, groups = Strata(parts.keys_of(data, stratify), weights), parts.keys_of(data, cluster)
    if weights is not None:
        _require_weights(data, weights)
    plan = numbered(data._plan)
    salt = hashing.salt(seed, "sample", plan.draws)
    if groups:
        assert not isinstance(n, Mapping)
        return data._with(
            plan.then([_of_groups(Groups.of(plan, groups, salt), n, fraction, replace)])
        )
    census = parts.census_of(plan, strata)
    if isinstance(n, Mapping):
        quotas = _given_quotas(n, [plan.schema[name] for name in strata.keys], census)
    else:
        total = parts.rounded(fraction or 0, int(census.rows.sum())) if n is None else n
        _require_rows(total, int(census.drawable.sum()), "the table", replace, weights)
        if blocks:
            return data._with(plan.then([_of_blocks(plan, total, salt)]))
        sizes = census.rows if allocation == "proportional" else np.sign(census.rows)
        quotas = apportioned(total, sizes, census, salt)
    for short in np.flatnonzero(
        (quotas > census.drawable) & ((census.drawable == 0) | (not replace))
    )[:1]:
        where = f"the stratum {census.name(short)}"
        _require_rows(quotas[short], census.drawable[short], where, replace, weights)
    draw = Draw.of(strata, census.hashes, salt, replace)
    ordering, (limits,) = parts.by_strata(plan, draw, census, [quotas])
    if not replace:
        return data._with(plan.then([ordering.between(None, limits)]))
    return data._with(
        plan.then([Operation.repeating(strata.columns, partial(draw.counts, limits))])
    )


def shuffle(data: Data, seed: int = 0) -> Dataset:
    """All rows in a random order, the same at any block size and on any workers.

    It reads the table now, and keeps a copy in the temporary folder or on the cluster's workers
    for as long as the result lives.

    >>> order = shuffle({"x": range(50)}).to_arrow()["x"].to_pylist()
    >>> sorted(order) == list(range(50)) != order
    True
    """
    data = read(data)
    return data._with(shuffled(data._plan, seed))


def _require_weights(data: Dataset, name: str) -> None:
    require_columns([column_name("weights", name)], data._names)
    data.schema[name].require_settled()
    if not holds_numbers(data.schema[name].type):
        raise ScaleprepError(f"Weights must be numbers, and {name!r} is {data.schema[name].kind}.")


def _require_rows(wanted: int, held: int, where: str, replace: bool, weights: str | None) -> None:
    if wanted > MOST_DRAWS:
        raise ScaleprepError(f"A sample can have at most {MOST_DRAWS:,} rows, not {wanted:,}.")
    if wanted > held and not (replace and held):
        raise ScaleprepError(
            f"{wanted:,} rows were asked for, but {where} has only {held:,}"
            f"{' with a weight above 0' if weights else ''}. Ask for fewer"
            f"{', or draw with replace=True' if held else ''}."
        )


def _given_quotas(counts: Mapping[Any, int], columns: list[Column], census: Census) -> Ints:
    """Strata that are not listed get no rows."""
    quotas = np.zeros(len(census.rows), np.int64)
    keys = [key if isinstance(key, tuple) else (key,) for key in counts]
    if any(len(key) != len(columns) for key in keys):
        names = listing(column.name for column in columns)
        raise ScaleprepError(f"Each key of n must give one value for each of {names}.")
    try:
        typed = [_typed([key[i] for key in keys], column) for i, column in enumerate(columns)]
    except BadValue as error:
        raise ScaleprepError(f"A key of n does not fit: {error}") from None
    numbering = hashing.Numbering()
    numbering.add(census.hashes)
    for stratum, (key, count) in zip(
        numbering.find(hashing.of_keys(typed)), counts.items(), strict=True
    ):
        if at_least(f"n for {key!r}", count, 0) > MOST_DRAWS:
            _require_rows(count, 0, "", False, None)
        if stratum >= 0:
            quotas[stratum] += count
        elif count:
            some = "; ".join(map(census.name, range(min(len(quotas), 8))))
            raise ScaleprepError(f"No row is in the stratum {key!r}. Some are: {some or 'none'}.")
    return quotas


def _typed(values: list[Any], column: Column) -> pa.Array:
    texts = [None if value is None or value != value else spelt(value) for value in values]
    return converted(
        pa.array(texts, pa.string()), Column(column.name, value_type(column.type), column.kind)
    )


def _of_groups(groups: Groups, n: int | None, fraction: float | None, replace: bool) -> Operation:
    if not replace:
        stop = groups.after_share(fraction or 0) if n is None else groups.after(n)
        return groups.ordering.between(None, stop)
    if groups.count is None:
        raise ScaleprepError(
            f"At most {parts.COUNTED_GROUPS:,} groups can be drawn from with replacement, and "
            f"{listing(groups.keys.columns)} has more. Take a sample without replacement first."
        )
    total = parts.rounded(fraction or 0, groups.count) if n is None else n
    _require_rows(total, groups.count, "the table", replace, None)
    chances = np.full(max(groups.count, 1), 1 / max(groups.count, 1))
    counts = np.random.default_rng(groups.keys.salt % 2**64).multinomial(total, chances)
    function = partial(_times_drawn, groups.keys.hashes, groups.least, counts)
    return Operation.repeating(groups.keys.columns, function)


def _times_drawn(
    hashed: Callable[..., Hashes], known: Hashes, counts: Ints, ids: Ints, *columns: pa.Array
) -> Ints:
    return counts.take(known.searchsorted(hashed(columns)), mode="clip")


def _of_blocks(plan: Plan, total: int, salt: int) -> Operation:
    """Lay the blocks in a ring in random order, and take a run from any row on.

    Each row then has the same chance, however the blocks differ in size.
    """
    if any(operation.filters for operation in plan.operations):
        raise ScaleprepError(
            "A block sample takes runs of rows as they are stored, so it must come before any "
            "other sample or filter. Write the table first, or leave out blocks=True."
        )
    step = plan.block_rows or MOST_ROWS
    starts = np.array([start for span in spans_of(plan) for start in span[::step]], np.int64)
    sizes = np.diff(starts, append=sum(map(len, spans_of(plan))))
    order, rows = np.argsort(mixed(starts, salt)), int(sizes.sum())
    places = np.empty_like(sizes)
    places[order] = np.cumsum(sizes[order]) - sizes[order]
    turn = int(mixed(np.array([-1]), salt)[0]) % max(rows, 1)
    function = partial(_in_run, starts, places + turn, rows, total)
    return Operation((), (), function, filters=True, random=True)


def _in_run(starts: Ints, places: Ints, rows: int, total: int, ids: Ints) -> list[pa.Array]:
    blocks = starts.searchsorted(ids[[0, -1]] if len(ids) else ids, "right") - 1
    own = (
        blocks[0] if len(ids) and blocks[0] == blocks[1] else starts.searchsorted(ids, "right") - 1
    )
    round_the_ring = ids + (places[own] - starts[own])
    return [arrays.wrap(round_the_ring % max(rows, 1) < total)]
