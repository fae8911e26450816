"""Steps and pipelines as pages."""

from abc import ABC

from scaleprep.formats.files import PathLike
from scaleprep.steps.chain import ALL, Transformer
from scaleprep.views.fits import effect_of
from scaleprep.views.reports import framed


class Showing(Transformer, ABC):
    def write_report(self, path: PathLike, overwrite: bool = False) -> None:
        """Write an HTML page of what each step learned, with charts. Notebooks show the same.

        >>> import pathlib, tempfile, scaleprep as sp
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     sp.PCA().fit({"x": [1, 2, 4], "y": [5, 3, 4]}).write_report(f"{folder}/pca.html")
        ...     "Scree plot" in pathlib.Path(folder, "pca.html").read_text(encoding="utf-8")
        True
        """
        from scaleprep.views import pages

        pages.destination(path, overwrite, self._chain.files).put(self._page().encode())

    def _repr_html_(self) -> str | None:
        """None leaves a notebook with the plain text, which is all there is before a fit."""
        if "_fitted" not in vars(self):
            return None
        links = self._chain.links
        charted = any(link.step.pictures(link.columns.names, link.learned) for link in links)
        lines = sum(len(link.learned) + 4 for link in links)
        return framed(self._page(), 720 if charted else min(170 + 34 * lines, 720))

    def _page(self) -> str:
        from scaleprep.views.pages import rendered

        chain = self._chain
        steps = [
            {
                "name": type(link.step).__name__,
                "call": repr(link.step),
                "columns": len(link.columns),
                "pictures": link.step.pictures(link.columns.names, link.learned),
                "rows": [
                    {
                        "column": "all together"
                        if name == ALL and ALL not in link.columns
                        else name,
                        "learned": link.step.shown(learned),
                        "effect": effect_of(learned.get("effect", {})),
                    }
                    for name, learned in link.learned.items()
                ],
            }
            for link in chain.links
        ]
        return rendered("fitted", name=type(self).__name__, steps=steps, chain=chain)
