"""Work that outlives its process: each file's summaries, and the passes that a job has finished."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from scaleprep.engine import graphs
from scaleprep.engine.fingerprints import Fingerprints, are_files, file_of, identity
from scaleprep.engine.incremental import Cache
from scaleprep.engine.plan import Plan
from scaleprep.engine.program import Program, Tap
from scaleprep.errors import ScaleprepError
from scaleprep.formats import progress
from scaleprep.formats.files import File, PathLike, locate
from scaleprep.formats.leftovers import beside
from scaleprep.formats.output import real
from scaleprep.formats.shelf import Shelf
from scaleprep.formats.source import steady_tasks

T = TypeVar("T")
R = TypeVar("R")
_cache: ContextVar[Cache | None] = ContextVar("cache of summaries", default=None)


@contextmanager
def cached(folder: PathLike) -> Iterator[None]:
    """Keep each file's summaries in a folder, so that later passes read only new or changed files.

    This serves statistics, quantiles, profiles and the first pass of a fit, within their usual
    error bounds. A file counts as unchanged while its path, size and time (or ETag) are.

    Args:
        folder: A folder or URL that the workers can also write. It is safe to delete.

    >>> import tempfile, scaleprep as sp
    >>> with tempfile.TemporaryDirectory() as folder, sp.cached(f"{folder}/cache"):
    ...     for day in (1, 2):
    ...         _ = sp.read({"x": [day]}).write(f"{folder}/days/{day}.parquet")
    ...         print(sp.statistics(f"{folder}/days")["mean"][0])
    1.0
    1.5
    """
    cache = Cache(_inside(folder, "_scaleprep-cache"))
    with ExitStack() as stack:
        stack.callback(_cache.reset, _cache.set(cache))
        stack.callback(steady_tasks.reset, steady_tasks.set(True))
        yield
    cache.tidy()


def resumable(folder: PathLike) -> AbstractContextManager[None]:
    """Keep the progress of a `with` block, and continue from it when the block is run again.

    Finished passes and finished parts of outputs are not done twice. If the input, the steps, the
    options of `read` or scaleprep's version have changed, it refuses. The progress is removed
    once the block succeeds.

    Args:
        folder: A folder or URL for this job alone.

    >>> import tempfile, scaleprep as sp
    >>> with tempfile.TemporaryDirectory() as folder, sp.resumable(f"{folder}/job"):
    ...     sp.Scale().fit_transform({"x": [1, 2]}).write(f"{folder}/ready")
    2
    """
    return progress.tracked(_inside(folder, "_scaleprep-progress"), resume=True)


def command_writing(output: PathLike, resume: bool) -> AbstractContextManager[None]:
    """A command's progress is beside its output, so that one that is killed can be resumed."""
    system, path = locate(output)
    return progress.tracked(Shelf(system, beside(real(system, path), "progress")), resume)


def _inside(folder: PathLike, name: str) -> Shelf:
    """Under a name that readers pass over, and that nothing of the user's has."""
    if not str(folder):
        raise ScaleprepError("The folder's path is empty. Name a folder.")
    system, path = locate(folder)
    return Shelf(system, f"{real(system, path)}/{name}")


def expect_files(what: str, files: Sequence[File]) -> None:
    if job := progress.current():
        job.expect(what, dict(map(identity, files)))


def expect(what: str, given: Mapping[str, object]) -> None:
    """Refuse to continue a job that was begun with something else."""
    if job := progress.current():
        prints = Fingerprints(with_build=False)
        job.expect(what, {name: prints.of(one) or "" for name, one in given.items()})


def key_of(plan: Plan, program: Program, *rest: object) -> str | None:
    """The fingerprint of some work on all of a plan's rows, if a job is keeping its progress."""
    job, pieces = progress.current(), plan.source.pieces
    if job is None:
        return None
    if job.last_source[0] is not pieces:  # There may be very many, and each pass has the same.
        job.last_source = pieces, Fingerprints().of(pieces) if are_files(pieces) else None
    work = program.columns, program.actions, program.outputs
    return job.last_source[1] and Fingerprints().of(
        work, rest, plan.source.schema, job.last_source[1]
    )


def scan(plan: Plan, taps: Sequence[Tap], label: str) -> list[Any]:
    """A pass, or as little of it as has not been done before."""
    job, cache = progress.current(), _cache.get()
    summaries = [tap.summary for tap in taps]
    key = job and key_of(plan, Program.of(plan, taps), summaries)
    results: list[Any] | None = job.get(key) if job and key else None
    if results is not None:
        files = {file: None for file in map(file_of, plan.source.pieces) if file}
        graphs.run_tasks(File.require_unchanged, list(files), "")
        return results
    by_file = cache and plan.source.pieces and are_files(plan.source.pieces)
    results = (cache.scan if cache and by_file else graphs.scan)(plan, taps, label)
    if job and key:
        job.put(key, results)
    return results


def run_surveys(function: Callable[[T], R], items: Sequence[T], label: str) -> list[R]:
    """`run_tasks` for readers, which settle the kinds of text by surveying spans of it."""
    job, cache = progress.current(), _cache.get()
    if not (job or cache) or not isinstance(function, partial) or not any(map(file_of, items)):
        return graphs.run_tasks(function, items, label)
    # The function's own arguments only say where the parsed copy goes, and in what chunks.
    prints, texts = Fingerprints(), [getattr(item, "text", None) for item in items]
    if cache and (names := cache.names(prints, label, function.func, [[one] for one in items])):
        cache.used.update(names)
        work = list(zip(names, texts, items, strict=True))
        return graphs.run_tasks(partial(_survey, cache.shelf, function), work, label)
    key, known = prints.of(function.func, items), list(dict.fromkeys(texts))
    results: list[R] | None = job.get(key, known) if job and key else None
    if results is None:
        results = graphs.run_tasks(function, items, label)
        if job and key:
            job.put(key, results, known)
    return results


def _survey(shelf: Shelf, function: Callable[[T], R], work: tuple[str, object, T]) -> R:
    name, text, span = work
    survey: R | None = shelf.get(name, [text])
    if survey is None:
        shelf.put(name, survey := function(span), [text])
    return survey
