"""Taking dates and times apart."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays
from scaleprep.errors import ScaleprepError, unknown
from scaleprep.kernels import Ints
from scaleprep.schema import Column, value_type
from scaleprep.steps.base import Step, known
from scaleprep.steps.chain import Learned
from scaleprep.summaries import Learner

_OF_DATE: dict[str, tuple[Callable[[pa.Array], pa.Array], type]] = {
    "year": (pc.year, np.int16),
    "quarter": (pc.quarter, np.int8),
    "month": (pc.month, np.int8),
    "week": (pc.iso_week, np.int8),
    "day": (pc.day, np.int8),
    "day_of_year": (pc.day_of_year, np.int16),
    "weekday": (pc.day_of_week, np.int8),
}
_OF_CLOCK = {"hour": (3600, 24), "minute": (60, 60), "second": (1, 60)}
"""The seconds in each, and how many of it make the next."""
PARTS = (*_OF_DATE, "weekend", *_OF_CLOCK)
_USUAL = ("year", "month", "day", "weekday", "hour")
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_DAY = 86_400
_SATURDAY = 5
_YEAR_2037 = 2_114_380_800
_FOUR_CENTURIES = 146_097 * _DAY


@dataclass(eq=False, repr=False)
class DateParts(Step):
    """Replace each date or time by its parts, named like "sold_month". Missing stays missing.

    Times with a zone are taken by that zone's clock. A date has no hour, and a time of day no year.

    Args:
        parts: Any of year, quarter, month, week (ISO), day, day_of_year, weekday (Monday is 0),
            weekend, hour, minute and second. The default is year, month, day, weekday and hour.
        holidays: A country's code, such as "US", or with a subdivision, "DE-BY". It adds a boolean
            like "sold_holiday", which is missing in years that the calendar does not cover.
        columns: Names or a selector. The default is all dates and times.

    >>> from datetime import date
    >>> step = DateParts(["month", "weekday"], holidays="US")
    >>> step.fit_transform({"sold": [date(2024, 7, 4)]}).to_arrow().to_pydict()
    {'sold_month': [7], 'sold_weekday': [3], 'sold_holiday': [True]}
    """

    parts: str | list[str] | None = None
    _: KW_ONLY
    holidays: str | None = None

    default_kinds = ("time",)
    consumes = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for part in self._wanted:
            if part not in PARTS:
                raise unknown("date part", part, PARTS)
        if self.holidays is not None:
            _calendar(self.holidays)
        elif not self._wanted:
            raise ScaleprepError("DateParts has no parts to make. Name some, or give holidays=.")

    @property
    def _wanted(self) -> list[str]:
        parts = _USUAL if self.parts is None else self.parts
        return [parts] if isinstance(parts, str) else list(dict.fromkeys(parts))

    def takes(self, column: Column) -> bool:
        return super().takes(column) and not pa.types.is_duration(value_type(column.type))

    def learn(self, column: Column) -> Learner[Learned]:
        stored, parts = value_type(column.type), self._wanted + ["holiday"] * bool(self.holidays)
        if not pa.types.is_timestamp(stored):
            parts = [part for part in parts if (part in _OF_CLOCK) == pa.types.is_time(stored)]
        if not parts:
            raise ScaleprepError(
                f"{column.name!r} holds {stored}, which has none of the parts asked for. Choose "
                "others, or leave it out of columns=."
            )
        return known({"parts": parts})

    def outputs(self, column: Column, learned: Learned | None) -> list[Column]:
        if learned is None:
            return [Column(f"{column.name}_", pa.int8(), "numeric", pending=True)]
        return [
            Column(
                f"{column.name}_{part}",
                pa.int8(),
                "boolean" if part in ("weekend", "holiday") else "numeric",
                complete=column.complete and part != "holiday",
            )
            for part in learned["parts"]
        ]

    def apply(self, learned: Learned, values: pa.Array) -> Sequence[pa.Array]:
        values = arrays.decoded(values)
        seconds, valid = _local_seconds(values), arrays.validity(values)
        days = seconds // _DAY
        clock = (seconds - days * _DAY).astype(np.int32)
        dates, places = _distinct_dates(days)
        results = []
        for part in learned["parts"]:
            if part in _OF_CLOCK:
                size, count = _OF_CLOCK[part]
                units = clock // size
                results.append(arrays.wrap((units - units // count * count).astype(np.int8), valid))
            elif part == "holiday":
                assert self.holidays is not None
                results.append(_is_holiday(self.holidays, dates).take(arrays.wrap(places, valid)))
            else:
                results.append(arrays.wrap(_of_dates(part, dates).take(places), valid))
        return results


def _local_seconds(values: pa.Array) -> Ints:
    """Seconds since 1970 by the column's own clock. Nulls take the value of another row."""
    if values.null_count == len(values):
        return np.zeros(len(values), np.int64)
    stored, values = values.type, arrays.as_numbers(values)
    ticks = arrays.view(pc.fill_null(values, pc.min(values)) if values.null_count else values)
    if stored == pa.date32():
        return ticks.astype(np.int64) * _DAY
    seconds = ticks.astype(np.int64, copy=False) // _TICKS[getattr(stored, "unit", "ms")]
    zone = getattr(stored, "tz", None)
    return seconds if zone in (None, "UTC") else seconds + _offsets(seconds, zone)


