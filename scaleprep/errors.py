"""Errors that a user can mend, and help in wording them."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

# Before Azure's @ stands a container, and a ? with no = after it may be a glob.
_USER = re.compile(r"(?<!abfs)(?<!abfss)(?<!wasb)(?<!wasbs)://(?:[^\s/@:]*:(?!\d*/)\S*|[^\s/]*)@")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s=]*=\S*?(?=['\"),.:;]*(?:\s|$))")


def without_secrets(text: str) -> str:
    """The text without the user, password and query string of any URL in it.

    >>> without_secrets("Cannot read 'https://me:pw@host/a.csv?sig=abc'.")
    "Cannot read 'https://host/a.csv'."
    """
    return _QUERY.sub(r"\1", _USER.sub("://", text))


class ScaleprepError(Exception):
    """A problem with the data, a file or an argument. The message says how to mend it.

    >>> import scaleprep as sp
    >>> sp.statistics({"price": [1.0]}, columns=["prise"])
    Traceback (most recent call last):
    scaleprep.errors.ScaleprepError: There is no column 'prise'. Did you mean 'price'?
    """

    status = 1
    """The exit status of a command that ends with it."""

    def __init__(self, message: str = "", *details: object) -> None:
        super().__init__(without_secrets(str(message)), *details)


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
    shown = ", ".join(text if len(text) <= 80 else f"{text[:77]}..." for text in quoted[:most])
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
