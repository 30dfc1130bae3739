"""encode, predict and evaluate, on a circuit that says "home" from the age of 50."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import hdlgen
from hdlgen.circuit import ValueOutput
from hdlgen.cli import main
from hdlgen.data.dataset import Dataset
from tests.data.tables import age_circuit, patients, read, saved, with_cells

FRAME = patients()
EXPECTED = np.where(FRAME.age >= 50, "home", "admit")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    hdlgen.export(age_circuit(read(folder, FRAME)), folder, targets=["aiger"])
    return folder


@pytest.fixture
def run(folder, tmp_path, capsys):
    def run(command, table, *flags, status=0, folder=folder):
        arguments = [command, folder, saved(tmp_path, table), *flags]
        assert main(list(map(str, arguments))) == status
        captured = capsys.readouterr()
        return captured.err if status else captured.out

    return run


def test_encode_gives_port_codes_and_the_label_last(run, tmp_path):
    run("encode", with_cells(FRAME, "outcome", {0: ""}).iloc[:, ::-1], "-o", tmp_path / "codes.csv")
    codes = pd.read_csv(tmp_path / "codes.csv", dtype={"label": str})
    assert list(codes) == ["age", "sex", "urea", "urea_missing", "base_excess", "label"]
    assert codes.age.equals(FRAME.age) and (codes.urea_missing == FRAME.urea.isna()).all()
    assert codes.label.equals(FRAME.outcome.map({"admit": "0", "home": "1"}).mask(FRAME.index == 0))
    unlabelled = json.loads(run("encode", FRAME.iloc[:, :-1], "--json"))
    assert unlabelled["codes"] == codes.iloc[:, :-1].to_numpy().tolist()


def test_predict_keeps_columns_as_text(run):
    text = run("predict", FRAME.assign(mrn=["007", "=A1"] * 30), "--keep", "mrn")
    result = pd.read_csv(io.StringIO(text), dtype=str)
    assert result.to_dict("list") == {"mrn": ["007", "'=A1"] * 30, "prediction": EXPECTED.tolist()}
    assert json.loads(run("predict", FRAME, "--json"))["predictions"] == EXPECTED.tolist()


def test_reading_flags_reach_the_reader(run):
    table = with_cells(FRAME, "urea", {0: -200}).to_csv(index=False, sep="#").encode("utf-16")
    flags = ["--separator", "#", "--encoding", "utf-16", "--missing", "-200", "--decimal", "point"]
    assert pd.read_csv(io.StringIO(run("encode", table, *flags))).urea_missing[0] == 1


def test_evaluate_whole_and_by_subgroup(run):
    table = FRAME.assign(site=["10", "9", ""] * 20).rename(columns={"outcome": "truth"})
    table = with_cells(table, "truth", {0: ""})
    result = json.loads(run("evaluate", table, "--label", "truth", "--by", "site", "--json"))
    right = FRAME.outcome.eq(EXPECTED)
    assert (result["rows"], result["accuracy"]) == (59, right[1:].mean())
    assert list(result["subgroups"]) == ["9", "10", "(missing)"]
    assert result["subgroups"]["9"]["accuracy"] == right[1::3].mean()
    assert "sex = female" in run("evaluate", FRAME, "--by", "sex")


def test_values_are_in_the_units_of_the_target(run, tmp_path):
    output = ValueOutput(scale=2.5, offset=10.0, column="urea")
    circuit = age_circuit(Dataset(FRAME[["age"]], FRAME.urea.to_numpy(), output))
    hdlgen.export(circuit, tmp_path / "out", targets=["aiger"])
    values = np.where(FRAME.age >= 50, 12.5, 10)
    result = json.loads(run("evaluate", FRAME, "--json", folder=tmp_path / "out"))
    assert result["mean_absolute_error"] == pytest.approx((FRAME.urea - values).abs().mean())
    text = run("predict", FRAME, folder=tmp_path / "out")
    assert pd.read_csv(io.StringIO(text)).prediction.tolist() == values.tolist()


def test_bad_input_destroys_nothing(run, folder, tmp_path):
    assert "would replace" in run("predict", FRAME, "-o", tmp_path / "table.csv", status=2)
    assert "would replace" in run("encode", FRAME, "-o", folder / "model.json", status=2)
    assert (tmp_path / "table.csv").read_text() == FRAME.to_csv(index=False)
    assert "did you mean 'sex'" in run("predict", FRAME, "--keep", "sx", status=2)
    assert "--label" in run("evaluate", FRAME.iloc[:, :-1], status=2)
    assert "bands" in run("evaluate", patients(400), "--by", "base excess", status=2)
