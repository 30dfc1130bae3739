"""Extra output ports go through every form of a circuit, and scores are found by structure."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import hdlgen
from hdlgen.artifacts.board_runs import connect
from hdlgen.artifacts.folder import BuildFolder
from hdlgen.artifacts.simulation import simulate
from hdlgen.circuit import (
    Builder,
    ClassOutput,
    NumberColumn,
    Thresholds,
    Tree,
    TreeCascade,
    WeightedSums,
    model_file,
)
from hdlgen.circuit.decision import find_decision
from hdlgen.circuit.model_file import from_json, to_json
from hdlgen.circuit.outputs import ExtraOutput
from hdlgen.circuit.scorecards import scorecard as scorecard_lines
from hdlgen.cli import main
from hdlgen.constraints.overrides import with_flags, with_rules
from hdlgen.constraints.recall import Floors, OperatingPoint
from hdlgen.data.dataset import Dataset
from hdlgen.errors import CheckError, InputError
from hdlgen.formal.design import Design
from hdlgen.formal.independence import verify_ignores
from hdlgen.formal.language import parse_rule
from hdlgen.formal.rules import verify_rule
from hdlgen.importers.labels import Labelling
from hdlgen.logic.aiger import to_aiger
from hdlgen.synth.netlist import Netlist
from hdlgen.synth.ports import AigRunner
from hdlgen.synth.vectors import every_code
from tests.samples import encoding_of, scorecard

ENCODING = encoding_of({"a": (0, 7), "b": (0, 3), "c": (0, 1)})
CODES = every_code(ENCODING.ports)
ROWS = pd.DataFrame(CODES, columns=["a", "b", "c"])
A, B, C = CODES.T
EXPECTED = {
    "label": (2 * A + B >= 9).astype(int).tolist(),
    "score": (2 * A + B).tolist(),
    "margin": (A - 3 * B + C).tolist(),
}


def three_outputs():
    """No block is called "decision", one shares a port's name, and only `margin` reads `c`."""
    builder = Builder(ENCODING)
    sums = WeightedSums.dense([[2, 1, 0], [1, -3, 1]], [0, 0])
    score, margin = builder.add("score", sums, range(3))
    builder.add_output("score", score)
    builder.add_output("margin", margin)
    (label,) = builder.add("enough", Thresholds((9,)), [score])
    return builder.finish("rules", label, ClassOutput(("low", "high")))


def evaluated(circuit):
    codes = circuit.encoding.encode(ROWS)
    return {port: circuit.evaluate(codes, port).tolist() for port in circuit.outputs}


@pytest.fixture
def folder(tmp_path):
    hdlgen.export(three_outputs(), tmp_path)
    return BuildFolder(tmp_path)


def test_a_model_is_written_in_the_oldest_format_that_holds_it():
    plain, extended = (json.loads(to_json(c)) for c in (scorecard(), three_outputs()))
    assert plain["format_version"] == 1 and "extra_outputs" not in plain
    assert extended["format_version"] == 2
    assert from_json(to_json(three_outputs())) == three_outputs()


def test_a_later_field_or_kind_raises_the_format_only_where_it_is_used(monkeypatch):
    monkeypatch.setitem(model_file.ADDED, (NumberColumn, "flag"), 3)
    monkeypatch.setitem(model_file.ADDED, (TreeCascade, "kind"), 4)
    relabelled = Labelling(scorecard().output, ClassOutput((0, 1)), np.array([1, 0]))
    circuits = scorecard(), with_flags(scorecard(), ["age"]), relabelled.applied(scorecard())
    assert [json.loads(to_json(c))["format_version"] for c in circuits] == [1, 3, 4]
    assert [to_json(c).count(b'"flag"') for c in circuits] == [0, 1, 0]


@pytest.mark.parametrize(
    ("port", "wire", "message"),
    [
        ("label", 0, "same name"),
        ("age", 0, "an input port has"),
        ("wire", 0, "not a Verilog port name"),
        ("signature", 0, "Amaranth"),
        ("score", 99, "wire 99"),
    ],
)
def test_a_bad_output_is_refused(port, wire, message):
    with pytest.raises(InputError, match=message):
        scorecard().replace(extra_outputs=(ExtraOutput(port, wire),))


def test_a_name_is_reserved_only_where_it_is_a_port():
    assert "score" in scorecard(names=("score", "b", "c")).encoding.wires
    with pytest.raises(InputError, match="name of a port"):
        Netlist(three_outputs()).verilog("score")


