"""Choosing the reader for a set of files, and reading their headers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from scaleprep.errors import ScaleprepError, listing
from scaleprep.formats import arrow, parquet
from scaleprep.formats.files import File, format_of
from scaleprep.formats.source import Opened, Options, RunTasks, Source, Wanted
from scaleprep.formats.text import arff, baskets, delimited, excel, jsonl, layout
from scaleprep.formats.text.layout import Layout
from scaleprep.formats.text.stream import Text


def open_files(files: Sequence[File], options: Options, run: RunTasks) -> Opened:
    name = format_of(files, options.format)
    if name == "parquet":
        return already_typed(parquet.open_files(files, run))
    if name == "arrow":
        return already_typed([arrow.open_file(file) for file in files])
    if name == "jsonl":  # It has no header, so even the names take every row.
        texts = [Text.of(file, options.encoding) for file in files]
        return replace(already_typed(jsonl.sources(texts, run)), dates_are_text=True)
    layouts = [_layout(file, name, options) for file in files]
    names = Counter(name for one in layouts for name in one.names)
    for odd in (
        one for one in layouts if len(layouts) > 1 and {names[n] for n in one.names} == {1}
    ):
        other = layouts[odd is layouts[0]]
        raise ScaleprepError(
            f"{odd.text.file} has the columns {listing(odd.names)} and {other.text.file} has "
            f"{listing(other.names)}, with none in common. Leave one out with a glob or, if only "
            "some files have a header, give them all one."
        )
    return Opened(list(names), partial(delimited.sources, layouts), settles_kinds=True)


def _layout(file: File, name: str, options: Options) -> Layout:
    if name == "xlsx":
        return layout.layout_of(
            excel.Sheet(file, sheet=options.sheet), replace(options, separator=",")
        )
    text = Text.of(file, options.encoding)
    if name == "arff":
        return arff.layout_of(text)
    if name == "baskets":
        return baskets.layout_of(text, options)
    return layout.layout_of(text, options)


def already_typed(sources: list[Source]) -> Opened:
    def given(wanted: Mapping[str, Wanted], run: RunTasks, block_size: int) -> list[Source]:
        return sources

    schemas = {id(source.schema): source.schema for source in sources}  # Many files share one.
    return Opened(list({name: None for schema in schemas.values() for name in schema}), given)
