"""Self-contained HTML pages. Everything that a template is given is escaped."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import jinja2

from scaleprep.errors import ScaleprepError
from scaleprep.formats.files import File, PathLike
from scaleprep.formats.output import Destination
from scaleprep.views.fits import plural
from scaleprep.views.terminal import shown


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("scaleprep.views"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"shown": shown, "plural": plural}
    return templates


def rendered(template: str, **content: Any) -> str:
    return _templates().get_template(f"{template}.html").render(content)


def destination(path: PathLike, overwrite: bool, inputs: Sequence[File] = ()) -> Destination:
    if not str(path).lower().endswith((".html", ".htm")):
        raise ScaleprepError(f"{path} is to hold a page, so end its name in .html.")
    return Destination.checked(path, is_folder=False, overwrite=overwrite, inputs=inputs)


def write(where: Destination, template: str, **content: Any) -> None:
    where.put(rendered(template, **content).encode())
