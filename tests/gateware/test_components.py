"""The components alone, as they would go into a user's own design."""

import gc

import numpy as np
import pytest
from amaranth import Module, Signal, signed, unsigned
from amaranth.sim import Simulator

import hdlgen
from hdlgen import circuit, gateware
from tests.samples import scorecard


def answers(component, *rows):
    found = []

    async def bench(context):
        for row in rows:
            for port, value in zip(component.inputs, row, strict=True):
                context.set(port, value)
            found.append([context.get(port) for port in component.outputs])

    simulator = Simulator(component)
    simulator.add_testbench(bench)
    simulator.run()
    return found


def test_a_neuron_rounds_down_and_saturates():
    neuron = gateware.Neuron(np.array([3, -2]), 1, [signed(4), unsigned(3)], shift=1, high=7)
    assert neuron.o0.shape() == unsigned(3)
    assert answers(neuron, (2, 1), (-8, 7), (7, 0)) == [[2], [0], [7]]


def test_a_tree_takes_the_upper_branch_on_its_threshold():
    tree = circuit.Tree(splits=((0, 65, ~0, 1), (1, -2, ~1, ~2)), leaves=((0,), (5,), (-3,)))
    cascade = gateware.TreeCascade(circuit.TreeCascade((tree,)), [unsigned(7), signed(4)])
    assert answers(cascade, (64, 0), (65, -3), (65, -2)) == [[0], [5], [-3]]


@pytest.mark.parametrize("tie", [0, 1])
def test_a_majority_vote_follows_its_tie_rule(tie):
    vote = gateware.MajorityVote(circuit.MajorityVote(voters=2, tie=tie), [unsigned(3)] * 4)
    assert answers(vote, (1, 7, 6, 1), (7, 1, 1, 6), (7, 1, 1, 7)) == [[1], [0], [tie]]


def test_the_first_of_the_most_certain_takes_all():
    winner = gateware.WinnerTakesAll(circuit.WinnerTakesAll(voters=3), [signed(4), unsigned(2)] * 3)
    assert answers(winner, (-5, 1, 6, 3, 2, 3), (-5, 0, 6, 0, 2, 0)) == [[6], [-5]]


def test_a_lut_layer_reads_its_lowest_address_bit_first():
    layer = gateware.LutLayer(circuit.LutLayer(((0, 1),), (0b0010,)), [unsigned(1)] * 2)
    assert answers(layer, (0, 0), (1, 0), (0, 1), (1, 1)) == [[0], [1], [0], [0]]


def test_argmax_compares_signed_with_unsigned():
    argmax = gateware.Argmax(circuit.Argmax(), [signed(4), 4, range(16)])
    assert answers(argmax, (-1, 0, 0), (7, 7, 15), (3, 3, 3)) == [[1], [2], [0]]


@pytest.mark.filterwarnings("ignore::amaranth.hdl.UnusedElaboratable")
def test_inputs_that_do_not_suit_the_block_are_refused():
    layer = circuit.LutLayer(((0,),), (1,))
    with pytest.raises(hdlgen.InputError, match="bits"):
        gateware.LutLayer(layer, [unsigned(2)])
    gc.collect()  # Amaranth warns when the unused component goes


def test_core_sits_in_a_clocked_design():
    m, alarm = Module(), Signal()
    m.submodules.classifier = core = hdlgen.Core(scorecard())
    m.d.sync += alarm.eq(core.label)
    seen = []

    async def bench(context):
        context.set(core.urea, 9)
        context.set(core.systolic, 140)
        for age in (64, 65):
            context.set(core.age, age)
            await context.tick()
            seen.append(context.get(alarm))

    simulator = Simulator(m)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    assert seen == [0, 1]
