"""Checking users' arguments against their annotations, with errors in the product's words."""

from collections.abc import Mapping
from functools import cache
from numbers import Integral
from types import UnionType
from typing import Any, Literal, get_args, get_origin

from scaleprep.errors import ScaleprepError, unknown


def checked(owner: str, name: str, value: Any, annotation: Any) -> Any:
    """The value as the annotation's plain type, such as an int for a NumPy integer."""
    if get_origin(annotation) is Literal:
        if value not in get_args(annotation):
            raise unknown(f"{owner} {name}", value, get_args(annotation))
        return value
    # The usual case is spared the time that pydantic takes to load.
    if annotation is Any or type(value) in (
        get_args(annotation) if type(annotation) is UnionType else [annotation]
    ):
        return value
    from pydantic_core import ValidationError

    try:
        return _adapter(annotation).validate_python(_plain(value), strict=True)
    except ValidationError as error:
        reasons = dict.fromkeys(e["msg"].removeprefix("Input should ") for e in error.errors())
        raise ScaleprepError(
            f"In {owner}, {name} cannot be {value!r}. It should {', or '.join(reasons)}."
        ) from None


def at_least(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ScaleprepError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def within(name: str, value: Any, least: int, most: int) -> int:
    if at_least(name, value, least) > most:
        raise ScaleprepError(f"{name} can be at most {most:,}, not {value:,}.")
    return int(value)


@cache
def _adapter(annotation: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(annotation)


def _plain(value: Any) -> Any:
    if type(value) in (str, int, float):
        return value
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | range):
        return [_plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value
