from dataclasses import replace

import numpy as np
import pytest
from amaranth.sim import Simulator

from hdlgen.errors import CheckError
from hdlgen.gateware.pipeline import Pipeline
from hdlgen.logic.aig import Aig
from hdlgen.logic.stages import cut
from hdlgen.synth.pipelining import pipeline, prove_bypassed
from hdlgen.synth.streaming import StreamCore
from tests.boards import samples


@pytest.mark.parametrize(
    ("sample", "stages"), [(samples.classifier, 3), (samples.regressor, 1), (samples.constant, 2)]
)
def test_the_component_takes_a_row_a_cycle_at_its_stated_latency(sample, stages):
    netlist = sample()
    core, rows, seen = StreamCore(netlist.circuit, stages=stages), samples.codes(netlist, 30), {}

    async def bench(ctx):
        ctx.set(core.answers.ready, 1)
        for cycle in range(len(rows) + stages + 3):
            ctx.set(core.rows.valid, cycle < len(rows))
            row = rows[cycle % len(rows)].tolist()
            ctx.set(core.rows.payload, dict(zip(netlist.circuit.encoding.wires, row, strict=True)))
            assert ctx.get(core.rows.ready)
            if ctx.get(core.answers.valid):
                seen[cycle] = ctx.get(core.answers.payload)
            await ctx.tick()

    simulator = Simulator(core)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    assert core.latency == stages
    assert seen == dict(enumerate(samples.expected(netlist, rows), stages))


def test_the_proof_fails_on_one_wrong_inverter():
    aig = samples.classifier().aig
    gates = aig.gates.copy()
    gates[-1, 0] ^= 1
    with pytest.raises(CheckError, match="differs"):
        prove_bypassed(Pipeline(cut(replace(aig, gates=gates), 3)), aig)


def test_a_stage_may_be_a_thousand_gates_deep():
    inputs = 1001
    gates = [[2 * (inputs + k) + k % 2, 2 * (1 + k)] for k in range(inputs - 1)]
    aig = Aig(("",) * inputs, np.array(gates), (4 * inputs - 2,), ("",))
    assert pipeline(aig, 1).depth == 1000
