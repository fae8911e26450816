"""Values as JSON beside arrays, which is how all that is kept on disk is held. None of it runs."""

import math
import sys
import zipfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, fields, is_dataclass
from io import BytesIO
from typing import Any

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.formats.memory import as_ipc, whole
from scaleprep.formats.text.scratch import Copy
from scaleprep.schema import Column, Schema, Spelling

MALFORMED = (AttributeError, LookupError, TypeError, ValueError)
BROKEN_ARCHIVE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, *MALFORMED)
_COLUMN_FIELDS = ("kind", "levels", "doubt", "unreadable")
_COLLECTIONS: dict[str, Callable[[Any], Any]] = {"tuple": tuple, "set": set, "frozenset": frozenset}


class Packer:
    """JSON's own types, any float, arrays and schemas. What is not JSON has the key "$"."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive, self.entries = archive, 0

    def encoded(self, value: Any) -> Any:
        if isinstance(value, pa.Array):
            return {"$": "array", "entry": self._add_table(pa.table({"values": value}))}
        if isinstance(value, np.ndarray):
            flat = self.encoded(arrays.wrap(value.ravel()))
            return {"$": "numbers", "shape": list(value.shape), "values": flat}
        if isinstance(value, Schema):
            entry = self._add_table(pa.Table.from_batches([], value.to_arrow()))
            columns = [
                {name: getattr(column, name) for name in _COLUMN_FIELDS} | asdict(column.spelling)
                for column in value.values()
            ]
            return {"$": "schema", "entry": entry, "columns": self.encoded(columns)}
        if isinstance(value, dict):
            items = {key: self.encoded(item) for key, item in value.items()}
            return {"$": "object", "items": items} if "$" in items else items
        if isinstance(value, list | tuple):
            return [self.encoded(item) for item in value]
        if isinstance(value, float) and not math.isfinite(value):
            return {"$": "float", "value": repr(float(value))}
        return value

    def decoded(self, value: Any) -> Any:
        match value:
            case {"$": "array", "entry": int(entry)}:
                return whole(self._table(entry)["values"])
            case {"$": "schema", "entry": int(entry), "columns": columns}:
                pairs = zip(self._table(entry).schema, self.decoded(columns), strict=True)
                return Schema(_column(field, notes) for field, notes in pairs)
            case {"$": "numbers", "shape": list(shape), "values": values}:
                return arrays.view(self.decoded(values)).reshape(shape)
            case {"$": "float", "value": str(spelt)}:
                return float(spelt)
            case {"$": "object", "items": dict(items)} | dict(items):
                return {key: self.decoded(item) for key, item in items.items()}
            case list(items):
                return [self.decoded(item) for item in items]
        return value

    def _add(self, extension: str, content: bytes) -> int:
        self.archive.writestr(f"arrays/{self.entries}.{extension}", content)
        self.entries += 1
        return self.entries - 1

    def _read(self, extension: str, entry: int) -> bytes:
        return self.archive.read(f"arrays/{entry}.{extension}")

    def _add_table(self, table: pa.Table) -> int:
        return self._add("arrows", as_ipc(table).to_pybytes())

    def _table(self, entry: int) -> pa.Table:
        table = pa.ipc.open_stream(self._read("arrows", entry)).read_all()
        table.validate(full=True)
        return table


class Unpackable(Exception):
    """A value holds something that is not plain data."""


class StatePacker(Packer):
    """Gives back the very types that it took, scaleprep's own dataclasses among them.

    Those are only filled with data: no module is imported for them, and no constructor is called.
    `known` are objects that reader and writer both have, and that are stored as their places.
    """

    def __init__(self, archive: zipfile.ZipFile, known: Sequence[object] = ()) -> None:
        super().__init__(archive)
        self.known = known

    def encoded(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, float, str, list) or isinstance(value, pa.Array):
            return super().encoded(value)
        if kind in _COLLECTIONS.values():
            return {"$": kind.__name__, "items": [self.encoded(item) for item in value]}
        if kind is dict:
            return {"$": "pairs", "items": [self.encoded([*pair]) for pair in value.items()]}
        if kind is bytes:
            return {"$": "bytes", "value": value.hex()}
        if kind is np.ndarray and value.dtype == object and value.ndim == 1:
            return {"$": "objects", "items": self.encoded(list(value))}
        if (kind is np.ndarray or isinstance(value, np.generic)) and not value.dtype.hasobject:
            np.save(content := BytesIO(), value, allow_pickle=False)
            name = "numpy" if kind is np.ndarray else "scalar"
            return {"$": name, "entry": self._add("npy", content.getvalue())}
        if kind is pa.Table:
            return {"$": "table", "entry": self._add_table(value)}
        if kind is pa.Schema:
            return {"$": "fields", "entry": self._add_table(pa.Table.from_batches([], value))}
        if isinstance(value, pa.DataType):
            return {"$": "type", "of": self.encoded(pa.schema([("values", value)]))}
        if kind is Copy:  # A parsed copy of text goes with the process that made it.
            return {"$": "no copy"}
        for place, one in enumerate(self.known):
            if kind is type(one) and value == one:
                return {"$": "known", "place": place}
        if _own_class(kind.__module__, kind.__qualname__) is not kind:
            raise Unpackable(kind)
        # An attribute that is neither a field nor a cached property would be lost.
        if any(
            name not in kind.__dataclass_fields__ and not hasattr(kind, name)
            for name in getattr(value, "__dict__", ())
        ):
            raise Unpackable(kind)
        held = [self.encoded(getattr(value, field.name)) for field in fields(kind)]
        return {"$": "own", "class": [kind.__module__, kind.__qualname__], "fields": held}

    def decoded(self, value: Any) -> Any:
        match value:
            case {"$": str(name), "items": list(items)} if name in _COLLECTIONS:
                return _COLLECTIONS[name](self.decoded(items))
            case {"$": "pairs", "items": list(items)}:
                return dict(self.decoded(items))
            case {"$": "bytes", "value": str(spelt)}:
                return bytes.fromhex(spelt)
            case {"$": "objects", "items": list(items)}:
                return np.fromiter(self.decoded(items), object)
            case {"$": "numpy" | "scalar" as name, "entry": int(entry)}:
                content = BytesIO(self._read("npy", entry))
                loaded = np.load(content, allow_pickle=False)
                return loaded if name == "numpy" else loaded[()]
            case {"$": "table", "entry": int(entry)}:
                return self._table(entry)
            case {"$": "fields", "entry": int(entry)}:
                return self._table(entry).schema
            case {"$": "type", "of": schema}:
                return self.decoded(schema).types[0]
            case {"$": "no copy"}:
                absent = object.__new__(Copy)
                absent.folder, absent.chunks = None, 0
                return absent
            case {"$": "known", "place": int(place)}:
                return self.known[place]
            case {"$": "own", "class": [str(module), str(name)], "fields": list(held)}:
                kind = _own_class(module, name)
                names = [field.name for field in fields(kind)]
                made = object.__new__(kind)
                for name, one in zip(names, self.decoded(held), strict=True):
                    object.__setattr__(made, name, one)
                return made
        return super().decoded(value)

    def _add(self, extension: str, content: bytes) -> int:
        """Zip's own compression would take longer than the pass that it is to spare."""
        packed = pa.compress(content, "zstd", asbytes=True)
        return super()._add(extension, len(content).to_bytes(8) + packed)

    def _read(self, extension: str, entry: int) -> bytes:
        packed = super()._read(extension, entry)
        return bytes(pa.decompress(packed[8:], int.from_bytes(packed[:8]), "zstd", asbytes=True))


def _own_class(module: str, name: str) -> Any:
    loaded = sys.modules.get(module) if module.startswith("scaleprep.") else None
    found = vars(loaded).get(name) if loaded else None
    ours = isinstance(found, type) and is_dataclass(found) and found.__module__ == module
    return found if ours else None


def _column(field: pa.Field, notes: dict[str, Any]) -> Column:
    spelling: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in notes.items()}
    own = {name: spelling.pop(name) for name in _COLUMN_FIELDS}
    return Column(field.name, field.type, spelling=Spelling(**spelling), **own)
