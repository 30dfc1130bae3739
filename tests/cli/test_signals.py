"""Every command on a signal circuit. Only the builds learn; the rest use hand-made circuits."""

import io
import shutil

import msgspec
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import hdlgen as package
from hdlgen.circuit import Thresholds
from hdlgen.circuit.front_end import Layout
from hdlgen.data.options import TableOptions
from hdlgen.data.signal_rows import read_signal_rows
from hdlgen.errors import CheckError, InputError
from hdlgen.flow.inputs import Inputs
from hdlgen.flow.options import BuildOptions
from hdlgen.flow.signals import summarise_signal
from hdlgen.formal.design import Design
from hdlgen.learn.api import Learned
from hdlgen.logic.aiger import from_aiger
from hdlgen.synth.netlist import netlist_of
from tests import samples

pytestmark = pytest.mark.slow


def exported(circuit, layout, folder):
    front_end = msgspec.structs.replace(circuit.front_end, layout=layout)
    output = msgspec.structs.replace(circuit.output, column="label")
    package.export(circuit.replace(front_end=front_end, output=output), folder)
    return folder


@pytest.fixture(scope="module")
def movement(tmp_path_factory):
    """A folder, and a recording of two people with 5 windows and 7 spare samples each."""
    folder, circuit, rng = (
        tmp_path_factory.mktemp("m"),
        samples.movement(),
        np.random.default_rng(1),
    )
    sizes = np.tile(np.repeat([1, 25, 100, 1, 25, 1], [12] * 5 + [7]), 2)
    frame = pd.DataFrame({"who": np.repeat(["a", "b"], 67), "light": rng.integers(0, 40, 134)})
    frame["ax"] = (sizes * rng.uniform(-1, 1, 134)).round().astype(int)
    starts = [first + 12 * at for first in (0, 67) for at in range(5)]
    answers = circuit.predict(np.array([frame[["ax", "light"]][at : at + 12] for at in starts]))
    frame.assign(label="walk").to_csv(folder / "people.csv", index=False)
    out = exported(circuit, Layout(group="who"), folder / "out")
    return out, folder / "people.csv", starts, answers.tolist()


@pytest.fixture(scope="module")
def pulses(tmp_path_factory):
    """Six pulses, of which one has no mark and one is ignored; and one mark with no pulse."""
    folder = tmp_path_factory.mktemp("p")
    frame = pd.DataFrame({"volts": np.zeros(300, int), "mark": 0, "label": ""})
    for at, height in ((20, 60), (60, 60), (72, 60), (120, 120), (170, 60), (220, 60)):
        frame.loc[at : at + 2, "volts"] = height
    marks = {21: "usual", 61: "usual", 73: "early", 121: "usual", 171: "noise", 260: "large"}
    frame.loc[[*marks], ["mark", "label"]] = [[1, label] for label in marks.values()]
    frame.to_csv(folder / "pulses.csv", index=False)
    layout = Layout(events="mark", ignored=("noise",), tolerance=3)
    return exported(samples.pulses(), layout, folder / "out"), folder / "pulses.csv"


def test_predict_gives_each_window_its_position(hdlgen, movement):
    folder, data, starts, answers = movement
    found = pd.read_csv(io.StringIO(hdlgen("predict", folder, data).out))
    assert len(set(answers)) > 1
    assert found.to_dict("list") == {
        "position": starts,
        "who": [*"aaaaabbbbb"],
        "prediction": answers,
    }
    scores = hdlgen("evaluate", folder, data, "--by", "who", "--json").json
    assert scores["accuracy"] == answers.count("walk") / 10
    assert scores["subgroups"]["b"]["accuracy"] == answers[5:].count("walk") / 5


def test_python_takes_a_recording_or_windows_as_the_commands_do(movement, caplog):
    folder, data, starts, answers = movement
    circuit, frame = package.load(folder), pd.read_csv(data)
    assert circuit.predict(frame).tolist() == answers
    windows = np.array([frame[["ax", "light"]][at : at + 12] for at in starts])
    error = {"ax_crossings": 1}
    given, read = (package.verify(circuit, robust=rows, error=error) for rows in (windows, data))
    assert (given.status, given.counterexample) == (read.status, read.counterexample)
    with pytest.raises(InputError, match=r"shape \(12, 2\), not windows of shape \(12, 1\)"):
        circuit.predict(windows[:, :, :1])
    with pytest.raises(InputError, match="samples are missing"):
        circuit.predict(windows * np.nan)
    assert "counts as" not in caplog.text


