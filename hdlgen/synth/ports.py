"""The mapping between a circuit's ports and its AIG's inputs and outputs."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from hdlgen.circuit import Circuit, Codes, Port
from hdlgen.circuit.arrays import exact_product, narrowed
from hdlgen.logic.aig import Aig
from hdlgen.logic.simulate import Simulator

ROWS_AT_ONCE = 100_000


def symbols(ports: Iterable[Port]) -> list[str]:
    return [f"{port.name}[{bit}]" for port in ports for bit in range(port.span.width)]


def main_output_aig(circuit: Circuit, aig: Aig) -> Aig:
    """The same nodes, with only the bits of `label` or `value` as outputs."""
    width = circuit.output_range.width
    return replace(aig, outputs=aig.outputs[:width], output_names=aig.output_names[:width])


def input_taps(circuit: Circuit) -> list[tuple[int, int]]:
    """The port number and bit behind each of the AIG's inputs."""
    ports = enumerate(circuit.encoding.ports)
    return [(wire, bit) for wire, port in ports for bit in range(port.span.width)]


def port_codes(ports: Iterable[Port], bits: NDArray[np.uint8]) -> dict[str, NDArray[Any]]:
    """Each port's codes by its name, from a row for each of their bits, the lowest first."""
    found = {}
    for name, span in ports:
        weights = [1 << bit for bit in range(span.width)]
        weights[-1] *= -1 if span.signed else 1
        found[name] = exact_product(narrowed([weights]), bits[: span.width], narrowed([0]))[0]
        bits = bits[span.width :]
    return found


def unread_columns(circuit: Circuit, aig: Aig | None) -> list[str]:
    """The columns that no gate on the way to an output reads or, with no AIG, no block."""
    taps, owners = input_taps(circuit), circuit.encoding.owners
    if aig is None:
        wires = {circuit.result}.union(*(block.inputs for block in circuit.blocks))
    else:
        wires = {taps[position][0] for position in aig.read_inputs}
    read = {owner.name for wire, owner in enumerate(owners) if wire in wires}
    return [column.name for column in circuit.encoding.columns if column.name not in read]


class Runner(Protocol):
    """Simulated hardware."""

    def on_rows(self, rows: Any) -> NDArray[Any]:
        """The main output's code for each row of raw cells."""


class AigRunner:
    """Simulates a circuit's AIG, from input codes or from raw rows to an output port's code."""

    def __init__(self, circuit: Circuit, aig: Aig) -> None:
        self._circuit, self._encoding = circuit, circuit.encoding
        self._simulator = Simulator(aig, input_taps(circuit))

    def on_codes(self, codes: Codes) -> NDArray[Any]:
        """The main output's code for each row."""
        return self.outputs(codes)[self._circuit.output.port]

    def outputs(self, codes: Codes) -> dict[str, NDArray[Any]]:
        """Every output's code for each row, by the port's name."""
        return port_codes(self._circuit.output_ports, self._simulator.run(codes))

    def mismatches(self, codes: Codes) -> int:
        """The number of rows on which some output differs from the IR's."""
        outputs = self.outputs(codes).items()
        wrong = [found != self._circuit.evaluate(codes, port) for port, found in outputs]
        return int(np.any(wrong, axis=0).sum())

    def on_rows(self, rows: Any) -> NDArray[Any]:
        frame = self._encoding.frame(rows)
        chunks = (frame[at : at + ROWS_AT_ONCE] for at in range(0, len(frame) or 1, ROWS_AT_ONCE))
        return np.concatenate([self.on_codes(self._encoding.encode(chunk)) for chunk in chunks])
