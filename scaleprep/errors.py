"""Errors that a user can mend, and help in wording them."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any

# Before Azure's @ stands a container, and a ? with no = after it may be a glob.
_USER = re.compile(
    r"(?<!abfs)(?<!abfss)(?<!wasb)(?<!wasbs)://(?:/?[^\s/@:]*:(?!\d*/|:)\S*|[^\s/]*)@"
)
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s=]*=\S*?(?=['\"),.:;]*(?:\s|$))")
_SECRET_NAME = re.compile(
    r"(?i)(secret|token|password|credential|authorization|connection_string|^key|_key|_key_id)$"
)
_LEAST_SECRET_LENGTH = 8


def public_urls(text: str) -> str:
    """The text without the user, password and query string of any URL in it.

    >>> public_urls("Cannot read 'https://me:pw@host/a.csv?sig=abc'.")
    "Cannot read 'https://host/a.csv'."
    """
    return _USER.sub("://", _QUERY.sub(r"\1", text))


def without_secrets(text: str) -> str:
    """Also without those of the environment and of fsspec's options, which libraries may quote."""
    options = getattr(sys.modules.get("fsspec.config"), "conf", {})
    for secret in sorted({*_secrets(os.environ), *_secrets(options)}, key=len, reverse=True):
        text = text.replace(secret, "***")
    return public_urls(text)


def _secrets(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if isinstance(value, Mapping):
            yield from _secrets(value)
        elif isinstance(value, str) and _SECRET_NAME.search(str(name)):
            yield from (part for part in value.split() if len(part) >= _LEAST_SECRET_LENGTH)


def exit_status(error: BaseException) -> int:
    if isinstance(error, SystemExit) and isinstance(error.code, int):
        return error.code
    if isinstance(error, ScaleprepError):
        return error.status
    return 130 if isinstance(error, KeyboardInterrupt) else 1


class ScaleprepError(Exception):
    """A problem with the data, a file or an argument. The message says how to mend it.

    >>> import scaleprep as sp
    >>> sp.statistics({"price": [1.0]}, columns=["prise"])
    Traceback (most recent call last):
    scaleprep.errors.ScaleprepError: There is no column 'prise'. Did you mean 'price'?
    """

    status = 1
    """The exit status of a command that ends with it."""
    file: Any = None
    """The input that could not be opened. If only a worker finds so, the cluster is at fault."""

    def __init__(self, message: str = "", *details: object) -> None:
        super().__init__(without_secrets(str(message)), *details)

    @property
    def __context__(self) -> BaseException | None:
        """Dask sends it along even after `from None`. It may not pickle, or hold a credential."""
        return None if self.__suppress_context__ else super().__context__

    @__context__.setter
    def __context__(self, context: BaseException | None) -> None:
        vars(BaseException)["__context__"].__set__(self, context)


class ClusterError(ScaleprepError):
    """The cluster is out of reach, has lost its workers, or is not set up for the job.

    >>> ClusterError.status
    4
    """

    status = 4


class NoSpace(ScaleprepError):
    """A disk or a quota is full.

    >>> NoSpace.status
    5
    """

    status = 5


class InputChanged(ScaleprepError):
    """An input is no longer what the job began with.

    >>> InputChanged.status
    6
    """

    status = 6


class NotFitted(ScaleprepError, AttributeError):
    """Also an AttributeError, so that `hasattr(step, "fills_")` works as in scikit-learn."""


class BadValue(ScaleprepError):
    """One unusable value. Whoever knows the block's place in its file adds that."""

    def __init__(self, message: str, position: int) -> None:
        super().__init__(message, position)
        self.position = position

    def __str__(self) -> str:
        return str(self.args[0])


class LeakWarning(UserWarning):
    """A column alone gives the target away, so a model's accuracy may not hold on new data."""

    @classmethod
    def about(cls, columns: Iterable[str], target: str) -> "LeakWarning":
        return cls(
            f"The target {target!r} is given away by {listing(columns)}. If that is not known "
            "when predictions are needed, or only reflects the rows' order, leave it out."
        )


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items. `repr` also keeps control characters out of terminals."""
    quoted = [repr(item) for item in items]
    shown = ", ".join(
        text if len(text) <= 80 else f"{text[:37]}...{text[-40:]}" for text in quoted[:most]
    )
    return shown if len(quoted) <= most else f"{shown} and {len(quoted) - most:,} more"


def unknown(what: str, name: object, choices: Iterable[str]) -> ScaleprepError:
    """The error for a name that is not among the choices, with the nearest one if any is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    near = get_close_matches(str(name).casefold(), by_folded, n=1)
    if near:
        advice = f" Did you mean {by_folded[near[0]]!r}?"
    else:
        advice = f" Choose from {listing(by_folded.values(), 12)}." if by_folded else ""
    return ScaleprepError(f"There is no {what} {name!r}.{advice}")
