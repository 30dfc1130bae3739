"""The `logicnet` route: a network of look-up tables for each bit of each neuron."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hdlgen.circuit import Builder, Codes, LutLayer
from hdlgen.circuit.arrays import Values, int_rows
from hdlgen.learn.paper.scheme import Scheme
from hdlgen.learn.paper.translation import join_bits, split_bit, varying_bits


@dataclass(frozen=True)
class LogicNets:
    """Learns neurons as `depth` layers of `width` tables, except that the last is one table."""

    scheme: Scheme
    rng: np.random.Generator
    depth: int
    width: int
    lut_size: int

    def neuron(
        self, builder: Builder, name: str, wires: Sequence[int], inputs: Codes, targets: Codes
    ) -> int:
        results = []
        for bit in varying_bits(targets, self.scheme):
            stem = f"{name}_bit{bit}"
            layer_wires, values = split_bit(builder, stem, wires, [bit]), inputs.T >> bit & 1
            for number, taps in enumerate(self.wiring(len(wires)), 1):
                tables = (self.memorise(values[row], targets >> bit & 1) for row in taps)
                layer = LutLayer(int_rows(taps), tuple(tables))
                layer_wires = builder.add(f"{stem}_luts{number}", layer, layer_wires)
                values = layer.evaluate(values)
            results += layer_wires
        return join_bits(builder, name, results, targets, self.scheme)

    def wiring(self, inputs: int) -> list[Codes]:
        """Each layer's taps, drawn from the output back so that unread tables are never made."""
        layers, tables = list[Codes](), 1
        for before in [self.width] * (self.depth - 1) + [inputs]:
            count = min(self.lut_size, before)
            taps = np.array([self.rng.choice(before, count, replace=False) for _ in range(tables)])
            if len(layers) < self.depth - 1:
                read, taps = np.unique(taps, return_inverse=True)
                tables = len(read)
            layers.append(taps)
        return layers[::-1]

    def memorise(self, bits: Values, targets: Codes) -> int:
        """A table of the majority target at each address, and a random bit where there is none."""
        addresses = (1 << np.arange(len(bits))) @ bits
        lead = np.bincount(addresses, 2 * targets - 1, minlength=1 << len(bits))
        entries = np.where(lead == 0, self.rng.integers(2, size=len(lead)), lead > 0)
        return sum(1 << int(address) for address in np.flatnonzero(entries))
