"""The whole AIG or one block's, for equations, drawings and DIMACS."""

from dataclasses import dataclass

import numpy as np

from hdlgen.circuit import Circuit, Codes, Port
from hdlgen.errors import UndecidedError, unknown_name
from hdlgen.formal.design import Design
from hdlgen.formal.search import Search
from hdlgen.gateware.core import component_for
from hdlgen.logic.aig import Aig
from hdlgen.logic.building import AigBuilder
from hdlgen.logic.cnf import to_dimacs
from hdlgen.logic.simulate import Simulator
from hdlgen.logic.words import Word
from hdlgen.progress import track
from hdlgen.synth.abc import optimise
from hdlgen.synth.lowering import to_aig, to_rtlil
from hdlgen.synth.ports import symbols


@dataclass(frozen=True)
class Part:
    """An AIG whose bits are those of `inputs` and `outputs`. `wires` are the circuit's inputs."""

    aig: Aig
    inputs: list[Port]
    outputs: list[Port]
    wires: list[int]

    def values(self, circuit: Circuit, codes: Codes) -> tuple[dict[str, int], dict[str, int]]:
        """The inputs for one row of port codes, and what simulating the gates makes of them."""
        traced = circuit.trace(codes[None])
        given = {p.name: int(traced[w][0]) for p, w in zip(self.inputs, self.wires, strict=True)}
        bits = [given[p.name] >> place & 1 for p in self.inputs for place in range(p.span.width)]
        results = iter(AigBuilder().insert(self.aig, bits))
        found = {}
        for port in self.outputs:
            width = port.span.width
            value = sum(next(results) << place for place in range(width))
            found[port.name] = value - (port.span.signed and value >> width - 1 << width)
        return given, found

    def ignored_bits(self, seconds: float) -> tuple[list[str], list[str]]:
        """The input bits that never change an output, and those for which time ran out."""
        aig, search = self.aig, Search(seconds)
        bits = [search.variable().word.bits[0] for _ in aig.input_names]
        ignored, undecided = set(range(len(bits))) - set(aig.read_inputs), []
        for place in track(self._unobserved_inputs(search), "proving which inputs matter"):
            if search.seconds_left <= 0:
                undecided.append(aig.input_names[place])
                continue
            low, high = (
                Word(
                    search.logic, search.logic.insert(aig, [*bits[:place], bit, *bits[place + 1 :]])
                )
                for bit in (bits[place], bits[place] ^ 1)
            )
            try:
                if search.solve(low.differs(high), seconds=seconds / 10) is None:
                    ignored.add(place)
            except UndecidedError:
                undecided.append(aig.input_names[place])
        return [aig.input_names[place] for place in sorted(ignored)], undecided

    def _unobserved_inputs(self, search: Search) -> list[int]:
        if not self.aig.read_inputs:
            return []
        simulator = Simulator(self.aig, [(place, 0) for place in range(len(search.variables))])
        points = np.asfortranarray(search.sample(search.batch))
        outputs, quiet = simulator.run(points), []
        for place in self.aig.read_inputs:
            points[:, place] ^= 1
            if search.seconds_left <= 0 or (simulator.run(points) == outputs).all():
                quiet.append(place)
            points[:, place] ^= 1
        return quiet

    def dimacs(self, output_code: int | None = None) -> bytes:
        """The gates. A code also constrains the first output, and each input to its domain."""
        logic, facts = AigBuilder(), []
        words = [
            Word(logic, [logic.new_input() for _ in range(port.span.width)], port.span.signed)
            for port in self.inputs
        ]
        bits = [bit for word in words for bit in word.bits]
        outputs = logic.insert(self.aig, bits)
        if output_code is not None:
            facts = [w.within(*port.domain) for w, port in zip(words, self.inputs, strict=True)]
            facts.append(Word(logic, outputs[: self.outputs[0].span.width]).equals(output_code))
        names = [*self.aig.input_names, *self.aig.output_names]
        return to_dimacs(logic, dict(zip(names, [*bits, *outputs], strict=True)), facts)


def whole(design: Design) -> Part:
    ports = design.circuit.encoding.ports
    return Part(design.aig, ports, design.circuit.output_ports, list(range(len(ports))))


def wire_name(circuit: Circuit, wire: int) -> str:
    if driver := circuit.driver(wire):
        return f"{driver[0].name}.{driver[1]}"
    return circuit.encoding.ports[wire].name


def block_part(circuit: Circuit, name: str) -> Part:
    """`BLOCK`, or its one output `BLOCK.K`, synthesised alone: the AIG keeps no block borders."""
    stem, by_name = name.partition(".")[0], {b.name: at for at, b in enumerate(circuit.blocks)}
    if stem not in by_name:
        raise unknown_name("block", stem, by_name)
    block, driven = circuit.blocks[by_name[stem]], circuit.block_wires[by_name[stem]]
    outputs = [Port(f"{stem}.{k}", circuit.ranges[wire]) for k, wire in enumerate(driven)]
    chosen = [port for port in outputs if name in (stem, port.name)]
    if not chosen:
        raise unknown_name("output", name, (port.name for port in outputs))
    ranges = circuit.input_ranges(block)
    plain = to_aig(
        to_rtlil(component_for(block, ranges)),
        [Port(f"i{k}", span) for k, span in enumerate(ranges)],
        [Port(f"o{k}", port.domain) for k, port in enumerate(outputs)],
    )
    # A block may read one wire many times, as when it tests a column against several thresholds.
    logic, wires = AigBuilder(), list(dict.fromkeys(block.inputs))
    bits = {wire: [logic.new_input() for _ in range(circuit.ranges[wire].width)] for wire in wires}
    results = logic.insert(plain, [bit for wire in block.inputs for bit in bits[wire]])
    by_symbol = dict(zip(symbols(outputs), results, strict=True))
    inputs = [Port(wire_name(circuit, wire), circuit.ranges[wire]) for wire in wires]
    aig = logic.finish([by_symbol[s] for s in symbols(chosen)], symbols(inputs), symbols(chosen))
    return Part(optimise(aig), inputs, chosen, wires)
