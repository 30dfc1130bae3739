"""Synthesis with either Yosys, and that each of a build's checks can fail."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from hdlgen.circuit import Builder, ClassOutput, ValueOutput, WeightedSums
from hdlgen.cosim.harness import run_verilog
from hdlgen.errors import CheckError
from hdlgen.logic.aiger import to_aiger
from hdlgen.synth import abc
from hdlgen.synth import netlist as netlist_module
from hdlgen.synth.abc import equivalent
from hdlgen.synth.netlist import Netlist, TooLargeError
from hdlgen.synth.ports import AigRunner, unread_columns
from hdlgen.synth.vectors import every_code, probe_codes
from tests.samples import difference, encoding_of, scorecard


def with_one_wrong_row(aig):
    """The AIG with its first output also true on one input that no random row will hit."""
    gates, needle = aig.gates.tolist(), 2
    for node in range(2, aig.first_gate):
        gates.append([needle, 2 * node + (node % 3 == 0)])
        needle = 2 * (aig.first_gate + len(gates) - 1)
    gates.append([needle + 1, aig.outputs[0] ^ 1])
    return replace(aig, gates=np.array(gates), outputs=(needle + 3, *aig.outputs[1:]))


def constant_circuit():
    builder = Builder(encoding_of({"a": (0, 2**41 - 1), "b": (0, 1)}))
    return builder.finish("rules", builder.constant(0), ClassOutput(("no", "yes")))


@pytest.mark.slow
@pytest.mark.parametrize("yosys", ["native", "yowasp"])
def test_either_yosys_makes_a_small_proved_circuit(monkeypatch, yosys):
    monkeypatch.setenv("HDLGEN_YOSYS", yosys)
    circuit = difference()
    netlist, ports = Netlist(circuit), circuit.encoding.ports
    codes = every_code(ports)
    expected = (3 * codes[:, 0] - 5 * codes[:, 1] + 1).tolist()

    assert netlist.check(600)["equivalence"] == "proved"
    assert netlist.aig.ands <= 80
    assert netlist.aig.input_names == ("a[0]", "a[1]", "a[2]", "a[3]", "b[0]", "b[1]", "b[2]")
    assert netlist.aig.output_names == tuple(f"value[{bit}]" for bit in range(7))
    assert AigRunner(circuit, netlist.aig).on_codes(codes).tolist() == expected
    simulated = run_verilog(netlist.verilog().encode(), ports, circuit.output_ports, codes)
    assert simulated == {circuit.output.port: expected}
    broken = replace(netlist.aig, outputs=netlist.aig.outputs[::-1])
    assert equivalent(netlist.aig, broken, 600) is False


def test_the_same_circuit_gives_the_same_bytes():
    one, other = Netlist(scorecard()), Netlist(scorecard())
    assert (to_aiger(one.aig), one.verilog()) == (to_aiger(other.aig), other.verilog())


def test_a_constant_circuit_keeps_its_ports():
    netlist = Netlist(constant_circuit())
    assert netlist.check(60)["equivalence"] == "proved"
    assert (netlist.aig.ands, netlist.aig.levels, netlist.aig.input_names[-1]) == (0, 0, "b[0]")
    assert unread_columns(netlist.circuit, netlist.aig) == ["a", "b"]
    assert "assign label = 1'd0;" in netlist.verilog()


def test_an_output_beyond_64_bits_comes_through_the_aig():
    builder = Builder(encoding_of({"a": (-2, 1)}))
    (total,) = builder.add("sum", WeightedSums.dense([[2**70 + 1]], [3]), [0])
    circuit = builder.finish("test", total, ValueOutput())
    answers = AigRunner(circuit, Netlist(circuit).plain).on_codes(np.array([[-2], [1]]))
    assert answers.tolist() == [1 - 2**71, 2**70 + 4]


def test_simulation_catches_a_wrong_aig(monkeypatch):
    monkeypatch.setattr(abc, "optimise", lambda aig: replace(aig, outputs=(1,)))
    with pytest.raises(CheckError, match="differs from the model"):
        Netlist(scorecard()).check(60)


def test_the_proof_or_a_data_row_catches_what_random_rows_miss(monkeypatch):
    monkeypatch.setattr(abc, "optimise", with_one_wrong_row)
    netlist = Netlist(constant_circuit())
    with pytest.raises(CheckError, match="optimisation changed the circuit"):
        netlist.check(60)
    needle = sum(2**bit for bit in range(41) if (bit + 1) % 3)
    with pytest.raises(CheckError, match="on 1 of 2 rows"):
        netlist.check(60, pd.DataFrame({"a": [0, needle], "b": [0, 0]}))


def test_a_large_circuit_is_optimised_and_proved_in_pieces(monkeypatch):
    monkeypatch.setattr(abc, "LARGEST_WHOLE", 20)
    monkeypatch.setattr(abc, "PIECE", 20)
    plain = Netlist(difference()).plain
    aig, steps = abc.optimise_provably(plain)
    assert all(len(before.outputs) > len(plain.outputs) for before, _ in steps)
    assert aig.ands < plain.ands
    assert equivalent(plain, aig, 60)
    assert abc.prove_steps(steps, 60)
    before, after = steps.pop()
    wrong_cut = replace(after, outputs=(*after.outputs[:-1], after.outputs[-1] ^ 1))
    assert abc.prove_steps([*steps, (before, wrong_cut)], 60) is False


def test_a_proof_that_runs_out_of_time_warns_and_is_recorded(caplog):
    assert Netlist(scorecard()).check(1e-6)["equivalence"] == "unproved"
    assert "recorded as unproved" in caplog.text


def test_too_large_a_circuit_is_refused_before_any_work(monkeypatch):
    monkeypatch.setattr(netlist_module, "MOST_ANDS", 5)
    with pytest.raises(TooLargeError, match="with max_gates"):
        Netlist(scorecard()).verilog()


def test_probes_start_at_zero_and_reach_both_ends_of_every_port():
    codes = probe_codes(encoding_of({"a": (-5, 2), "b": (3, 9)}), 300)
    assert codes[:3].tolist() == [[0, 0], [-8, 0], [7, 15]]
    assert [len(set(column)) for column in codes.T] == [16, 16]
