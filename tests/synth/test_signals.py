from dataclasses import replace

import msgspec
import numpy as np
import pytest

from hdlgen.errors import CheckError
from hdlgen.logic.building import AigBuilder
from hdlgen.synth import netlist as netlists
from hdlgen.synth.abc import never_set
from hdlgen.synth.handshake import handshake_monitor, independence_monitor, prove_protocol
from hdlgen.synth.netlist import Netlist, netlist_of, probe_mismatches
from hdlgen.synth.playing import SignalRunner
from tests import samples

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def movement():
    return netlist_of(samples.movement())


@pytest.fixture(scope="module")
def pulses():
    return netlist_of(samples.pulses())


def with_rare_fault(aig, output):
    """Flips one output, or one latch's next value, when the sample's bits have one pattern."""
    logic = AigBuilder()
    inputs = [logic.new_input() for _ in aig.input_names]
    outputs = logic.insert(aig, inputs)
    rare = logic.all_of(
        bit ^ at % 3 // 2 for at, bit in enumerate(inputs[: len(aig.port_inputs) - 1])
    )
    outputs[output] = logic.differ(outputs[output], rare)
    return replace(logic.finish(outputs, aig.input_names, aig.output_names), starts=aig.starts)


def test_every_claim_is_proved(movement, pulses):
    checks = movement.check(60)
    assert [checks[name] for name in ("equivalence", "handshake", "independence")] == ["proved"] * 3
    checks = pulses.check(60)
    assert (checks["handshake"], "independence" in checks) == ("proved", False)
    for netlist in (movement, pulses):
        assert netlist.check_verilog(netlist.verilog("top").encode(), 60) == "proved"


def test_windows_get_the_models_answers(movement):
    windows = np.random.default_rng(0).integers(0, 40, (200, 12, 2))
    wanted = movement.circuit.evaluate(movement.circuit.front_end.measure(windows))
    assert len(set(wanted)) > 1
    assert (SignalRunner(movement.circuit, movement.aig).on_windows(windows) == wanted).all()


@pytest.mark.parametrize("port", ["done[0]", "ready[0]"])
def test_a_stray_pulse_refutes_the_handshake(movement, port):
    faulty = with_rare_fault(movement.aig, movement.aig.output_names.index(port))
    with pytest.raises(CheckError, match="once for each window"):
        prove_protocol(movement.circuit.front_end, faulty, 60)


def test_a_window_of_another_length_refutes_the_handshake(movement, pulses):
    for other, netlist in ((samples.movement(13), movement), (samples.pulses(2), pulses)):
        assert never_set(handshake_monitor(other.front_end, netlist.aig), 60) is False


def test_long_windows_are_proved_by_induction():
    pulses, replace_fields = samples.pulses(), msgspec.structs.replace
    front_end, timer = pulses.front_end, pulses.front_end.timer
    longer = replace_fields(timer, length=57, holdoff=60, delay=0)
    blocks = tuple(longer if block is timer else block for block in front_end.blocks)
    for circuit in (
        samples.movement(5000),
        pulses.replace(front_end=replace_fields(front_end, blocks=blocks)),
    ):
        netlist = Netlist(circuit)
        assert set(prove_protocol(circuit.front_end, netlist.aig, 60, netlist.plain).values()) == {
            "proved"
        }
    assert never_set(handshake_monitor(front_end, netlist.plain), 60) is False


def test_a_latch_that_outlives_its_window_refutes_independence(movement):
    aig = movement.aig
    logic = AigBuilder()
    *inputs, sticky = (logic.new_input() for _ in range(len(aig.input_names) + 1))
    outputs = logic.insert(aig, inputs)
    outputs[0] = logic.differ(outputs[0], sticky)
    outputs.append(logic.either(sticky, logic.all_of(inputs[: len(aig.port_inputs)])))
    leaky = logic.finish(outputs, (*aig.input_names, ""), (*aig.output_names, ""))
    with pytest.raises(CheckError, match="own window alone"):
        prove_protocol(movement.circuit.front_end, replace(leaky, starts=(*aig.starts, 0)), 60)
    assert never_set(independence_monitor(with_rare_fault(aig, 0)), 60) is False


def test_a_fault_that_simulation_misses_is_caught_by_the_proofs(movement, monkeypatch):
    verilog = movement.verilog()
    faulty = verilog.replace(
        "    done <= ", "    done <= ax == 73 && light == 41 && !rst ? 1'b1 : "
    )
    assert faulty != verilog
    monkeypatch.setattr(netlists, "probe_mismatches", lambda *_: 0)
    with pytest.raises(CheckError, match=r"circuit\.v differs"):
        movement.check_verilog(faulty.encode(), 60)

    def optimise_wrongly(aig):
        wrong = with_rare_fault(aig, len(aig.outputs) - 1)
        return aig, [(aig, wrong)]

    monkeypatch.setattr(netlists, "optimise_provably", optimise_wrongly)
    with pytest.raises(CheckError, match="optimisation changed"):
        Netlist(movement.circuit).check(60)


def test_the_probes_notice_a_wrong_label(movement, pulses):
    for netlist in (movement, pulses):
        aig = netlist.aig
        for bit in range(2):
            stuck = replace(aig, outputs=(*aig.outputs[:bit], 0, *aig.outputs[bit + 1 :]))
            assert probe_mismatches(netlist.circuit, stuck)
