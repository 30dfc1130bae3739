"""Tables on which the step from a user's values to the gates once went wrong without a word."""

import json

import numpy as np
import pandas as pd
import pytest

import hdlgen as package
from tests.circuit.test_statement import follow

pytestmark = pytest.mark.slow
RULES = ("--method", "rules", "--max-gates", 100)


@pytest.fixture
def build(hdlgen, tmp_path):
    def run(columns, sick, *flags):
        table = pd.DataFrame(columns).assign(outcome=np.where(sick, "admit", "home"))
        table.to_csv(tmp_path / "t.csv", index=False)
        return hdlgen("build", tmp_path / "t.csv", "-o", tmp_path / "out", "--json", *flags)

    return run


def decades(seed, rows=600):
    return (10 ** np.random.default_rng(seed).uniform(1, 7, rows)).round(1)


def test_a_label_that_turns_low_in_six_decades(build, tmp_path):
    ran = build({"load": decades(0)}, decades(0) >= 200, *RULES)
    fresh = decades(1, 5000)
    admitted = package.load(tmp_path / "out").predict(fresh[:, None]) == "admit"
    assert np.mean(admitted == (fresh >= 200)) >= 0.99
    assert "share one code" not in ran.err


def test_a_score_finds_that_label_too(build):
    ran = build({"load": decades(0)}, decades(0) >= 200, "--method", "score")
    assert ran.json["circuit"]["accuracy"] >= 0.97 and ran.json["float"]["accuracy"] > 0.85


def test_a_coarse_range_is_warned_of_and_shows_against_the_float_reference(build):
    ran = build({"load": decades(0)}, decades(0) >= 200, *RULES, "--range", "lo*=0:1e7:2e3")
    assert "share one code" in ran.err and "--range load=" in ran.err
    assert ran.json["circuit"]["accuracy"] < 0.92 and ran.json["float"]["accuracy"] > 0.97


def test_a_rule_far_below_the_largest_values_is_the_whole_circuit(build, tmp_path):
    hcg = decades(0) / 100
    ran = build({"hcg": hcg}, hcg >= 25, *RULES, "--rule", "hcg >= 25 => admit")
    assert ran.json["scorecard"] == ["If hcg >= 25: admit. Otherwise:", "Always home."]
    assert ran.json["costs"]["rules"]["without"]["accuracy"] > 0.9
    assert ran.json["circuit"]["auc"] == 1 and ran.json["circuit"]["brier"] < 0.01
    probes = np.array([[0], [24.9], [np.nextafter(25, 0)], [25], [1e9]])
    assert list(package.load(tmp_path / "out").predict(probes)) == ["home"] * 3 + ["admit"] * 2


def test_fractions_of_whole_degrees_are_refused_and_a_blank_is_counted(build, hdlgen, tmp_path):
    temp = np.arange(200) % 7 + 35
    build(
        {"age": np.arange(200) % 60, "temp": temp},
        temp > 38,
        *RULES,
        "--rule",
        "temp > 38 => admit",
    )
    (new := tmp_path / "new.csv").write_text("age,temp\n50,37.5\n50,38.9\n50,\n")
    ran = hdlgen("predict", tmp_path / "out", new)
    assert ran.code == 2 and "line 3: column 'temp' holds 38.9" in ran.err
    assert "1 of 3 cells is missing" in ran.err and "--range temp=35:41:0.1" in ran.err
    ran = hdlgen("explain", tmp_path / "out", new, "--row", 0)
    assert ran.code == 0 and "is missing" not in ran.err
    assert "line 3: column 'temp'" in hdlgen("explain", tmp_path / "out", new, "--row", 1).err
    new.write_text("age,temp\n50,37.5\n50,39.5\n")
    ran = hdlgen("predict", tmp_path / "out", new)
    assert ran.out.split() == ["prediction", "home", "admit"] and "2 of 2 values are fr" in ran.err


def test_every_file_states_tenths_and_a_sentinel_alike(build, hdlgen, tmp_path):
    rng = np.random.default_rng(0)
    urea = np.append([1.2, 7.6], rng.uniform(1.2, 40, 298).round(1))
    glucose = np.where(rng.random(300) < 0.2, -200, rng.integers(60, 200, 300))
    table = pd.DataFrame({"urea": urea, "glucose": glucose})
    ran = build(table, (urea >= 7.6) & (glucose > 100), *RULES, "--missing", -200)
    codes = hdlgen("encode", tmp_path / "out", tmp_path / "t.csv", "--json").json["codes"]
    for name in ("circuit.v", "scorecard.txt"):
        text = (tmp_path / "out" / name).read_text()
        assert follow(text, table).to_numpy().tolist() == [row[:-1] for row in codes]
        assert all(line in text for line in ran.json["encoding"]["ports"].values())
    assert "A cell is missing if it is empty, or if urea is -200, or glucose is -200." in text


def test_a_table_with_more_columns_than_rows(build):
    genes = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 400)).round(3)).add_prefix("g ")
    ran = build(genes, genes["g 7"] + genes["g 300"] > 0, *RULES, "--rule", "g 9 > 9 => admit")
    read = set(genes) - set(ran.json["unread_columns"])
    assert {"g 7", "g 300", "g 9"} <= read and len(read) <= 8
    assert list(ran.json["encoding"]["ports"]) == [f"g_{n}" for n in range(400)]


@pytest.mark.parametrize(
    ("flags", "blamed"),
    [
        (("--max-gates", 0, "--range", "x=0:100"), "with --max-gates,"),
        (("--max-gates", 50, "--monotone", "x:down:admit"), "with --monotone,"),
        (("--rule", "x >= 0 => home"), "with --rule,"),
    ],
)
def test_a_constraint_that_leaves_a_constant_is_named(build, tmp_path, flags, blamed):
    x = np.arange(60)
    ran = build({"x": x}, x > 20, "--method", "rules", *flags)
    assert ran.code == 2 and blamed in json.loads(ran.out)["error"]
    assert not (tmp_path / "out" / "model.json").exists()


def test_a_recall_floor_that_only_a_constant_meets_is_named(build):
    smoker, is_unusual = np.arange(200) % 2, np.arange(200) % 5 == 0
    ran = build({"smoker": smoker}, smoker != is_unusual, *RULES, "--min-recall", "admit=0.95")
    assert ran.code == 2 and "with --min-recall," in ran.err and "'admit' for every row" in ran.err