def _offsets(seconds: Ints, zone: str) -> Ints:
    """How far a zone's clock is ahead of UTC at each time."""
    stamps = arrays.wrap(seconds).view(pa.timestamp("s", zone))
    offsets: Ints = arrays.view(pc.local_timestamp(stamps)) - seconds
    # Arrow knows of no summer time after 2037. pandas does, up to the year 9999.
    if len(late := np.flatnonzero(seconds >= _YEAR_2037)):
        alike = _YEAR_2037 + (seconds[late] - _YEAR_2037) % _FOUR_CENTURIES
        times = arrays.wrap(alike).view(stamps.type).to_pandas()
        offsets[late] = arrays.view(pa.array(times.dt.tz_localize(None))) - alike
    return offsets


def _distinct_dates(days: Ints) -> tuple[pa.Array, Ints]:
    """Dates, and each row's place among them, so that the calendar is worked out once a day."""
    if len(days) and (last := days.max()) - (first := days.min()) < len(days):
        dates, places = np.arange(first, last + 1), days - first
    else:
        dates, places = days, np.arange(len(days))
    return arrays.wrap(dates.astype(np.int32)).view(pa.date32()), places


def _of_dates(part: str, dates: pa.Array) -> arrays.Numbers:
    if part == "weekend":
        return _of_dates("weekday", dates) >= _SATURDAY
    function, dtype = _OF_DATE[part]
    return arrays.view(function(dates)).astype(dtype)


def _is_holiday(place: str, dates: pa.Array) -> pa.Array:
    calendar, years = _calendar(place), _of_dates("year", dates)
    covered = (years >= calendar.start_year) & (years <= calendar.end_year)
    days = [day for year in np.unique(years[covered]) for day in _holidays_of(place, int(year))]
    return arrays.wrap(np.isin(arrays.view(dates), days), arrays.bitmap(covered))


@cache
def _holidays_of(place: str, year: int) -> list[int]:
    days = np.array(list(_calendar(place, year)), "datetime64[D]")
    return list(days.astype(np.int64))


@cache
def _calendar(place: str, year: int | None = None) -> Any:
    import holidays
    from holidays.registry import EntityLoader

    country, _, subdivision = place.partition("-")
    # The library would take any of its own attributes for a country.
    countries = list(EntityLoader.get_country_codes())
    if country not in countries:
        raise unknown("country code", country, countries)
    try:
        return holidays.country_holidays(country, subdiv=subdivision or None, years=year)
    except NotImplementedError:
        known = _calendar(country).subdivisions
        raise unknown(f"{country} subdivision", subdivision, known) from None
