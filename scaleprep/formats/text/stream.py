"""A text file as UTF-8 bytes, whatever its compression and encoding."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa

from scaleprep.config import MB
from scaleprep.errors import ScaleprepError
from scaleprep.formats.files import File

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_SIGNATURES = {
    b"PAR1": "Parquet, not text. Set format='parquet'",
    b"PK\x03\x04": "a zip archive, not text. Unpack it or, for a workbook, set format='xlsx'",
    b"\xfd7zXZ": "xz-compressed. Unpack it first",
    b"\xd0\xcf\x11\xe0": "an old or encrypted workbook. Save it as .xlsx, with no password",
}


@dataclass(frozen=True)
class Text:
    """Positions count bytes of the decompressed UTF-8."""

    file: File
    compression: str | None = None
    encoding: str = "utf-8"

    @classmethod
    def of(cls, file: File, encoding: str | None) -> "Text":
        raw = cls(file, file.compression())
        if encoding is None:
            head = raw.head(MB)
            for signature, what in _SIGNATURES.items():
                if head.startswith(signature):
                    raise ScaleprepError(f"{file} is {what}.")
            # Beyond a plain head, UTF-8 is the one guess that cannot go wrong unnoticed.
            encoding = "utf-8" if head.isascii() and b"\0" not in head else _detected(head)
        try:
            name = codecs.lookup(encoding).name
            b"a".decode(name, "ignore")
        except LookupError:
            raise ScaleprepError(f"There is no encoding {encoding!r}. Try 'cp1252'.") from None
        return cls(file, raw.compression, "utf-8" if name == "utf-8-sig" else name)

    @property
    def splittable(self) -> bool:
        return self.compression is None and self.encoding == "utf-8"

    @contextmanager
    def open(self, position: int = 0) -> Iterator[pa.NativeFile]:
        with self.file.open() as stream:
            if self.splittable:
                stream.seek(position)
                yield stream
                return
            if self.compression:
                stream = pa.CompressedInputStream(stream, self.compression)
            try:
                stream = pa.transcoding_input_stream(stream, self.encoding, "utf-8")
                stream.read(position)
                yield stream
            except UnicodeError as error:
                raise ScaleprepError(
                    f"{self.file} is not valid {self.encoding} ({error}). Set encoding=, or save "
                    "it as UTF-8."
                ) from None

    def head(self, size: int) -> bytes:
        with self.open() as stream:
            return bytes(stream.read(size))

    def before_last(self, lines: int) -> int:
        """Where the last lines start. Blank ones do not count."""
        position = max(self.file.size - MB, 0) if self.splittable else 0
        tail = b""
        with self.open(position) as stream:
            while more := stream.read(MB):
                position, tail = position + max(len(tail) - MB, 0), tail[-MB:] + more
        found = re.finditer(rb"[^\r\n]+", tail)
        starts = [line.start() for line in found if line[0].strip(b" \t,;|")]
        return position + (starts[-lines] if lines <= len(starts) else 0)

    def line_at(self, position: int) -> int:
        """The number of the line that holds a position. It reads up to there, so is for errors."""
        line, last = 1, b""
        with self.open() as stream:
            while position and (data := stream.read(min(position, MB))):
                line += data.count(b"\n") + data.count(b"\r") - (last + data).count(b"\r\n")
                position, last = position - len(data), data[-1:]
        return line


def _detected(head: bytes) -> str:
    import chardet

    return chardet.detect(head, include_encodings=_ENCODINGS, max_bytes=MB)["encoding"] or "utf-8"
