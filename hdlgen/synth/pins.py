"""The ports of a circuit's module, for a table or a signal."""

from typing import NamedTuple

from hdlgen.circuit import Circuit, Encoding, Port
from hdlgen.circuit.ranges import BIT
from hdlgen.synth.netlist import ports_of

CLOCK, RESET = Port("clk", BIT), Port("rst", BIT)
FLAGS = ("ready", "done", "triggered")


class Pins(NamedTuple):
    """The AIG's ports, in its order. A clocked module has `clk` and `rst` as well."""

    inputs: list[Port]
    outputs: list[Port]
    is_clocked: bool

    @property
    def driven(self) -> list[Port]:
        """The inputs that a test vector sets."""
        return [*self.inputs, *[RESET] * self.is_clocked]

    @property
    def declared(self) -> list[tuple[Port, bool]]:
        """Each of the module's ports in the Verilog's order, and whether it is an input."""
        inputs = [*self.inputs, *[CLOCK, RESET] * self.is_clocked]
        outputs = sorted(self.outputs, key=lambda port: self.is_clocked and port.name not in FLAGS)
        return [*((port, True) for port in inputs), *((port, False) for port in outputs)]


def given_inputs(circuit: Circuit) -> Encoding:
    """What a user supplies: a table's columns, or a signal's channels."""
    return circuit.front_end.channels if circuit.front_end else circuit.encoding


def pins_of(circuit: Circuit) -> Pins:
    return Pins(*ports_of(circuit), bool(circuit.front_end))
