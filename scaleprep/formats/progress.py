"""What a job has finished so far, and what it was given, for the run that continues it."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import scaleprep
from scaleprep.errors import InputChanged, NoSpace, listing
from scaleprep.formats.leftovers import held
from scaleprep.formats.shelf import Shelf, writing


@dataclass(frozen=True)
class Published:
    """An output that the job put in place."""

    key: str | None
    """The fingerprint of its rows and layout."""
    rows: int
    files: list[tuple[int, str]]
    """Their sizes and stamps, which tell it from anything else at that path."""


@dataclass
class _Manifest:
    token: str = field(default_factory=lambda: uuid4().hex[:8])
    """Names the folders in which the job builds its outputs."""
    given: dict[tuple[str, int], str] = field(default_factory=dict)
    """As JSON, since it may list very many files and is stored again and again."""
    published: dict[str, Published] = field(default_factory=dict)


class Progress:
    """Nothing is written until there is something to keep.

    A run that does not `resume` ignores what it finds, and leaves nothing unless it is killed.
    """

    def __init__(self, shelf: Shelf, resume: bool, locks: ExitStack) -> None:
        self.shelf, self.resume, self._locks = shelf, resume, locks
        self._met: Counter[str] = Counter()
        self.begun = False
        self.last_source: tuple[object, str | None] = None, None
        """The pieces that were last read, and their fingerprint."""
        with writing(shelf):
            found = shelf.get("job") if resume else None
        self.continues = isinstance(found, _Manifest)
        self._manifest = found if isinstance(found, _Manifest) else _Manifest()
        self.earlier = dict(self._manifest.published)
        """What earlier runs published, and this one has not come to yet."""
        if self.continues:
            locks.enter_context(held(shelf))
            self.begun = True
        self.expect("version of scaleprep", {scaleprep.__version__: ""})

    @property
    def token(self) -> str:
        return self._manifest.token

    def expect(self, what: str, given: dict[str, str]) -> None:
        """Note what the job is given, by name, and refuse if an earlier run had something else."""
        slot = what, self._met[what]
        self._met[what] += 1
        earlier, now = self._manifest.given.get(slot), json.dumps(given)
        if earlier is None:
            self._manifest.given[slot] = now
            self._save()
        elif earlier != now:
            before = json.loads(earlier)
            names = [name for name in before | given if before.get(name) != given.get(name)]
            raise InputChanged(
                f"Cannot resume: the {what} changed since the job began "
                f"({listing(names, 3) if names else 'in order'}). Undo that, or start afresh: "
                f"leave out --resume, or delete {self.shelf}."
            )

    def get(self, name: str, known: Sequence[object] = ()) -> Any:
        return self.shelf.get(name, known) if self.continues else None

    def put(self, name: str, value: object, known: Sequence[object] = ()) -> None:
        self.begin()
        self.shelf.put(name, value, known)

    def publish(self, path: str, output: Published) -> None:
        if self.earlier.pop(path, None):
            # It was written again, so whatever read it back will see other files.
            given = self._manifest.given.items()
            self._manifest.given = {at: one for at, one in given if at[1] < self._met[at[0]]}
        self._manifest.published[path] = output
        with suppress(NoSpace):  # That must not come between two outputs that are both ready.
            self._save()

    def begin(self) -> None:
        if not self.begun:
            self.shelf.make()
            self._locks.enter_context(held(self.shelf))
            self.begun = True
            for name in self.shelf.listing().keys() - {"lock"}:
                self.shelf.remove(name)
            self._save()

    def _save(self) -> None:
        if self.begun:
            self.shelf.put("job", self._manifest)


_current: ContextVar[Progress | None] = ContextVar("progress of the job", default=None)


def current() -> Progress | None:
    return _current.get()


@contextmanager
def tracked(shelf: Shelf, resume: bool) -> Iterator[None]:
    progress, finished = None, False
    try:
        with ExitStack() as stack:
            progress = Progress(shelf, resume, stack)
            stack.callback(_current.reset, _current.set(progress))
            yield
        finished = True
    finally:
        if progress and progress.begun and (finished or not resume):
            with writing(shelf):
                shelf.remove()
