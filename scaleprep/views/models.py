"""An evaluation, for a terminal."""

from typing import Any

from scaleprep.views.fits import plural
from scaleprep.views.terminal import shown, table

_MOST_CLASSES_IN_MATRIX = 15


def evaluation(figures: dict[str, Any]) -> str:
    skipped = f", skipping {figures['unlabelled']:,} with no class" if figures["unlabelled"] else ""
    lines = [
        f"Accuracy {figures['accuracy']:.2%} on {plural(figures['rows'], 'row')}{skipped}. "
        f"The commonest class alone would give {figures['baseline']:.2%}.",
        f"Balanced accuracy {figures['balanced_accuracy']:.2%}, AUC {figures['auc']:.4f}, "
        f"log loss {figures['log_loss']:.4f}.",
    ]
    if figures["folds"]:
        lines.append(f"By fold: {', '.join(f'{one:.2%}' for one in figures['folds'])}.")
    rows = [
        [shown(name), count, *(share and round(share, 4) for share in shares)]
        for name, count, *shares in map(dict.values, figures["per_class"])
    ]
    lines += ["", table(list(figures["per_class"][0]), rows)]
    if len(rows) <= _MOST_CLASSES_IN_MATRIX:
        names = [row[0] for row in rows]
        matrix = ([name, *own] for name, own in zip(names, figures["confusion"], strict=True))
        lines += ["", table(["true \\ predicted", *names], matrix)]
    return "\n".join(lines)
