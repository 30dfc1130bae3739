"""`hdlgen build`, as a user runs it."""

import json

import numpy as np
import pandas as pd
import pytest

from hdlgen import load
from hdlgen.artifacts.folder import BuildFolder
from hdlgen.artifacts.saving import MANIFEST
from hdlgen.cli.program import make_parser
from hdlgen.learn.api import Learned
from hdlgen.logic.aiger import from_aiger
from hdlgen.synth.netlist import Netlist
from tests.samples import files_in, scorecard


def aig_in(folder):
    return from_aiger((folder / "circuit.aig").read_bytes())


@pytest.mark.slow
def test_the_summary_is_what_the_files_really_do(hdlgen, patients_csv, tmp_path):
    out, held = tmp_path / "out", tmp_path / "held.csv"
    ran = hdlgen("build", patients_csv, "--max-gates", 60, "-o", out, "--save-holdout", held)
    summary = json.loads((out / "summary.json").read_text())
    table = pd.read_csv(patients_csv)
    holdout = table.iloc[pd.read_csv(held).row]
    answers = load(out).output.decode(BuildFolder(out).run(holdout))
    assert ran.code == 0 and len(holdout) == pytest.approx(len(table) / 5, abs=2)
    assert (summary["ands"], summary["levels"]) == (aig_in(out).ands, aig_in(out).levels)
    assert summary["ands"] <= 60 and summary["checks"]["equivalence"] == "proved"
    assert summary["circuit"]["accuracy"] == pytest.approx((answers == holdout.outcome).mean())
    assert summary["circuit"]["balanced_accuracy"] > summary["float"]["balanced_accuracy"] - 0.1
    assert sum(row["chosen"] for row in summary["tried"]) == 1
    card, ports = (out / "scorecard.txt").read_text().split("\nThe circuit's ports carry:")
    assert card.count("\n") > 1 and card in ran.out and "if missing" in ports
    shuffled = holdout.assign(
        **{name: holdout[name].to_numpy()[::-1] for name in summary["unread_columns"]}
    )
    assert (load(out).predict(shuffled) == answers).all()


@pytest.mark.slow
def test_the_test_rows_choose_nothing_and_builds_repeat(hdlgen, patients_csv, tmp_path):
    table = pd.read_csv(patients_csv)
    table[:150].to_csv(patients_csv, index=False)
    for name, rows in {"one": table[150:200], "other": table[200:].assign(urea=1)}.items():
        rows.to_csv(tmp_path / "test.csv", index=False)
        flags = ["--test", tmp_path / "test.csv", "--max-gates", 30, "-o", tmp_path / name]
        assert hdlgen("build", patients_csv, *flags).code == 0
    for file in ("model.json", "circuit.aig", "circuit.v"):
        assert (tmp_path / "one" / file).read_bytes() == (tmp_path / "other" / file).read_bytes()


@pytest.mark.slow
def test_a_recall_is_set_on_validation_rows_and_a_range_sizes_its_port(hdlgen, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(-300, 300, (2000, 3)), columns=["a", "b", "c"])
    table["state"] = np.where(table.a + table.b + rng.normal(0, 250, 2000) > 150, "ill", "well")
    table.to_csv(tmp_path / "t.csv", index=False)
    flags = ["--min-recall", "ill=0.95", "--range", "a=-2048:2047", "--max-gates", 80, "--json"]
    summary = hdlgen("build", tmp_path / "t.csv", "-o", tmp_path / "out", *flags).json
    recall, circuit = summary["min_recall"]["ill"], load(tmp_path / "out")
    assert recall["validation_recall"] >= 0.95 and recall["recall"] > 0.9
    assert summary["circuit"]["per_class"]["well"]["recall"] > 0.1
    assert circuit.encoding.ports[0].span == (-2048, 2047)
    assert (circuit.encoding.encode(table)[:, 0] == table.a).all()


@pytest.mark.slow
def test_a_pla_keeps_every_input_in_order(hdlgen, tmp_path):
    bits = np.random.default_rng(0).integers(0, 2, (1500, 24))
    bits[:, 3] = 0
    lines = ["".join(map(str, row)) + f" {row[2] ^ row[11] ^ row[20]}" for row in bits]
    (tmp_path / "f.pla").write_text("\n".join([".i 24", ".o 1", *lines, ".e"]))
    summary = hdlgen(
        "build", tmp_path / "f.pla", "-o", tmp_path / "out", "--max-gates", 40, "--json"
    ).json
    aig = aig_in(tmp_path / "out")
    assert summary["circuit"]["accuracy"] == 1
    assert (len(aig.input_names), aig.read_inputs, aig.ands) == (24, [2, 11, 20], 6)


