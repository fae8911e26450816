"""Saved state: one zip holding a JSON manifest and Arrow arrays. Nothing in it is ever run."""

import json
import math
import zipfile
import zlib
from dataclasses import asdict
from io import BytesIO
from typing import Any

import numpy as np
import pyarrow as pa

import scaleprep
from scaleprep import arrays
from scaleprep.config import MB
from scaleprep.errors import ScaleprepError
from scaleprep.formats.files import PathLike, find
from scaleprep.formats.memory import as_ipc, whole
from scaleprep.formats.output import Destination
from scaleprep.schema import Column, Schema, Spelling

FORMAT_VERSION = 1
MOST_BYTES = 2048 * MB
_COLUMN_FIELDS = ("kind", "levels", "doubt", "unreadable")


def save(content: dict[str, Any], destination: Destination) -> None:
    """Store JSON's own types, any float, arrays and schemas, nested to any depth."""
    require_replaceable(destination)
    tables: list[pa.Table] = []
    manifest = {
        "format": "scaleprep",
        "format_version": FORMAT_VERSION,
        "written_by": scaleprep.__version__,
        "content": _encoded(content, tables),
    }
    packed = BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("manifest.json", json.dumps(manifest, indent=1, allow_nan=False))
        for index, table in enumerate(tables):
            archive.writestr(f"arrays/{index}.arrows", as_ipc(table).to_pybytes())
    destination.put(packed.getvalue())


def require_replaceable(destination: Destination) -> None:
    if destination.system.exists(destination.path):
        with destination.system.open(destination.path, "rb") as existing:
            start = existing.read(64)
        if start and b"manifest.json" not in start:
            raise ScaleprepError(
                f"{destination} is not a saved pipeline, so it is not replaced. Save elsewhere."
            )


def load(path: PathLike) -> dict[str, Any]:
    file, *others = find([path])
    if others or file.start(4) != b"PK\x03\x04":
        raise ScaleprepError(f"{path} is not a saved pipeline. Make one with save or --save.")
    with file.open() as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                if sum(item.file_size for item in archive.infolist()) > MOST_BYTES:
                    raise ScaleprepError(f"{file} unpacks to more than 2 GB, the limit.")
                manifest = json.loads(archive.read("manifest.json"))
                if manifest["format_version"] > FORMAT_VERSION:
                    raise ScaleprepError(
                        f"{file} has format version {manifest['format_version']}, and this release "
                        f"reads up to {FORMAT_VERSION}. Upgrade scaleprep."
                    )
                return dict(_decoded(manifest["content"], archive))
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, *MALFORMED) as error:
            raise damaged(path, error) from None


MALFORMED = (AttributeError, LookupError, TypeError, ValueError)


def damaged(path: PathLike, error: Exception) -> ScaleprepError:
    return ScaleprepError(
        f"{path} is damaged, or is not a saved pipeline ({error!r}). Copy it or save it again."
    )


def _encoded(value: Any, tables: list[pa.Table]) -> Any:
    """Anything that is not JSON becomes an object with the key "$"."""
    if isinstance(value, pa.Array):
        tables.append(pa.table({"values": value}))
        return {"$": "array", "entry": len(tables) - 1}
    if isinstance(value, np.ndarray):
        flat = _encoded(arrays.wrap(value.ravel()), tables)
        return {"$": "numbers", "shape": list(value.shape), "values": flat}
    if isinstance(value, Schema):
        types = value.to_arrow()
        tables.append(pa.Table.from_batches([], types))
        entry = len(tables) - 1
        columns = [
            {name: getattr(column, name) for name in _COLUMN_FIELDS} | asdict(column.spelling)
            for column in value.values()
        ]
        return {"$": "schema", "entry": entry, "columns": _encoded(columns, tables)}
    if isinstance(value, dict):
        items = {key: _encoded(item, tables) for key, item in value.items()}
        return {"$": "object", "items": items} if "$" in items else items
    if isinstance(value, list | tuple):
        return [_encoded(item, tables) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"$": "float", "value": repr(float(value))}
    return value


def _decoded(value: Any, archive: zipfile.ZipFile) -> Any:
    match value:
        case {"$": "array", "entry": int(entry)}:
            return whole(_table(archive, entry)["values"])
        case {"$": "schema", "entry": int(entry), "columns": columns}:
            pairs = zip(_table(archive, entry).schema, _decoded(columns, archive), strict=True)
            return Schema(_column(field, notes) for field, notes in pairs)
        case {"$": "numbers", "shape": list(shape), "values": values}:
            return arrays.view(_decoded(values, archive)).reshape(shape)
        case {"$": "float", "value": str(spelt)}:
            return float(spelt)
        case {"$": "object", "items": dict(items)} | dict(items):
            return {key: _decoded(item, archive) for key, item in items.items()}
        case list(items):
            return [_decoded(item, archive) for item in items]
    return value


def _table(archive: zipfile.ZipFile, entry: int) -> pa.Table:
    table = pa.ipc.open_stream(archive.read(f"arrays/{entry}.arrows")).read_all()
    table.validate(full=True)
    return table


def _column(field: pa.Field, notes: dict[str, Any]) -> Column:
    spelling: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in notes.items()}
    own = {name: spelling.pop(name) for name in _COLUMN_FIELDS}
    return Column(field.name, field.type, spelling=Spelling(**spelling), **own)
