"""The columns of a pipeline that are not features, and what steps may do with them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from scaleprep.errors import ScaleprepError, listing

if TYPE_CHECKING:
    from scaleprep.steps.base import Step


@dataclass(frozen=True)
class Roles:
    target: str | None
    keep: tuple[str, ...]
    sources: tuple[str, ...]
    """The columns that the target is made from, directly or through others."""
    renamed: tuple[str, ...]
    """The earlier names of kept columns."""

    @classmethod
    def of(cls, steps: Sequence["Step"], target: str | None, keep: Sequence[str]) -> "Roles":
        sources = _ancestors(steps, [] if target is None else [target])
        return cls(target, tuple(keep), sources, _ancestors([s for s in steps if s.consumes], keep))

    @property
    def labels(self) -> tuple[str, ...]:
        """The columns that new data may lack."""
        return () if self.target is None else (self.target, *self.sources)

    @property
    def reserved(self) -> set[str]:
        """The columns that a step takes only if it names them."""
        return {*self.labels, *self.keep, *self.renamed}

    def remaining(self, names: Iterable[str]) -> list[str]:
        """The columns that come out. A source would give the target away, unless it is kept."""
        return [name for name in names if name in self.keep or name not in self.sources]

    def check(self, step: "Step", where: str) -> None:
        """Refuse a step that would spoil a column that is no feature, or leak the target."""
        for name in step.selector.named:
            if step.only_reads and name not in step.origins:
                continue
            if name in self.keep or (name == self.target and not step.edits_target):
                role = "is the target" if name == self.target else "is in keep"
                raise ScaleprepError(
                    f"{where} names {name!r}, which {role}, so this step may not change it. "
                    "Take it out of one or the other."
                )
            if name in self.sources and not (step.edits_target or step.only_moves):
                raise ScaleprepError(
                    f"{where} names {name!r}, from which the target {self.target!r} is made, so "
                    "it is not a feature. Take it out of the step."
                )
        for name, origins in step.origins.items():
            leaks = [origin for origin in origins if origin in self.labels]
            if leaks and name not in (*self.labels, *self.keep):
                raise ScaleprepError(
                    f"{where} makes {name!r} from {listing(leaks)}, which would give away the "
                    f"target {self.target!r}. Leave it out, put it in keep, or make it in an "
                    "earlier pipeline."
                )
            if name in self.sources and len(leaks) < len(origins):
                raise ScaleprepError(
                    f"{where} makes {name!r} anew, after the target was made from it. Choose "
                    "another name."
                )

    def check_consulted(self, step: "Step", names: Iterable[str]) -> None:
        """Refuse a step that goes by a source of the target, as in Impute's `by`."""
        if leaks := [name for name in names if name in self.sources]:
            raise ScaleprepError(
                f"{type(step).__name__} goes by {listing(leaks)}, which would give away the "
                f"target {self.target!r}. Choose other columns."
            )


def _ancestors(steps: Sequence["Step"], names: Sequence[str]) -> tuple[str, ...]:
    found = dict.fromkeys(names)
    for step in reversed(steps):
        for name, origins in reversed([*step.origins.items()]):
            if name in found:
                found |= dict.fromkeys(origins)
    return tuple(name for name in found if name not in names)