def test_events_are_found_and_scored(hdlgen, pulses):
    found = hdlgen("predict", *pulses, "--json").json
    assert found["positions"] == [22, 62, 74, 122, 172, 222]
    assert found["predictions"] == ["usual", "usual", "early", "large", "usual", "usual"]
    scores = hdlgen("evaluate", *pulses, "--json").json
    assert (scores["sensitivity"], scores["precision"]) == (5 / 6, 5 / 6)
    assert scores["balanced_accuracy"] == pytest.approx((2 / 3 + 1 + 0) / 3)
    assert scores["confusion"] == [[2, 0, 1], [0, 1, 0], [0, 0, 0]]
    assert scores["per_class"]["large"]["missed"] == 1
    assert "precision 83.33%" in hdlgen("evaluate", *pulses).out
    assert package.evaluate(pulses[0], pd.read_csv(pulses[1])).precision == 5 / 6


def test_groups_of_events_can_be_named_after_the_build(hdlgen, pulses, tmp_path):
    frame = pd.read_csv(pulses[1]).assign(who=np.repeat(["a", "b"], [100, 200]))
    frame.to_csv(path := tmp_path / "people.csv", index=False)
    assert hdlgen("evaluate", pulses[0], path, "--group", "who", "--json").json["groups"] == 2
    assert package.evaluate(pulses[0], frame, groups="who").groups == 2
    frame.assign(volts=0).to_csv(path, index=False)
    ran = hdlgen("verify", pulses[0], "--robust", path, "--error", "interval=1")
    assert (ran.code, "nothing to prove" in ran.err) == (2, True)


@pytest.mark.parametrize("early", [0, 8])
def test_a_build_warns_of_marks_that_no_trigger_meets(pulses, tmp_path, caplog, early):
    frame = pd.read_csv(pulses[1])
    frame[["mark", "label"]] = frame[["mark", "label"]].shift(-early)
    frame.to_csv(path := tmp_path / "early.csv", index=False)
    circuit = package.load(pulses[0])
    data = read_signal_rows(path, circuit, TableOptions()).signal()
    summarise_signal(netlist_of(circuit), Learned(circuit), Inputs(data), BuildOptions())
    assert ("the trigger misses many events" in caplog.text) == bool(early)


def test_explain_and_verify_speak_of_the_features(hdlgen, pulses, movement):
    why = hdlgen("explain", *pulses, "--row", 3).out
    assert "volts_max is 96 or more" in why and "volts_max: maximum of the size" in why
    ran = hdlgen(
        "verify", pulses[0], "--rule", "volts_max >= 96 => large", "--rule", "interval < 9 => early"
    )
    assert (ran.code, ran.out.count("proved:"), ran.out.count("refuted:")) == (1, 1, 1)
    assert "no signal has them" in ran.out
    assert "same features" in hdlgen("verify", pulses[0], "--equals", movement[0]).err


def test_a_clocked_aig_that_decides_otherwise_is_not_reasoned_about():
    circuit = samples.pulses()
    tests = msgspec.structs.replace(circuit.blocks[0], thresholds=(5, 7))
    assert isinstance(tests, Thresholds)
    with pytest.raises(CheckError, match="does not decide by"):
        Design(circuit.replace(blocks=(tests, *circuit.blocks[1:])), netlist_of(circuit).aig)


def test_sim_passes_and_notices_a_register_that_reset_misses(hdlgen, movement, pulses, tmp_path):
    assert hdlgen("sim", *pulses, "--json").json["mismatches"] == 0
    assert hdlgen("sim", movement[0], "--simulator", "amaranth", "--vectors", 100).code == 0
    ran = hdlgen("sim", movement[0], "--simulator", "amaranth", "--vectors", 5)
    assert "no answer is compared" in ran.err
    folder = shutil.copytree(movement[0], tmp_path / "out")
    verilog = (folder / "circuit.v").read_text()
    assert hdlgen("sim", folder, movement[1]).code == 0
    for edit in (("rst ? 4'd0", "1'b0 ? 4'd0"), ("valid & ready", "ready")):
        assert edit[0] in verilog
        (folder / "circuit.v").write_text(verilog.replace(*edit))
        assert hdlgen("sim", folder, movement[1]).code == 1