def test_the_model_and_the_aig_give_every_output(folder):
    assert list(evaluated(folder.circuit).items()) == list(EXPECTED.items())
    outputs = AigRunner(folder.circuit, folder.aig).outputs(CODES)
    assert {port: codes.tolist() for port, codes in outputs.items()} == EXPECTED
    assert folder.aig.output_names[:3] == ("label[0]", "score[0]", "score[1]")
    assert "margin signed [4:0]: from -9 to 8" in folder.verilog_path.read_text()


@pytest.mark.parametrize("simulator", ["icarus", "amaranth"])
def test_simulation_agrees_on_every_output(folder, simulator):
    assert simulate(folder, CODES, simulator)["mismatches"] == 0


def test_simulation_finds_a_fault_in_an_extra_output(folder):
    circuit = folder.circuit
    wrong = circuit.replace(extra_outputs=(ExtraOutput("score", 3), ExtraOutput("margin", 3)))
    folder.verilog_path.write_text(Netlist(wrong).verilog())
    result = simulate(folder, CODES, "icarus")
    assert result["mismatches"] == np.not_equal(EXPECTED["score"], EXPECTED["margin"]).sum()
    assert result["first_mismatches"][0] == {
        "vector": 1,
        "expected": 1,
        "simulated": 0,
        "port": "margin",
    }


def test_the_checks_find_a_fault_in_an_extra_output(folder):
    *kept, last = folder.aig.outputs
    wrong, netlist = (
        replace(folder.aig, outputs=(*kept, last ^ 1), comment=""),
        Netlist(folder.circuit),
    )
    vars(netlist)["aig"] = wrong
    with pytest.raises(CheckError, match="differs from the model"):
        netlist.check(600)
    (folder.path / "circuit.aig").write_bytes(to_aiger(wrong))
    with pytest.raises(InputError, match="different answers"):
        BuildFolder(folder.path).run(ROWS)


def test_proofs_are_about_the_main_output(folder):
    design = Design(folder.circuit, folder.aig)
    rule = parse_rule("a >= 5 => high", ENCODING, folder.circuit.output)
    assert verify_rule(design, rule, 600).status == "proved"
    assert [verify_ignores(design, name, 600).status for name in "bc"] == ["refuted", "proved"]


@pytest.mark.slow
def test_a_board_and_a_stream_carry_the_main_output(folder):
    with connect(folder, "sim", 115_200, 60) as link:
        assert link.ask(folder.circuit.encoding.encode(ROWS)) == EXPECTED["label"]
    assert main(["stream", str(folder.path)]) == 0
    verilog = (folder.path / "stream.v").read_text()
    assert "output [7:0] m_axis_tdata" in verilog and "margin" not in verilog


def test_rules_flags_and_recall_keep_the_extra_outputs():
    flagged = with_flags(three_outputs(), ["a"])
    ruled = with_rules(flagged, [parse_rule("b >= 3 => high", flagged.encoding, flagged.output)])
    assert evaluated(ruled) == EXPECTED | {"label": (EXPECTED["label"] | (B == 3)).tolist()}
    targets = (2 * A + B >= 6).astype(int)
    point = OperatingPoint(
        Dataset(ROWS, targets, flagged.output), Floors(flagged.output, {"high": 1.0}, None)
    )
    assert evaluated(point.apply(flagged, lambda c: c)) == EXPECTED | {"label": targets.tolist()}


def test_the_scores_are_found_behind_relabelling_and_rules():
    circuit, swapped = three_outputs(), ClassOutput(("high", "low"))
    assert "high if the points add up to 9 or more" in scorecard_lines(circuit)[0]
    circuit = Labelling(circuit.output, swapped, np.array([1, 0])).applied(circuit)
    decision = find_decision(with_rules(circuit, [parse_rule("b >= 3 => high", ENCODING, swapped)]))
    assert decision.scores == (circuit.outputs["score"],)
    assert (decision.threshold, decision.classes) == (9, (1, 0))


def test_a_tree_with_one_split_has_no_scores_whatever_its_blocks_are_called():
    builder = Builder(ENCODING)
    test = builder.add("decision", Thresholds((4,)), [0])
    (label,) = builder.add("tree", TreeCascade((Tree(((0, 1, ~0, ~1),), ((0,), (1,))),)), test)
    assert find_decision(builder.finish("rules", label, ClassOutput((0, 1)))) is None
