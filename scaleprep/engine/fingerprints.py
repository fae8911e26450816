"""A digest of all that a piece of work depends on, the same in every process.

Kept work is found by it, so whatever could change a result must change the digest. What cannot be
vouched for, such as a user's own code or a temporary file, has none, and is never kept.
"""

import re
import sys
from collections.abc import Iterable
from dataclasses import is_dataclass
from datetime import date, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from functools import cache, cached_property, partial
from hashlib import sha256
from pathlib import Path, PurePath
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType
from typing import Any

import numpy as np
import pyarrow as pa
from fsspec.implementations.local import LocalFileSystem

import scaleprep
from scaleprep.formats.files import File
from scaleprep.formats.memory import as_ipc
from scaleprep.formats.source import Piece, Wrapper
from scaleprep.formats.text.scratch import Copy, Scratch

_SPELT = {type(None), bool, int, float, str, range, slice}
_VALUES = (date, time, timedelta, timezone, Decimal, Fraction, np.dtype, pa.DataType)
_LIBRARIES = {"scaleprep", "builtins", "copyreg", "_operator", "operator", "functools", "math"}
_LIBRARIES |= {"collections", "zoneinfo", "numpy", "pyarrow", "polars", "sklearn", "lightgbm"}


class _Unknowable(Exception):
    pass


class Fingerprints:
    """Remembers the objects that it has met, so it must not outlive a change to them."""

    def __init__(self, with_build: bool = True) -> None:
        self._salt = _build() if with_build else ""
        self._met: dict[int, tuple[object, str | None]] = {}

    def of(self, *values: object) -> str | None:
        try:
            return _digest(f"{self._salt} {self._all(values)}")
        except Exception:  # An object that will not show its parts may raise anything.
            return None

    def _all(self, values: Iterable[object]) -> str:
        return ",".join(map(self._one, values))

    def _one(self, value: Any) -> str:
        if type(value) in _SPELT:
            return repr(value)
        if id(value) not in self._met:
            self._met[id(value)] = value, None
            self._met[id(value)] = value, _digest(self._described(value))
        found = self._met[id(value)][1]
        if found is None:  # It failed before, or it holds itself.
            raise _Unknowable
        return found

    def _described(self, value: Any) -> str:
        kind = type(value)
        if kind in (tuple, list):
            return f"{kind.__name__}({self._all(value)})"
        if kind is dict:
            return f"dict({self._all(value)}:{self._all(value.values())})"
        if kind in (set, frozenset):
            return f"set({sorted(map(self._one, value))})"
        if kind is File:
            if value.stamp is None:
                raise _Unknowable
            return repr((identity(value), _touched(value), _digest(value.path), value.partitions))
        if kind in (Copy, Scratch):  # Only shortcuts to what their files hold.
            return kind.__name__
        if is_dataclass(kind):
            return self._instance(value)
        return self._content(value) or self._code(value) or self._instance(value)

    def _content(self, value: Any) -> str | None:
        if isinstance(value, bytes | bytearray | pa.Buffer):
            return f"bytes {sha256(value).hexdigest()}"
        if isinstance(value, np.ndarray | np.generic):
            held = value.tolist() if value.dtype.hasobject else value.tobytes()
            return f"numpy {value.dtype!r} {value.shape} {self._described(held)}"
        if isinstance(value, pa.Table):
            return f"table({self._all([value.column_names, value.columns])})"
        if isinstance(value, pa.ChunkedArray):
            return f"chunks({self._all([value.type, value.chunks])})"
        if isinstance(value, pa.DictionaryArray):
            return f"coded({self._all([value.type, value.indices, value.dictionary])})"
        if isinstance(value, pa.Array):  # Copied, since its buffers may end in stray bytes.
            return f"arrow {sha256(as_ipc(pa.table({'': pa.concat_arrays([value])}))).hexdigest()}"
        if isinstance(value, re.Pattern):
            return f"pattern {value.pattern!r} {value.flags}"
        return repr(value) if isinstance(value, _VALUES) else None

    def _code(self, value: Any) -> str | None:
        if isinstance(value, partial):
            return f"partial({self._all([value.func, value.args, value.keywords])})"
        if isinstance(value, MethodType | BuiltinFunctionType) and _is_bound(value):
            return f"method({value.__name__},{self._one(value.__self__)})"
        if isinstance(value, FunctionType):
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            defaults = [value.__defaults__, value.__kwdefaults__]
            return f"{_name(value)}({self._all([value.__code__, cells, *defaults])})"
        if isinstance(value, CodeType):  # Lambdas share one name.
            return f"code {value.co_firstlineno} {value.co_code.hex()} {value.co_names}" + (
                self._all(one for one in value.co_consts if one is not ...)
            )
        named = isinstance(value, type | BuiltinFunctionType | np.ufunc)
        return _name(value) if named or (callable(value) and _is_global(value)) else None

    def _instance(self, value: Any) -> str:
        kind: Any = type(value)
        if isinstance(value, PurePath):  # It says nothing of what the file holds.
            raise _Unknowable
        name = _name(kind)
        if name.startswith("scaleprep.") and hasattr(value, "__dict__"):
            held = {key: one for key, one in vars(value).items() if key not in _derived(kind)}
            return f"{name}({list(held)}:{self._all(held.values())})"
        parts = value.__reduce_ex__(4)
        items = [list(part or ()) for part in parts[3:5]]
        return f"{name}({self._all([*parts[:3], *items])})"


def _is_bound(function: Any) -> bool:
    return function.__self__ is not None and not hasattr(function.__self__, "__loader__")


def _is_global(thing: Any) -> bool:
    """As kernels and libraries' wrapped functions are, whose names say all."""
    module = sys.modules.get(getattr(thing, "__module__", ""))
    return getattr(module, getattr(thing, "__name__", ""), None) is thing


def _name(thing: Any) -> str:
    module = getattr(thing, "__module__", None) or type(thing).__module__
    if module.partition(".")[0] not in _LIBRARIES:
        raise _Unknowable
    return f"{module}.{getattr(thing, '__qualname__', thing.__name__)}"


@cache
def _derived(kind: type) -> frozenset[str]:
    members = ((name, one) for base in kind.__mro__ for name, one in vars(base).items())
    return frozenset(name for name, one in members if isinstance(one, cached_property))


@cache
def _build() -> str:
    """Tells apart the code of two checkouts that call themselves by one version."""
    sizes = [path.stat().st_size for path in sorted(Path(scaleprep.__file__).parent.rglob("*.py"))]
    return _digest(repr([scaleprep.__version__, np.__version__, pa.__version__, sizes]))


def _digest(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


def identity(file: File) -> tuple[str, str]:
    """Its name, and what changes when its content does."""
    return str(file), f"{file.size} {file.stamp}"


def _touched(file: File) -> int | None:
    """Archives and `cp -p` set a file's time as they like, but cannot set this one.

    It also moves with a mere `chmod`, so it makes work be done again and is never an error.
    """
    return Path(file.path).stat().st_ctime_ns if isinstance(file.system, LocalFileSystem) else None


def file_of(part: object) -> File | None:
    """The file behind a piece, or behind a span of text."""
    while isinstance(part, Wrapper):
        part = part.piece
    for holder in ("span", "layout", "text", "file"):
        part = getattr(part, holder, part)
    return part if isinstance(part, File) else None


def are_files(pieces: Iterable[Piece]) -> bool:
    """Rows in memory or in a shuffle go with their process, and so does all work on them."""
    return all(file_of(piece) is not None for piece in pieces)
