"""Commands that train, apply and score classifiers."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import scaleprep as sp
from scaleprep.cli.shared import (
    READING,
    RUNNING,
    Inputs,
    Json,
    OptionalOutput,
    Output,
    Reading,
    Running,
    Texts,
    app,
    assigned,
    print_json,
    sources,
    split,
)
from scaleprep.cli.tables import check_output, report_written
from scaleprep.errors import ScaleprepError
from scaleprep.views.terminal import printable

if TYPE_CHECKING:
    from scaleprep.pipeline import Pipeline


@app.command
def train(
    *data: str,
    target: str | None = None,
    recipe: str | None = None,
    classifier: Literal["partitioned", "naive-bayes", "neighbors"] | None = None,
    estimator: str | None = None,
    combine: Literal["average", "vote", "weighted", "stack"] | None = None,
    members: int | None = None,
    k: Annotated[int | None, Parameter(name=["--k", "-k"])] = None,
    seed: int | None = None,
    keep: Texts = None,
    folds: int | None = None,
    save: Annotated[str | None, Parameter(name=["--save", "--output", "-o"])] = None,
    overwrite: bool = False,
    inputs: Inputs = None,
    json: Json = False,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """Fit a classifier, after a recipe's steps if there is one.

    Args:
        data: Files, folders, globs or URLs. A recipe may come first.
        target: The column of classes, unless the recipe names it.
        recipe: A TOML file of steps, which may end in a classifier.
        classifier: The default is partitioned, with boosted trees.
        estimator: For partitioned, a scikit-learn classifier such as LogisticRegression.
        combine: For partitioned, how members answer together. The default is average.
        members: For partitioned, how many members. The default is up to 4.
        k: For neighbors, how many. The default is 5.
        seed: Another number gives other draws and folds.
        keep: Columns not to learn from, such as identifiers, separated by commas.
        folds: Also cross-validate, with so many folds.
        save: Save the model here, for predict and evaluate.
        overwrite: Replace the saved model if it exists.
        json: Print JSON.
    """
    from scaleprep import store

    if recipe is None and data and data[0].endswith(".toml"):
        recipe, data = data[0], data[1:]
    loaded = (
        sp.Recipe.load(recipe, inputs=assigned(inputs))
        if recipe
        else sp.Recipe(sp.Pipeline([]), None, {})
    )
    if (target := target or loaded.target) is None:
        raise ScaleprepError("Name the column of classes with --target.")
    given = {"estimator": estimator, "combine": combine, "members": members, "k": k}
    arguments = {name: value for name, value in given.items() if value is not None}
    model = _ending_in(loaded.pipeline, classifier, arguments, seed, split(keep) or [])
    with running.applied():
        dataset = loaded.read(list(data) or None, **reading.options())
        if save is not None:
            store.require_replaceable(dataset._destination(save, False, overwrite))
        scores = (
            None
            if folds is None
            else sp.cross_validate(model, dataset, target, folds, seed=seed or 0)
        )
        model.fit(dataset, target)
    if save is not None:
        model.save(save, overwrite)
    if json:
        validation = scores and scores.to_dict()
        print_json(model.summary().to_dict() | {"cross_validation": validation, "saved": save})
        return
    print(model.summary(), *([] if scores is None else [scores]), sep="\n\n")
    print(f"Saved the model to {printable(save)}" if save else "Nothing was saved. Add -o PATH.")


def _ending_in(
    pipeline: "Pipeline",
    name: str | None,
    arguments: dict[str, Any],
    seed: int | None,
    keep: list[str],
) -> "Pipeline":
    from scaleprep.steps.classifier import Classifier
    from scaleprep.steps.classifiers import SHORT_NAMES, as_classifier

    steps = list(pipeline.steps)
    if not steps or not isinstance(steps[-1], Classifier):
        use = SHORT_NAMES[name or ("neighbors" if "k" in arguments else "partitioned")]
        seeded = {"seed": seed} if seed is not None and name != "naive-bayes" else {}
        steps.append(as_classifier({"use": use, **arguments, **seeded}))
    elif name or arguments:
        raise ScaleprepError("The recipe ends in a classifier. Set its options there.")
    return sp.Pipeline(steps, keep=[*pipeline.keep, *keep])


@app.command
def predict(
    model: str,
    /,
    *data: str,
    output: Output,
    probabilities: bool = False,
    overwrite: bool = False,
    inputs: Inputs = None,
    json: Json = False,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """Write new data with a column of predictions.

    Args:
        model: A file from train.
        data: Files, folders, globs or URLs, read as the training data was.
        output: Write the result to this file or folder.
        probabilities: Add a column for the probability of each class.
        overwrite: Replace the output if it exists.
        json: Print JSON.
    """
    from scaleprep.steps.classifier import predicted

    fitted = sp.load(model, inputs=assigned(inputs))
    with running.applied():
        dataset = sp.read(sources(data), **reading.options())
        check_output(dataset, output, overwrite)
        result = predicted(fitted._chain, dataset, probabilities)
        report_written(result.write(output, overwrite), len(result.schema), output, json)


@app.command
def evaluate(
    model: str,
    /,
    *data: str,
    output: OptionalOutput = None,
    overwrite: bool = False,
    inputs: Inputs = None,
    json: Json = False,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """Score a model on labelled data.

    Args:
        model: A file from train.
        data: Files, folders, globs or URLs, read as the training data was.
        output: Write the figures of each class to this file.
        overwrite: Replace the output if it exists.
        json: Print JSON.
    """
    fitted = sp.load(model, inputs=assigned(inputs))
    with running.applied():
        dataset = sp.read(sources(data), **reading.options())
        if output is not None:
            check_output(dataset, output, overwrite)
        scores = sp.evaluate(fitted, dataset)
        if output is not None:
            sp.read(scores.per_class).write(output, overwrite)
    if json:
        print_json(scores.to_dict())
    else:
        print(scores)
