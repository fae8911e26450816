import json

import scaleprep as sp
from scaleprep.cli import run
from tests.helpers import as_dict
from tests.models.tables import xor

RECIPE = """
target = "y"
[[step]]
use = "remove_misclassified"
classifier = { use = "neighbors_classifier", k = 3 }
[[step]]
use = "partitioned_classifier"
estimator = { use = "DecisionTreeClassifier", max_depth = 8 }
"""


def test_train_predict_and_evaluate(tmp_path, file, capsys):
    data, model = str(tmp_path / "xor.csv"), str(tmp_path / "model.scaleprep")
    sp.read(xor(900)).write(data)
    for options in (["--target=y", "--folds=2"], ["--recipe", str(file(RECIPE, "recipe.toml"))]):
        assert run(["train", data, *options, "-o", model, "--overwrite"]) == 0
        assert "held_out_accuracy" in capsys.readouterr().out
        assert run(["evaluate", model, data, "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["accuracy"] > 0.9
    new = file("x,color,noise\n2,red,\n2,green,\n")
    assert run(["predict", model, str(new), "-o", f"{tmp_path}/out.csv", "--probabilities"]) == 0
    assert as_dict(tmp_path / "out.csv")["prediction"] == ["yes", "no"]
    assert run(["evaluate", model, data]) == 0
    assert "true \\ predicted" in capsys.readouterr().out


def test_a_leak_and_a_wrong_option_are_said_in_a_line(file, capsys):
    data = str(file("copy,y\n" + "p,a\nq,b\n" * 60))
    assert run(["train", data, "--target=y", "--classifier=naive-bayes"]) == 0
    assert capsys.readouterr().err.startswith("Warning: The target 'y' is given away by 'copy'")
    assert run(["train", data, "--target=y", "--classifier=naive-bayes", "-k", "3"]) == 1
