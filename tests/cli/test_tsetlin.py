"""`hdlgen build --method tsetlin`, as a user runs it."""

import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from hdlgen.learn.tsetlin.pictures import tile
from hdlgen.synth import netlist


@pytest.fixture
def build(hdlgen, tmp_path):
    def run(data, *flags):
        if isinstance(data, pd.DataFrame):
            data.to_csv(path := tmp_path / "data.csv", index=False)
        else:
            np.savez(path := tmp_path / "data.npz", **data)
        return hdlgen("build", path, "--method", "tsetlin", "-o", tmp_path / "out", *flags)

    return run


def doses(rows=300):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.integers(20, 90, rows), "urea": rng.random(rows).round(2) * 9})
    return table.assign(dose=1000 + table.age + 5 * table.urea + rng.random(rows))


@pytest.mark.parametrize(("budget", "base"), [([], 1.7e9), (["--max-gates", 120], -2000)])
def test_a_reader_of_the_listing_gets_the_circuits_values(build, hdlgen, tmp_path, budget, base):
    table, out = doses(), tmp_path / "out"
    table["dose"] += base
    summary = build(table, "--task", "regression", "--epochs", 300, "--json", *budget).json
    assert summary["circuit"]["mean_absolute_error"] < table.dose.std() / 3
    assert summary["ands"] <= (120 if budget else 1000)
    assert re.search(r"output .*\bvalue\b", (out / "circuit.v").read_text())
    listing = (out / "clauses.txt").read_text()
    offset, scale, most = map(
        float, re.search(r"is (\S+), plus (\S+) .*most (\d+)", listing).groups()
    )
    votes = sum(int(w) * table.eval(text) for w, text in re.findall(r"([+-]\d+)  (.*)", listing))
    hdlgen("predict", out, tmp_path / "data.csv", "-o", tmp_path / "p.csv")
    predicted = pd.read_csv(tmp_path / "p.csv").prediction
    assert np.allclose(predicted, offset + scale * np.minimum(votes, most), rtol=0, atol=0.02)


def test_the_listing_follows_a_rule_and_a_wanted_recall(build, hdlgen, tmp_path):
    table, out = doses(), tmp_path / "out"
    table["dose"] = np.where(table.dose + table.index % 40 > 1100, "high", "low")
    flags = "--min-recall", "high=0.99", "--rule", "age is missing => high", "--clauses", 10
    assert build(table, *flags, "--epochs", 20).code == 0
    listing = (out / "clauses.txt").read_text()
    assert "overrule" in listing and "A missing age counts as" in listing
    votes = sum(int(w) * table.eval(text) for w, text in re.findall(r"([+-]\d+)  (.*)", listing))
    enough = int(re.search(r"low if the votes add up to (\S+) or more", listing)[1])
    hdlgen("predict", out, tmp_path / "data.csv", "-o", tmp_path / "p.csv")
    assert enough > 1
    assert (pd.read_csv(tmp_path / "p.csv").prediction == "low").equals(votes >= enough)


def test_text_gives_clauses_of_words(build, tmp_path):
    rng = np.random.default_rng(0)
    asks = rng.choice(["Who", "Where"], 200)
    texts = [f"{ask} is the {rng.choice(['king', 'cook', 'poet'])}?" for ask in asks]
    table = pd.DataFrame({"question": texts, "kind": np.where(asks == "Who", "person", "place")})
    flags = "--text", "question", "--clauses", 10, "--literal-budget", "none", "--epochs", 20
    summary = build(table, *flags, "--json").json
    assert summary["circuit"]["accuracy"] == summary["agreement"] == 1
    assert summary["tsetlin"]["most_literals"] >= summary["tsetlin"]["mean_literals"] > 0
    assert 'question has "where"' in (tmp_path / "out/clauses.txt").read_text()


def test_a_convolution_too_large_for_gates_is_kept_and_predicts(
    build, hdlgen, tmp_path, monkeypatch
):
    monkeypatch.setattr(netlist, "MOST_ANDS", 200)
    digits = load_digits(n_class=3)
    ran = build({"x": digits.images, "y": digits.target}, "--patch", "4,4", "--epochs", 3)
    assert ran.code == 2
    assert re.search(r"about [\d,]+ ANDs.*--max-gates.*kept", ran.err)
    assert "in a patch at rows" in (tmp_path / "out/clauses.txt").read_text()
    assert Image.open(tmp_path / "out/clauses.png").format == "PNG"
    hdlgen("predict", tmp_path / "out", tmp_path / "data.npz", "-o", tmp_path / "p.csv")
    assert np.mean(pd.read_csv(tmp_path / "p.csv").prediction == digits.target) > 0.95


def test_a_picture_shows_each_bound_with_the_channels_abreast():
    bright, dark, free, between = 255, 0, 128, 200
    assert tile([0, 3, 4, 5], (1, 2, 2)).tolist() == [[bright, between, dark, free]]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--task", "regression"], "high"),
        (["--literal-budget", "0"], "at least 1"),
        (["--literal-budget", "few"], "`none`"),
        (["--clauses", "1000000000"], "GB of memory"),
    ],
)
def test_bad_input_writes_nothing(build, tmp_path, flags, message):
    table = doses(60)
    ran = build(table.assign(dose=np.where(table.age > 50, "high", "low")), *flags)
    assert (ran.code, (tmp_path / "out").exists()) == (2, False)
    assert message in ran.err


def test_a_limit_on_tests_names_what_regression_takes_instead(hdlgen, tmp_path):
    doses(60).to_csv(tmp_path / "t.csv", index=False)
    flags = "--task", "regression", "--max-tests", 2, "-o", tmp_path / "out"
    ran = hdlgen("build", tmp_path / "t.csv", *flags)
    assert (ran.code, "--literal-budget" in ran.err) == (2, True)
