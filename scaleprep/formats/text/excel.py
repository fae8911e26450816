"""A worksheet as CSV, so that its titles, header and kinds are found as any file's are."""

import csv
import datetime
import io
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from scaleprep.config import MB
from scaleprep.errors import ScaleprepError, listing, unknown
from scaleprep.formats.text.stream import Text

MOST_UNPACKED_BYTES = 2048 * MB


@dataclass(frozen=True)
class Sheet(Text):
    """Unlike other formats, a sheet is held in memory. Excel limits it to 1,048,576 rows."""

    sheet: str | None = None

    @property
    def splittable(self) -> bool:
        return False

    @contextmanager
    def open(self, position: int = 0) -> Iterator[pa.NativeFile]:
        self.file.require_unchanged()
        yield pa.BufferReader(pa.py_buffer(self._as_csv).slice(position))

    @cached_property
    def _as_csv(self) -> bytes:
        out = io.StringIO()
        csv.writer(out).writerows([_spelt(cell) for cell in row] for row in self._rows())
        return out.getvalue().encode()

    def _rows(self) -> list[Sequence[object]]:
        from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

        with self.file.open() as stream:
            packed = io.BytesIO(stream.read())
        try:
            if (
                sum(item.file_size for item in zipfile.ZipFile(packed).infolist())
                > MOST_UNPACKED_BYTES
            ):
                raise ScaleprepError(
                    f"{self.file} unpacks to over 2 GB, the limit. Save it as CSV."
                )
            packed.seek(0)
            book = CalamineWorkbook.from_filelike(packed)
            if self.sheet is not None and self.sheet not in book.sheet_names:
                raise unknown(f"sheet in {self.file} named", self.sheet, book.sheet_names)
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            sheets = [
                book.get_sheet_by_name(name, load_merged_cells=False)
                for name in ([self.sheet] if self.sheet else shown)
            ]
            filled = [sheet for sheet in sheets if sheet.height]
            if len(filled) > 1:
                names = listing(sheet.name for sheet in filled)
                raise ScaleprepError(f"{self.file} has the sheets {names}. Choose one with sheet=.")
            if not filled:
                return []
            above = (filled[0].start or [0])[0]  # `skip` counts the empty rows too.
            return [*[()] * above, *filled[0].to_python()]
        except (CalamineError, zipfile.BadZipFile) as error:
            raise ScaleprepError(
                f"{self.file} cannot be read as a workbook: {error}. Save it again as .xlsx, "
                "with no password."
            ) from None


def _spelt(cell: object) -> object:
    if isinstance(cell, float):
        if cell.is_integer() and abs(cell) < 2**53:
            return int(cell)
        # With three decimals, 1.234 could be taken for a thousand and more.
        return f"{cell!r}0" if repr(cell)[-4:-3] == "." else cell
    return cell.isoformat() if isinstance(cell, datetime.date | datetime.time) else cell
