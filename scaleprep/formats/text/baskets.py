"""Basket files: no header, and the items of one basket on each line."""

from scaleprep.formats.source import Options, Wanted
from scaleprep.formats.text.layout import Layout, first_position
from scaleprep.formats.text.rows import Dialect
from scaleprep.formats.text.stream import Text


def layout_of(text: Text, options: Options) -> Layout:
    start, head = first_position(text, options.skip)
    separator = options.separator or next((one for one in ",;\t" if one in head), " ")
    dialect = Dialect(separator, quotes_protect=False, keeps_blanks=True)
    name = options.names[0] if options.names else "items"
    return Layout(text, dialect, start, (name,), declared={name: Wanted("items")})
