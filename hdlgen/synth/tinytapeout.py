"""A Tiny Tapeout project: the netlist behind a wrapper that loads its inputs a byte at a time."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from hdlgen.circuit import Circuit, ClassOutput, Port
from hdlgen.circuit.model_file import fingerprint
from hdlgen.errors import InputError, option
from hdlgen.logic.aig import Aig
from hdlgen.synth.gate_verilog import netlist_verilog
from hdlgen.synth.pins import given_inputs
from hdlgen.synth.stimulus import answered_inputs
from hdlgen.synth.templates import render
from hdlgen.synth.verilog import check_module_name, header, quoted

TEMPLATES = (
    "info.yaml",
    "src/project.v",
    "docs/info.md",
    *(f"test/{name}" for name in ("Makefile", "requirements.txt", "tb.v", "test.py")),
)
# The sizes that the SkyWater 130 nm template offers, and a tile's area.
TILES = {"1x1": 1, "1x2": 2, "2x2": 4, "3x2": 6, "4x2": 8, "6x2": 12, "8x2": 16}
TILE_UM2 = 167 * 108
# The rest of a tile goes to routing, taps, and the buffers of the clock and of long wires.
DENSITY = 0.5
# From mapping to that library. A register is a flip-flop and the multiplexer that loads it.
AND_UM2, REGISTER_UM2, BYTE_UM2 = 4.0, 31.3, 10.0
CLOCK_HZ = 1_000_000
# The test sends about this many bytes.
TEST_BYTES = 4096


class Byte(NamedTuple):
    port: str
    high: int
    low: int

    def of(self, code: int) -> int:
        return code % (2 << self.high) >> self.low


class Project(NamedTuple):
    files: dict[str, str]
    tiles: str
    area_um2: int


def project(circuit: Circuit, aig: Aig, name: str) -> Project:
    inputs, front_end = given_inputs(circuit).ports, circuit.front_end
    read_bits = [aig.input_names[position].partition("[")[0] for position in aig.read_inputs]
    read = {port.name for port in inputs}.intersection(read_bits) or {inputs[0].name}
    loaded = _bytes(port for port in inputs if port.name in read)
    shown = _bytes(circuit.output_ports)
    if len(shown) > 16:
        raise InputError(f"the outputs take {len(shown)} bytes, and Tiny Tapeout's pins show 16")
    place_bits = max(1, (len(loaded) - 1).bit_length())
    registers = len(read_bits) + place_bits + 1  # a signal circuit's latches are among the inputs
    area = round(AND_UM2 * aig.ands + REGISTER_UM2 * registers + BYTE_UM2 * len(loaded))
    tiles, is_triggered = _tiles(area), bool(front_end and front_end.is_triggered)
    target = circuit.output.column or circuit.output.port
    verb = "Classifies" if isinstance(circuit.output, ClassOutput) else "Predicts"
    top = f"tt_um_{check_module_name(name).removeprefix('tt_um_')}"
    fields = {
        "model": fingerprint(circuit),
        "name": name,
        "top": top,
        "core": (core := f"{top}_circuit"),
        "description": quoted(f"{verb} {target} with a learned circuit"),
        "header": [line[3:] for line in header(circuit, ()).splitlines()[2:]],
        "unit": "sample" if front_end else "row",
        "ands": aig.ands,
        "tiles": tiles,
        "clock_hz": CLOCK_HZ,
        "pinout": _pinout(shown, is_triggered),
        "inputs": inputs,
        "outputs": circuit.output_ports,
        "read": read,
        "loaded": loaded,
        "shown": shown,
        "place_bits": place_bits,
        "is_clocked": bool(front_end),
        "is_triggered": is_triggered,
    }
    files = {file: render(f"tinytapeout/{file}", **fields) for file in TEMPLATES}
    files["src/circuit.v"] = netlist_verilog(circuit, aig, core, starts=False)
    files["test/vectors.json"] = _vectors(circuit, aig, loaded, shown)
    return Project(files, tiles, area)


def _bytes(ports: Iterable[Port]) -> list[Byte]:
    return [
        Byte(port.name, min(low + 8, port.span.width) - 1, low)
        for port in ports
        for low in range(0, port.span.width, 8)
    ]


def _tiles(area: int) -> str:
    for size, count in TILES.items():
        if area <= count * TILE_UM2 * DENSITY:
            return size
    raise InputError(
        f"the circuit and its registers need about {area / TILE_UM2 / DENSITY:.1f} tiles, and a "
        f"Tiny Tapeout project has at most {max(TILES.values())}; "
        f"build with a lower {option('max_gates')}"
    )


def _pinout(shown: list[Byte], is_triggered: bool) -> dict[str, str]:
    (port, high, _), has_more = shown[0], len(shown) > 1
    answer = [f"answer{bit}" if has_more else f"{port}{bit}" * (bit <= high) for bit in range(8)]
    selects = [f"select{bit} (in)" * has_more for bit in range(4)]
    flags = ["valid (in)", "ready (out)", "done (out)", "triggered (out)" * is_triggered]
    uses = {"ui": [f"data{bit}" for bit in range(8)], "uo": answer, "uio": flags + selects}
    return {f"{bus}[{bit}]": use for bus, row in uses.items() for bit, use in enumerate(row)}


def _vectors(circuit: Circuit, aig: Aig, loaded: list[Byte], shown: list[Byte]) -> str:
    vectors = answered_inputs(circuit, aig, min(256, max(16, TEST_BYTES // len(loaded))))
    wires, lines = given_inputs(circuit).wires, []
    for row, codes in enumerate(vectors.inputs.tolist()):
        outputs = {port: int(answers[row]) for port, answers in vectors.outputs.items()}
        vector: dict[str, object] = {"bytes": [byte.of(codes[wires[byte.port]]) for byte in loaded]}
        if not circuit.front_end or outputs[circuit.output.port] >= 0:
            vector["answer"] = [byte.of(outputs[byte.port]) for byte in shown]
        if circuit.front_end and outputs.get("triggered"):
            vector["triggered"] = True
        lines.append(json.dumps(vector))
    opening = f'{{"generator": "hdlgen", "model": "{fingerprint(circuit)}", "vectors": ['
    return "\n".join([opening, ",\n".join(lines), "]}", ""])
