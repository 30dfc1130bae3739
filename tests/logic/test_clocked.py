from dataclasses import replace

import numpy as np
import pytest

from hdlgen.circuit import Port, Range
from hdlgen.errors import CheckError
from hdlgen.logic.aig import Aig
from hdlgen.logic.aiger import from_aiger, to_aiger
from hdlgen.logic.clocked import TRIGGER, ClockedSimulator
from hdlgen.synth.abc import equivalent, optimise_provably, prove_steps
from hdlgen.synth.clocked import clocked_verilog_to_aig

BIT = Range(0, 1)
INPUTS = [Port("x", Range(-8, 7)), Port("valid", BIT)]
OUTPUTS = [Port("label", Range(0, 15)), *(Port(n, BIT) for n in ("ready", "done", "triggered"))]
# Sums three samples to 5, rests for a cycle after each, and triggers on a -8.
SUMMER = """
module top(input clk, rst, input [3:0] x, input valid, output [3:0] label,
           output reg ready = 1, output reg done = 0, output reg triggered = 0);
  reg [1:0] count = 0; reg [5:0] sum = 5; reg [3:0] copy = 5;
  wire take = valid & ready;
  assign label = sum[3:0] & copy;
  always @(posedge clk) begin
    ready <= !take; done <= take && count == 2; triggered <= take && x == 8;
    if (done) begin sum <= 5; copy <= 5; end
    if (take) begin count <= count == 2 ? 0 : count + 1; sum <= sum + x; copy <= copy + x; end
    if (rst) begin ready <= 1; done <= 0; triggered <= 0; count <= 0; sum <= 5; copy <= 5; end
  end
endmodule
"""


@pytest.fixture(scope="module")
def summer():
    return clocked_verilog_to_aig(SUMMER, INPUTS, OUTPUTS)


@pytest.mark.parametrize("seed", range(10))
def test_skipping_quiet_gates_changes_nothing(seed):
    rng, latches, ands = np.random.default_rng(seed), 12, 70
    first = 2 + latches
    gates = np.array([rng.integers(2, 2 * node, 2) for node in range(first, first + ands)])
    outputs = (2 * first + 21, 3, *rng.integers(2, 2 * (first + ands), latches - 1).tolist())
    state = rng.integers(0, 2, latches).tolist()
    aig = Aig(("",) * (1 + latches), gates, outputs, ("",) * len(outputs), starts=tuple(state))
    levels, wanted = rng.integers(0, 2, 200, np.uint8), []
    for level in levels.tolist():
        values = [0, level, *state]
        for pair in gates.tolist():
            values.append(all(values[literal >> 1] ^ literal & 1 for literal in pair))
        seen, *state = (values[literal >> 1] ^ literal & 1 for literal in outputs)
        wanted.append(seen)
    simulator = ClockedSimulator(from_aiger(to_aiger(aig)))
    assert [*simulator.run(levels[:77]), *simulator.run(levels[77:])] == wanted


@pytest.mark.parametrize("idle_seed", [None, 3])
def test_runs_of_any_length_are_played_through_the_handshake(summer, idle_seed):
    rng = np.random.default_rng(0)
    stops = np.cumsum(rng.integers(0, 20, 150))
    runs = np.column_stack([[0, *stops[:-1]], stops])
    samples, wanted = rng.integers(-8, 8, (stops[-1], 1), np.int8), []
    for run, (start, stop) in enumerate(runs):
        codes = samples[start:stop, 0].tolist()
        for taken, code in enumerate(codes, 1):
            wanted += [(run, taken, (5 + sum(codes[taken - 3 : taken])) % 16)] * (taken % 3 == 0)
            wanted += [(run, taken, TRIGGER)] * (code == -8)
    found = ClockedSimulator(summer).play(samples, runs, [(0, bit) for bit in range(4)], idle_seed)
    assert list(zip(*found, strict=True)) == wanted


def test_a_design_that_is_never_ready_is_reported(summer):
    stuck = replace(summer, outputs=(*summer.outputs[:4], 0, *summer.outputs[5:]))
    with pytest.raises(CheckError, match="took no sample"):
        ClockedSimulator(stuck).play(np.zeros((3, 1), np.int8), np.array([[0, 3]]), [(0, 0)] * 4)


def test_latches_that_are_unread_or_copies_go_and_the_proof_can_fail(summer):
    smaller, steps = optimise_provably(summer)
    assert (smaller.latches, prove_steps(steps, 60)) == (9, True)
    for latch in range(smaller.latches):
        starts = tuple(value ^ (at == latch) for at, value in enumerate(smaller.starts))
        assert equivalent(summer, replace(smaller, starts=starts), 60) is False


def test_a_register_that_the_reset_misses_is_found():
    with pytest.raises(CheckError, match="starting value"):
        clocked_verilog_to_aig(SUMMER.replace("count <= 0; sum", "sum"), INPUTS, OUTPUTS)
