"""How a circuit's ports lie on its AIG's inputs and outputs."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdlgen.circuit import Circuit, Codes, Port
from hdlgen.circuit.arrays import exact_product, narrowed
from hdlgen.logic.aig import Aig
from hdlgen.logic.simulate import Simulator

ROWS_AT_ONCE = 100_000


def symbols(ports: Iterable[Port]) -> list[str]:
    return [f"{port.name}[{bit}]" for port in ports for bit in range(port.span.width)]


def output_port(circuit: Circuit) -> Port:
    return Port(circuit.output.port, circuit.output_range)


def input_taps(circuit: Circuit) -> list[tuple[int, int]]:
    """The port number and bit behind each of the AIG's inputs."""
    ports = enumerate(circuit.encoding.ports)
    return [(wire, bit) for wire, port in ports for bit in range(port.span.width)]


def unread_columns(circuit: Circuit, aig: Aig) -> list[str]:
    """The columns that no gate on the way to the output reads."""
    taps, owners = input_taps(circuit), circuit.encoding.owners
    read = {owners[taps[position][0]].name for position in aig.read_inputs}
    return [column.name for column in circuit.encoding.columns if column.name not in read]


class AigRunner:
    """Simulates a circuit's AIG, from port codes or from raw rows to the output port's code."""

    def __init__(self, circuit: Circuit, aig: Aig) -> None:
        self._encoding = circuit.encoding
        self._simulator = Simulator(aig, input_taps(circuit))
        weights = [1 << bit for bit in range(circuit.output_range.width)]
        weights[-1] *= -1 if circuit.output_range.signed else 1
        self._weights = narrowed([weights])

    def on_codes(self, codes: Codes) -> NDArray[Any]:
        return exact_product(self._weights, self._simulator.run(codes), narrowed([0]))[0]

    def on_rows(self, rows: Any) -> NDArray[Any]:
        frame = self._encoding.frame(rows)
        chunks = (frame[at : at + ROWS_AT_ONCE] for at in range(0, len(frame) or 1, ROWS_AT_ONCE))
        return np.concatenate([self.on_codes(self._encoding.encode(chunk)) for chunk in chunks])


def run_aig(circuit: Circuit, aig: Aig, codes: Codes) -> NDArray[Any]:
    """The code on the AIG's output port for each row of port codes."""
    return AigRunner(circuit, aig).on_codes(codes)
