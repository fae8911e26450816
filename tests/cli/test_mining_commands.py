import json

import scaleprep as sp
from scaleprep.cli import run
from tests.helpers import as_dict

PEOPLE = "role,sex,note\n" + "wife,f,x\n" * 59 + "wife,m,\x1b[31m\n" + "husband,m,x\n" * 40


def test_itemsets_and_rules(file, tmp_path, capsys):
    baskets = str(file("tea milk\nmilk tea jam\ntea\n", "baskets.dat"))
    assert run(["frequent-itemsets", baskets, "--min-support", "0.5", "--kind", "closed"]) == 0
    assert "milk & tea" in capsys.readouterr().out
    for name, items in (("out.csv", "milk & tea"), ("out.parquet", ["milk", "tea"])):
        assert run(["frequent-itemsets", baskets, "--min-count=2", "-o", f"{tmp_path}/{name}"]) == 0
        assert items in as_dict(tmp_path / name)["items"]
    capsys.readouterr()
    pairs = str(file("order,what\n1,tea\n2,tea\n1,milk\n"))
    assert (
        run(
            ["association-rules", pairs, "--min-count=1", "--basket=order", "--item=what", "--json"]
        )
        == 0
    )
    (rule,) = json.loads(capsys.readouterr().out)
    assert (rule["antecedent"], rule["conviction"]) == (["milk"], "Infinity")


def test_forbidden_itemsets_show_their_rows(file, tmp_path, capsys):
    people = str(file(PEOPLE))
    assert run(["forbidden-itemsets", people, "--max-lift", "0.1"]) == 0
    assert capsys.readouterr().out == (
        "role=wife & sex=m  (lift 0.0407, 1 row)\n    row 59: wife, m, \\x1b[31m\n"
    )
    assert run(["forbidden-rows", people, "--max-lift=0.1", "-o", f"{tmp_path}/flagged.csv"]) == 0
    assert as_dict(tmp_path / "flagged.csv")["forbidden"] == [row == 59 for row in range(100)]


def test_repair_writes_the_table_its_changes_and_a_page(file, tmp_path, capsys):
    command = [
        "repair",
        str(file(PEOPLE)),
        "--max-lift=0.1",
        "--target=role",
        "-o",
        f"{tmp_path}/out",
    ]
    command += ["--changes", f"{tmp_path}/changes.csv", "--review"]
    assert run([*command, f"{tmp_path}/review.txt"]) == 1
    assert run([*command, f"{tmp_path}/out/review.html"]) == 1
    assert not (tmp_path / "out").exists()
    assert run([*command, f"{tmp_path}/review.html"]) == 0
    assert "1 cell changed in 1 row" in capsys.readouterr().out
    assert not len(sp.forbidden_itemsets(tmp_path / "out", 0.1))
    assert as_dict(tmp_path / "changes.csv")["row"] == [59]
    assert "role=wife &amp; sex=m" in (tmp_path / "review.html").read_text()
