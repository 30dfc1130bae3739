"""The sample scorecard admits on two of: age >= 65, urea >= 8, systolic < 110."""

import pytest

from hdlgen import export
from tests.samples import difference, scorecard

TRUE_RULE = "age >= 65 and urea >= 8 => admit"


@pytest.fixture
def rows(tmp_path):
    (tmp_path / "rows.csv").write_text("age,urea,systolic\n20,2,150\n64,9,150\n")
    return tmp_path / "rows.csv"


@pytest.mark.parametrize(
    ("flags", "code", "status", "shown"),
    [
        (["--rule", TRUE_RULE], 0, "proved", "age: values 0 to below 128"),
        (["--rule", "age >= 65 => admit"], 1, "refuted", "gets home"),
        (["--rule", "age > 65 and age < 5 => admit"], 2, "unknown", "can never hold"),
        (["--rule", "age > 900 and urea > 8 => admit"], 0, "proved", "only by values beyond"),
        (["--rule", TRUE_RULE, "--seconds", "1e-9"], 4, "unknown", "out of time"),
        (["--monotone", "systolic:down:admit"], 0, "proved", "lowering systolic"),
        (["--monotone", "age:down:admit", "--rule", TRUE_RULE], 1, "refuted", "with age = 64"),
        (["--ignores", "urea"], 1, "refuted", "but with urea = "),
    ],
)
def test_verdicts(hdlgen, scorecard_folder, flags, code, status, shown):
    ran = hdlgen("verify", scorecard_folder, *flags)
    assert (ran.code, shown in ran.out) == (code, True), ran
    answer = hdlgen("verify", scorecard_folder, *flags, "--json").json
    assert (answer["status"], bool(answer["counterexample"])) == (status, status == "refuted")
    assert all(list(row) == ["age", "urea", "systolic"] for row in answer["counterexample"])


def test_robustness(hdlgen, scorecard_folder, rows):
    flags = ["verify", scorecard_folder, "--robust", rows, "--error", "2%", "--json"]
    assert hdlgen(*flags).json["fragile_rows"] == [1]
    assert hdlgen(*flags, "--row", 0).json["status"] == "proved"
    assert "from 0 to 1" in hdlgen(*flags, "--row", 2).err


def test_a_file_of_properties(hdlgen, scorecard_folder, rows, tmp_path):
    export(scorecard(oldest=66), tmp_path / "later", ["aiger"])
    file = tmp_path / "properties.txt"
    lines = ["# ours", "", TRUE_RULE, "monotone: age:up:admit", "robust rows.csv urea=0.5"]
    file.write_text("\n".join([*lines, "equals out", "equals later"]))
    answer = hdlgen("verify", scorecard_folder, "--file", file, "--json").json
    assert [each["status"] for each in answer["properties"]] == ["proved"] * 4 + ["refuted"]
    assert answer["counterexample"][0]["age"] == 65
    file.write_text("ignores age\nignore urea\n")
    ran = hdlgen("verify", scorecard_folder, "--file", file)
    assert ran.code == 2 and "line 2" in ran.err and "did you mean 'ignores'" in ran.err


def test_a_regression(hdlgen, tmp_path):
    export(difference(), tmp_path, ["aiger"])
    true = [
        "--monotone",
        "a:up",
        "--monotone",
        "b:down",
        "--rule",
        "a >= 2 and b < 1 => value >= 7",
    ]
    assert hdlgen("verify", tmp_path, *true).code == 0
    assert hdlgen("verify", tmp_path, "--monotone", "b:up").code == 1
    assert hdlgen("verify", tmp_path, "--rule", "a >= 2 and b < 1 => value > 7").code == 1


def test_a_property_is_needed(hdlgen, scorecard_folder):
    assert "name a property" in hdlgen("verify", scorecard_folder).err
