"""Steps in a row, fitted together."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from scaleprep import store
from scaleprep.dataset import Data
from scaleprep.errors import ScaleprepError
from scaleprep.formats.files import PathLike
from scaleprep.formats.source import Options
from scaleprep.reading import Training
from scaleprep.selectors import as_names
from scaleprep.steps.base import Step, step_from_plain
from scaleprep.steps.chain import ALL, Chain, Link
from scaleprep.steps.classifier import Classifier, Predicting
from scaleprep.steps.join import give_inputs
from scaleprep.steps.showing import Showing

if TYPE_CHECKING:
    from scaleprep.adapter import PipelineTransformer


class Pipeline(Showing, Predicting):
    """Steps that each learn from the output of those before, in as few passes as can be.

    Args:
        steps: The steps in order. After a fit, each shows what it learned.
        keep: Columns to carry along unchanged, such as identifiers.

    >>> import scaleprep as sp
    >>> prep = Pipeline([sp.Impute("median"), sp.Discretize(bins=2), sp.OneHot()], keep=["id"])
    >>> table = {"id": [7, 8, 9], "x": [1.0, None, 5.0], "c": ["a", "b", "a"]}
    >>> prep.fit_transform(table).to_arrow().to_pydict()
    {'id': [7, 8, 9], 'x': [0, 0, 1], 'c=a': [True, False, True], 'c=b': [False, True, False]}
    >>> prep.passes_, prep.steps[0].fills_
    (1, {'x': 1.0, 'c': 'a'})
    """

    def __init__(self, steps: Iterable[Step], *, keep: str | Sequence[str] | None = None) -> None:
        self.steps = list(steps) if isinstance(steps, Iterable) else [steps]
        self.keep = as_names(keep)
        for step in self.steps:
            if not isinstance(step, Step):
                raise ScaleprepError(
                    f"A pipeline is a list of steps such as sp.Scale(), and {step!r} is not one."
                )
        if len(set(map(id, self.steps))) < len(self.steps):
            raise ScaleprepError("A step is in the pipeline twice. Make a new one for each place.")
        if any(isinstance(step, Classifier) for step in self.steps[:-1]):
            raise ScaleprepError("A classifier can only end a pipeline. Move it after the steps.")

    def to_sklearn(self) -> "PipelineTransformer":
        """A copy as a scikit-learn transformer of arrays and data frames, fitted if this is.

        >>> import scaleprep as sp
        >>> prep = Pipeline([sp.Impute("median"), sp.Scale("minmax")]).to_sklearn()
        >>> prep.fit_transform([[0.0], [None], [1.0], [4.0]]).ravel().tolist()
        [0.0, 0.25, 0.25, 1.0]
        """
        from scaleprep.adapter import PipelineTransformer

        return PipelineTransformer.of(self)

    def _copy(self) -> "Pipeline":
        """The same steps, not fitted."""
        return Pipeline(map(replace, self.steps), keep=self.keep)

    @property
    def _steps(self) -> list[Step]:
        return self.steps

    @property
    def _keep(self) -> list[str]:
        return self.keep

    def __getitem__(self, index: int) -> Step:
        return self.steps[index]

    def __repr__(self) -> str:
        return f"Pipeline({self.steps!r}{f', keep={self.keep!r}' if self.keep else ''})"


def load(path: PathLike, *, inputs: Mapping[str, Data] | None = None) -> Any:
    """Open a fitted pipeline or step that `save` wrote. No code in the file is ever run.

    `inputs` replaces the tables of `Join` steps, by name.

    >>> import tempfile, scaleprep as sp
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     Pipeline([sp.Scale("minmax")]).fit({"x": [0, 4]}).save(f"{folder}/prep.scaleprep")
    ...     load(f"{folder}/prep.scaleprep").transform({"x": [1]}).to_arrow()["x"].to_pylist()
    [0.25]
    """
    content = store.load(path)
    try:
        links = tuple(map(_link, content["steps"]))
        if any(link.learned.keys() not in (link.columns.keys(), {ALL}) for link in links):
            raise ValueError("a step's columns and its learned values differ")
        options = Options(**content["read"])
        training = Training(content["schema"], options, content["only_these_columns"])
        steps = [replace(link.step) for link in links]
        loaded = steps[0] if content["alone"] else Pipeline(steps, keep=content["keep"])
        keep = tuple(content["keep"])
        loaded._adopt(Chain(links, training, content["target"], content["passes"], keep))
    except store.MALFORMED as error:
        raise store.damaged(path, error) from None
    except ScaleprepError as error:
        raise ScaleprepError(
            f"{path} may be from a newer release of scaleprep, or have a step of your own that is "
            f"not imported yet. {error}"
        ) from None
    for own in (steps, [link.step for link in links]):
        give_inputs(own, inputs or {})
    return loaded


def _link(stored: dict[str, Any]) -> Link:
    step = step_from_plain(stored["step"])
    learned = {name: step.restored(one) for name, one in stored["learned"].items()}
    return Link(step, stored["columns"], learned)
