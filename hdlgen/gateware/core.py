"""A whole circuit as one Amaranth component."""

from collections.abc import Sequence
from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hdlgen import circuit as ir
from hdlgen.circuit import Circuit, Range
from hdlgen.circuit.blocks import AnyBlock
from hdlgen.errors import InputError
from hdlgen.gateware.arithmetic import NeuronLayer, Requantiser, SumNetwork
from hdlgen.gateware.base import BlockComponent, shape_of
from hdlgen.gateware.choices import Argmax, MajorityVote, PriorityOverride, WinnerTakesAll
from hdlgen.gateware.curves import LineTable, Squarer
from hdlgen.gateware.images import Convolver, MaxPooler
from hdlgen.gateware.logic import ClauseBank, LutLayer, PatchClauseBank
from hdlgen.gateware.trees import TreeCascade
from hdlgen.gateware.words import FieldSelect, MemberTests, ThresholdTests

COMPONENTS: dict[type[AnyBlock], type[BlockComponent[Any]]] = {
    ir.Argmax: Argmax,
    ir.BitFields: FieldSelect,
    ir.Clauses: ClauseBank,
    ir.Convolution: Convolver,
    ir.LutLayer: LutLayer,
    ir.MajorityVote: MajorityVote,
    ir.MaxPool: MaxPooler,
    ir.Members: MemberTests,
    ir.Neurons: NeuronLayer,
    ir.Override: PriorityOverride,
    ir.PatchClauses: PatchClauseBank,
    ir.PiecewiseLinear: LineTable,
    ir.Requantise: Requantiser,
    ir.Squares: Squarer,
    ir.Thresholds: ThresholdTests,
    ir.TreeCascade: TreeCascade,
    ir.WeightedSums: SumNetwork,
    ir.WinnerTakesAll: WinnerTakesAll,
}


def component_for(block: AnyBlock, inputs: Sequence[Range]) -> BlockComponent[Any]:
    return COMPONENTS[type(block)](block, inputs)


class Core(wiring.Component):
    """A circuit as combinational logic: no clock, no latency, one row for every change of input.

    It has an input for each port of the circuit's encoding, under that port's name, and the
    output `label` (the class's index) or, for regression, `value`. Any further outputs follow.
    """

    def __init__(self, circuit: Circuit) -> None:
        if circuit.front_end:
            raise InputError("a signal circuit is clocked; its component is hdlgen.SignalStream")
        # Every public attribute is a port, so that no column's name can collide with one.
        self._circuit = circuit
        ports = {port.name: In(shape_of(port.span)) for port in circuit.encoding.ports}
        super().__init__(ports | {p.name: Out(shape_of(p.domain)) for p in circuit.output_ports})

    def elaborate(self, platform: object) -> Module:
        m, circuit = Module(), self._circuit
        wires: list[Signal] = [getattr(self, port.name) for port in circuit.encoding.ports]
        for block in circuit.blocks:
            m.submodules[block.name] = component = component_for(block, circuit.input_ranges(block))
            pairs = zip(component.inputs, block.inputs, strict=True)
            m.d.comb += [port.eq(wires[wire]) for port, wire in pairs]
            wires += component.outputs
        m.d.comb += [getattr(self, port).eq(wires[wire]) for port, wire in circuit.outputs.items()]
        return m
