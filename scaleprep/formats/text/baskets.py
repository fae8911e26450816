"""Basket files: no header, and the items of one basket on each line."""

from scaleprep.formats.files import suffixes
from scaleprep.formats.source import Options, Wanted
from scaleprep.formats.text.layout import Layout, first_position
from scaleprep.formats.text.rows import Dialect
from scaleprep.formats.text.stream import Text


def layout_of(text: Text, options: Options) -> Layout:
    start, head = first_position(text, options.skip)
    separator = options.separator or _separator(head, suffixes(text.file.path)[0])
    quotes = '"' if options.quote is None else options.quote
    dialect = Dialect(separator, quotes, quotes_protect=False, keeps_blanks=True)
    name = options.names[0] if options.names else "items"
    return Layout(text, dialect, start, (name,), declared={name: Wanted("items")})


def _separator(head: str, extension: str) -> str:
    """The one in most lines. Spaces count for little, since items may hold them."""
    lines = [line.strip() for line in head.splitlines()]
    counts = {one: float(sum(one in line for line in lines)) for one in "\t;, "}
    usual = {".csv": ",", ".tsv": "\t"}.get(extension, " ")
    counts[" "] *= 0.1 * (usual == " ")
    return max(counts, key=counts.__getitem__) if any(counts.values()) else usual
