"""Classifiers in scikit-learn's style: naming, fitting and storing them, never by pickle."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.errors import ScaleprepError, listing, unknown
from scaleprep.kernels import Floats

_TRUSTED = (
    "collections.OrderedDict",
    "lightgbm.basic.Booster",
    "lightgbm.sklearn.LGBMClassifier",
    "numpy.dtype",
    "sklearn._loss.",
    "sklearn.calibration.",
    "sklearn.ensemble.",
    "sklearn.metrics._dist_metrics.",
    "sklearn.neighbors.",
    "sklearn.neural_network.",
    "sklearn.tree.",
)


def resolved(estimator: Any) -> Any:
    """An estimator as it is, or one of scikit-learn's by its name or from a table with `use`."""
    if isinstance(estimator, str | Mapping):
        from sklearn.utils import all_estimators

        arguments = {"use": estimator} if isinstance(estimator, str) else dict(estimator)
        name, known = arguments.pop("use", None), dict(all_estimators("classifier"))
        if not isinstance(name, str) or name not in known:
            raise unknown("scikit-learn classifier", name, known)
        try:
            return known[name](**arguments)
        except TypeError as error:
            raise ScaleprepError(f"{error}. Check the estimator's arguments.") from None
    usable = not isinstance(estimator, type) and all(
        hasattr(estimator, m) for m in ("fit", "predict")
    )
    tags = _tags(estimator) if usable else None
    if not usable or (tags and tags.estimator_type not in (None, "classifier")):
        raise ScaleprepError(
            f"{estimator!r} is not a classifier. Give an object with fit and predict, such as "
            "LogisticRegression(), or that name."
        )
    return estimator


def _tags(estimator: Any) -> Any:
    return estimator.__sklearn_tags__() if hasattr(estimator, "__sklearn_tags__") else None


def takes_gaps(estimator: Any) -> bool:
    tags = _tags(estimator)
    return bool(tags and tags.input_tags.allow_nan)


@contextmanager
def _explained(member: Any, failed: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        raise ScaleprepError(
            f"{type(member).__name__} could not {failed}: {str(error).rstrip('.')}. Change its "
            "arguments, or the steps before it."
        ) from error


def fitted(estimator: Any, matrix: Floats, labels: arrays.Numbers, seed: int) -> Any:
    from sklearn.base import clone
    from threadpoolctl import threadpool_limits

    member = clone(estimator, safe=False)
    parameters = member.get_params() if hasattr(member, "get_params") else {}
    unseeded = [
        n for n, value in parameters.items() if n.endswith("random_state") and value is None
    ]
    if unseeded:
        member.set_params(**dict.fromkeys(unseeded, seed))
    with _explained(member, "be fitted"), threadpool_limits(1, "openmp"):
        member.fit(matrix, labels)
    return member


def probabilities(member: Any, matrix: Floats, classes: int) -> Floats:
    """A row for each class, whichever of them the member met and in whatever order."""
    shares = np.zeros((classes, len(matrix)))
    with _explained(member, "predict"):
        if hasattr(member, "predict_proba") and hasattr(member, "classes_"):
            shares[np.asarray(member.classes_, int)] = member.predict_proba(matrix).T
        else:
            shares[np.asarray(member.predict(matrix), int), np.arange(len(matrix))] = 1
    return shares


def stored(value: Any) -> pa.Array:
    import skops.io

    try:
        content = skops.io.dumps(value)
    except Exception as error:
        raise _cannot_store([f"{type(value).__name__}: {error}"]) from error
    _trusted_in(content)
    return arrays.wrap(np.frombuffer(content, np.uint8))


def restored(content: pa.Array) -> Any:
    import skops.io

    packed = arrays.view(content).tobytes()
    return skops.io.loads(packed, trusted=_trusted_in(packed))


def _trusted_in(content: bytes) -> list[str]:
    import skops.io

    names: list[str] = skops.io.get_untrusted_types(data=content)
    if others := [name for name in names if not _is_trusted(name)]:
        raise _cannot_store(others)
    return names


def _is_trusted(name: str) -> bool:
    """Classes only: a function that a file names could be called with the file's arguments."""
    last = name.rpartition(".")[2].lstrip("_")
    return name in _TRUSTED or (name.startswith(_TRUSTED[4:]) and last[:1].isupper())


def _cannot_store(names: list[str]) -> ScaleprepError:
    return ScaleprepError(
        f"The estimator holds {listing(names)}, which cannot be loaded without running code. Use "
        "the default members, or an estimator made only of scikit-learn's or LightGBM's classes."
    )
