"""Self-contained HTML pages. Everything that a template is given is escaped."""

from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from scaleprep.errors import ScaleprepError
from scaleprep.formats.files import File, PathLike
from scaleprep.formats.output import Destination
from scaleprep.views import charts, numerals
from scaleprep.views.fits import plural
from scaleprep.views.reports import is_page
from scaleprep.views.terminal import printable, shown


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("scaleprep.views"),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"shown": shown, "plural": plural}
    templates.filters |= {"label": numerals.label, "number": numerals.number}
    templates.filters |= {"share": numerals.share}
    templates.tests["plot"] = lambda chart: isinstance(chart, charts.Plot)
    templates.tests["heat_map"] = lambda chart: isinstance(chart, charts.HeatMap)
    templates.globals |= {"style": _inlined("page.css"), "script": _inlined("page.js")}
    return templates


def _inlined(name: str) -> dict[str, str]:
    """A file's text, and the hash by which the page's policy allows it and nothing else."""
    text = (files("scaleprep.views") / "templates" / name).read_text(encoding="utf-8")
    return {"text": Markup(text), "hash": b64encode(sha256(text.encode()).digest()).decode()}


def rendered(template: str, **content: Any) -> str:
    return _templates().get_template(f"{template}.html").render(content)


def destination(path: PathLike, overwrite: bool, inputs: Sequence[File] = ()) -> Destination:
    if not is_page(path):
        raise ScaleprepError(f"{path} is to hold a page, so end its name in .html.")
    return Destination.checked(path, is_folder=False, overwrite=overwrite, inputs=inputs)


def write(where: Destination, template: str, **content: Any) -> None:
    where.put(rendered(template, **content).encode())
