"""The sample scorecard admits on two of: age >= 65, urea >= 8, systolic < 110."""

import numpy as np
import pandas as pd
import pytest

from hdlgen import InputError, evaluate, explain, verify, write_report
from tests.samples import scorecard

ROWS = pd.DataFrame(
    {
        "age": [20, 64, 65, 79, 80, None],
        "urea": [2, 9, 9, 2, 9, 2],
        "systolic": [150] * 6,
        "sex": ["f", "m", "f", "f", "m", "m"],
    },
    index=list("uvwxyz"),
)
LABELS = ["home", "admit", "admit", "home", "admit", "home"]
TRUE_RULE = "age >= 65 and urea >= 8 => admit"


@pytest.mark.parametrize("row", [ROWS.loc["w"], dict(ROWS.loc["w"]), ROWS[2:3], [65, 9, 150]])
def test_explain_takes_a_row_in_any_form(scorecard_folder, row):
    found = explain(scorecard_folder, row)
    assert (found.prediction, found.status, list(found.reason)) == (
        "admit",
        "proved",
        ["age", "urea"],
    )
    assert "age from 65 to 64" in repr(found)


def test_verify_a_circuit_with_no_folder():
    circuit = scorecard()
    assert verify(circuit, rules=TRUE_RULE, monotone=["age:up:admit"], equals=scorecard())
    found = verify(circuit, [TRUE_RULE], ignores="urea", robust=ROWS, error={"age": 1})
    assert [each.status for each in found.properties] == ["proved", "refuted", "refuted"]
    assert not found and found.properties[2].details["fragile_rows"] == [1, 2]
    assert len(set(circuit.predict(pd.DataFrame(found.counterexample)))) == 2


def test_running_out_of_time_names_the_parameter(scorecard_folder):
    assert "; seconds allows longer" in repr(verify(scorecard_folder, TRUE_RULE, seconds=1e-9))


def test_evaluate_by_bands_and_crossed(scorecard_folder):
    bands = evaluate(scorecard_folder, ROWS, LABELS, by="age:65,80")
    assert (bands.accuracy, bands.auc) == (5 / 6, None)
    counts = {"below 65": 2, "65 to below 80": 2, "80 or more": 1, "(missing)": 1}
    assert [(name, part.rows) for name, part in bands.subgroups.items()] == list(counts.items())
    crossed = evaluate(scorecard_folder, ROWS, LABELS, by=["sex", "urea:5"]).as_dict()
    assert crossed["by"] == ["sex", "urea"] and len(crossed["subgroups"]) == 4
    part = crossed["subgroups"]["sex = m, urea = 5 or more"]
    assert (part["accuracy"], part["levels"]) == (0.5, {"sex": "m", "urea": "5 or more"})
    array = ROWS.iloc[:, :3].to_numpy(float)
    given = evaluate(scorecard_folder, array, np.array(LABELS), by=list("aabbcc"), groups=ROWS.sex)
    assert (list(given.subgroups), given.groups) == (["a", "b", "c"], 2)


def test_bands_from_pandas_keep_their_order(scorecard_folder):
    bands = pd.cut(ROWS.age, [0, 9, 64, 100], labels=["child", "young", "old"])
    found = evaluate(scorecard_folder, ROWS, LABELS, by=bands)
    assert list(found.subgroups) == ["young", "old", "(missing)"]


def test_a_report_of_a_circuit(tmp_path):
    path = write_report(scorecard(), tmp_path / "page.html", ROWS, LABELS, by="sex")
    assert "By sex" in path.read_text() and "holds no data rows" in path.read_text()


def test_mistakes_are_named(scorecard_folder):
    for call, message in (
        (lambda c: explain(c, ROWS), "one row, not 6"),
        (lambda c: explain(c, {"age": 3}), "lacks columns"),
        (lambda c: explain([c], [1, 2, 3]), "must be a Circuit"),
        (lambda c: verify(c), "name a property"),
        (lambda c: verify(c, TRUE_RULE, seconds=0), "above 0"),
        (lambda c: evaluate(c, "rows.csv"), "not a path"),
        (lambda c: evaluate(c, ROWS), "give them as y"),
        (lambda c: evaluate(c, ROWS, LABELS[1:]), "each of 6 rows"),
        (lambda c: evaluate(c, ROWS, ["ill"] * 6), "no class 'ill'"),
        (lambda c: evaluate(c, ROWS, LABELS, by="age:80,65"), "rising numbers"),
        (lambda c: evaluate(c, ROWS, LABELS, by="sex:1"), "bands need numbers"),
        (lambda c: evaluate(c, ROWS, LABELS, by=["sex", "sex"]), "twice"),
        (lambda c: write_report(c, c / "model.json"), "choose another"),
    ):
        with pytest.raises(InputError, match=message):
            call(scorecard_folder)
