import gc

import numpy as np
import pytest
from amaranth.sim import Simulator

from hdlgen import Core, InputError, SignalStream
from hdlgen.synth.playing import probe_samples
from tests import samples


@pytest.mark.parametrize("make", [samples.movement, samples.pulses])
def test_no_sample_or_answer_is_lost_when_either_side_stalls(make):
    circuit, rng, answers, triggers = make(), np.random.default_rng(0), [], []
    front_end, core = circuit.front_end, SignalStream(circuit)
    codes = probe_samples(front_end, runs=7).samples
    wanted = front_end.run(codes)

    async def bench(context):
        sent = 0
        for _ in range(4 * len(codes)):
            is_offered, is_wanted = sent < len(codes) and rng.random() < 0.8, rng.random() < 0.3
            sample = codes[sent] if is_offered else rng.integers(0, 60, codes.shape[1])
            payload = dict(zip(front_end.channels.wires, sample.tolist(), strict=True))
            context.set(core.samples.payload, payload)
            context.set(core.samples.valid, bool(is_offered))
            context.set(core.answers.ready, bool(is_wanted))
            if is_wanted and context.get(core.answers.valid):
                answers.append(context.get(core.answers.payload))
            if front_end.is_triggered and context.get(core.triggered):
                triggers.append(sent - 1)
            sent += is_offered and context.get(core.samples.ready)
            await context.tick()

    simulator = Simulator(core)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    assert len(set(answers)) > 1
    assert answers == circuit.evaluate(wanted.codes).tolist()
    assert triggers == wanted.triggers.tolist()


@pytest.mark.filterwarnings("ignore::amaranth.hdl.UnusedElaboratable")
def test_the_combinational_component_refuses_a_signal():
    with pytest.raises(InputError, match="SignalStream"):
        Core(samples.movement())
    gc.collect()  # Amaranth warns when the half-made component goes
