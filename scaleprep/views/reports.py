"""Reports that print as text, show as a page in notebooks, and are written as HTML or JSON."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from scaleprep.errors import ScaleprepError
from scaleprep.formats.files import File, PathLike
from scaleprep.formats.output import Destination
from scaleprep.views.terminal import Report, as_json


def is_page(path: PathLike) -> bool:
    return str(path).lower().endswith((".html", ".htm"))


def report_destination(path: PathLike, overwrite: bool, inputs: Sequence[File] = ()) -> Destination:
    if not is_page(path) and not str(path).lower().endswith(".json"):
        raise ScaleprepError(f"{path} is to hold a report, so end its name in .html or .json.")
    return Destination.checked(path, is_folder=False, overwrite=overwrite, inputs=inputs)


def framed(page: str, height: int = 720) -> str:
    """A page for a notebook. The frame keeps its styles, ids and script away from the notebook."""
    return (
        f'<iframe title="scaleprep report" sandbox="allow-scripts" srcdoc="{escape(page)}" '
        f'width="100%" height="{height}" style="border:0;resize:vertical"></iframe>'
    )


@dataclass(frozen=True, repr=False)
class PagedReport(Report, ABC):
    inputs: Sequence[File] = ()
    """The files that it is about, which it may not replace."""

    @abstractmethod
    def _page(self) -> str: ...

    def _repr_html_(self) -> str:
        return framed(self._page())

    def write(self, path: PathLike, overwrite: bool = False) -> None:
        """Write one page that works offline (.html), or what `to_dict` gives (.json)."""
        destination = report_destination(path, overwrite, self.inputs)
        destination.put((self._page() if is_page(path) else as_json(self.data)).encode())