def test_the_other_commands_work_or_say_why_not(hdlgen, movement, tmp_path):
    folder, data, *_ = movement
    codes = pd.read_csv(io.StringIO(hdlgen("encode", folder, data).out))
    assert codes[["ax", "light"]].equals(pd.read_csv(data)[["ax", "light"]])
    assert np.flatnonzero(codes.rst).tolist() == [0, 67]
    assert hdlgen("report", folder, "--data", data, "-o", tmp_path / "page.html").code == 0
    page = (tmp_path / "page.html").read_text()
    assert "rises of ax to 16 or more" in page
    assert all(mark in page for mark in ("<polyline", '<rect x="6" width="6"', "stroke-dasharray"))
    assert "nobody's recording" in page
    hdlgen("report", folder, "--data", data, "--include-rows", 2, "-o", tmp_path / "page.html")
    assert ", at 12</th>" in (tmp_path / "page.html").read_text()
    assert "ax_crossings" in hdlgen("logic", folder, data, "--row", 1).out
    ran = hdlgen("stream", folder)
    assert (ran.code, "SignalStream" in ran.err) == (2, True)
    pd.read_csv(data)[:11].to_csv(tmp_path / "short.csv")
    assert "too short" in hdlgen("predict", folder, tmp_path / "short.csv").err


def noise(windows=300):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, windows)
    return rng.normal(0, 8 + 40 * y[:, None, None], (windows, 16, 1)).round().astype(int), y


def test_a_build_counts_flip_flops_and_obeys_a_rule(hdlgen, tmp_path):
    x, y = noise()
    np.savez(data := tmp_path / "noise.npz", x=x, y=y, groups=np.arange(300) // 30)
    command = "build", data, "--signal", "--max-gates", 300, "-o", tmp_path / "out", "--json"
    summary = hdlgen(*command).json
    aig = from_aiger((tmp_path / "out" / "circuit.aig").read_bytes())
    assert (summary["ands"], summary["flip_flops"]) == (aig.ands, aig.latches)
    assert summary["gates"] == aig.ands + 6 * aig.latches <= 300
    assert summary["circuit"]["accuracy"] > 0.9
    assert {summary["checks"][key] for key in ("verilog", "handshake", "independence")} == {
        "proved"
    }
    assert hdlgen("report", tmp_path / "out").code == 0
    assert "<polyline" in (tmp_path / "out" / "report.html").read_text()
    name = summary["features"][0]["name"]
    ruled = hdlgen(*command, "--rule", f"{name} >= -1000 => 1").json
    assert ruled["guarantees"][0]["status"] == "proved"
    assert set(package.load(tmp_path / "out").predict(x)) == {1}
    for flags in (["--method", "rules"], ["--min-recall", "1=0.9"], ["--events", "e"]):
        assert hdlgen(*command, *flags).code == 2


def test_a_sweep_ranks_by_gates(hdlgen, tmp_path):
    x, y = noise()
    np.savez(data := tmp_path / "noise.npz", x=x, y=y)
    found = hdlgen(
        "sweep", data, "--signal", "--max-gates", 200, "--jobs", 1, "-o", tmp_path / "s", "--json"
    ).json
    (point,) = found["points"]
    assert point["gates"] == point["ands"] + 6 * point["flip_flops"] <= 200
    assert point["validation_accuracy"] > 0.85


def test_the_estimator_takes_a_budget_of_luts():
    model = clone(package.SignalClassifier(max_luts=30, lut_inputs=6)).fit(*noise(100))
    assert 0 < model.summary_["luts"] <= 30 and model.summary_["lut_inputs"] == 6


def test_the_estimator_learns_windows():
    x, y = noise(400)
    names = np.array(["quiet", "loud"])[y]
    model = clone(package.SignalClassifier(max_gates=300))
    model.fit(x[:300], names[:300], groups=np.arange(300) // 30)
    assert model.summary_["gates"] <= 300
    score = model.score(x[300:], names[300:])
    assert package.evaluate(model, x[300:], names[300:]).accuracy == score > 0.9
    assert package.explain(model, x[0]).prediction == model.predict(x[:1])[0]
    with pytest.raises(ValueError, match="16"):
        model.predict(x[:, :8])