@pytest.mark.slow
def test_columns_that_never_vary_give_a_constant_and_a_warning(hdlgen, tmp_path):
    (tmp_path / "t.csv").write_text("a,b,y\n" + "1,2,no\n1,2,yes\n" * 10)
    ran = hdlgen("build", tmp_path / "t.csv", "-o", tmp_path / "out", "--json")
    assert ran.json["ands"] == 0 and "collapsed to a constant" in ran.err


@pytest.mark.slow
@pytest.mark.parametrize("budget", [0, 1])
def test_some_circuit_fits_any_budget(hdlgen, tmp_path, budget):
    rng = np.random.default_rng(0)
    levels = rng.normal(size=16).round(2)
    table = pd.DataFrame({"a": levels, "b": rng.integers(0, 9, 16), "y": levels > 0})
    table.to_csv(tmp_path / "t.csv", index=False)
    flags = ["--max-gates", budget, "--target", "aiger", "-o", tmp_path / "out"]
    assert hdlgen("build", tmp_path / "t.csv", *flags).code == 0
    assert aig_in(tmp_path / "out").ands <= budget


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--quant", "7,3"], "use --method arithmetic or --method forest or"),
        (["--method", "forest", "--range", "age=0:127"], "does not take --range"),
        (["--range", "aeg=0:127"], "did you mean 'age'"),
        (["--range", "age=9:1"], "must rise from LOW to HIGH"),
        (["--range", "sex=0:1"], "holds categories"),
        (["--max-gates", "-1"], "--max-gates must be at least 0"),
        (["--holdout", "1"], "below 1"),
        (["--min-recall", "admitt=0.9"], "did you mean 'admit'"),
        (["--min-recall", "admit=95"], "at most 1"),
        (["--name", "module"], "can't name a module"),
        (
            ["--method", "arithmetic", "--hidden", "2", "--max-gates", "5"],
            "smallest circuit reached",
        ),
    ],
)
def test_bad_options_get_one_message_and_write_nothing(
    hdlgen, patients_csv, tmp_path, flags, message
):
    ran = hdlgen("build", patients_csv, "-o", tmp_path / "out", *flags)
    assert (ran.code, ran.out) == (2, "") and message in ran.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--save-holdout", "patients.csv"], "would replace"),
        (["--save-holdout", "out/model.json"], "would replace"),
        (["--save-holdout", "."], "is a folder"),
        (["--save-holdout", "rows.csv", "--test", "patients.csv"], "no row of DATA is held out"),
    ],
)
def test_saving_the_holdout_destroys_nothing(
    hdlgen, patients_csv, tmp_path, monkeypatch, flags, message
):
    monkeypatch.chdir(tmp_path)
    before = files_in(tmp_path)
    ran = hdlgen("build", patients_csv, *flags)
    assert ran.code == 2 and message in ran.err
    assert files_in(tmp_path) == before


def test_a_model_too_large_for_gates_leaves_the_previous_build_whole(
    hdlgen, patients_csv, scorecard_folder, monkeypatch
):
    before = files_in(scorecard_folder)
    del before[MANIFEST]
    monkeypatch.setattr("hdlgen.flow.pipeline.learn", lambda *_: Learned(scorecard(oldest=33)))
    monkeypatch.setattr("hdlgen.search.budget.netlist_of", Netlist)
    monkeypatch.setattr("hdlgen.synth.netlist.MOST_ANDS", 1)
    ran = hdlgen("build", patients_csv, "-o", scorecard_folder)
    assert ran.code == 2 and f"kept in {scorecard_folder / 'unbuilt'}" in ran.err
    assert before.items() <= files_in(scorecard_folder).items()
    assert load(scorecard_folder / "unbuilt") == scorecard(oldest=33)


def test_a_value_may_start_with_a_minus_sign():
    flags = ["--classes", "-1,1", "--missing", "-200,-999", "--min-recall", "-1=0.9"]
    args = make_parser().parse_args(["build", *flags])
    assert (args.classes, args.missing) == (["-1", "1"], ["-200", "-999"])
    assert args.min_recall == [("-1", 0.9)]
