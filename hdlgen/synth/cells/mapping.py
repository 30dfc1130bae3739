"""Map a netlist to standard cells, and read the result back."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from hdlgen.errors import InputError, ToolError
from hdlgen.logic.aig import Aig
from hdlgen.logic.aiger import from_aiger
from hdlgen.synth.abc import LARGEST_WHOLE
from hdlgen.tools.running import last_lines
from hdlgen.tools.yosys import run_yosys

LIBRARY, MAPPED = "cells.lib", "cells.v"
# Cells for power domains, probes and delay lines, which libraries don't always mark as unfit.
_UNFIT = " ".join(f"-dont_use *{word}*" for word in ("lpflow", "probe", "dly"))
_ABC = "strash; {choices} amap -m -F 20; topo; buffer -N 16\n"
_MAP = f"abc -liberty {LIBRARY} {_UNFIT} -script map.abc"
# The gates of the reset are mapped second, so that they stay at the flip-flops, and clear an
# unknown state in simulation too. Then the text is read back, for the proof and for its nets.
_SCRIPT = f"""
read_liberty -lib -ignore_miss_func {LIBRARY}; read_verilog design.v; proc; opt_dff -nodffe
techmap; opt_clean; {_MAP}; dfflibmap -liberty {LIBRARY}; {_MAP}
opt_clean -purge; write_verilog -noattr -noexpr -simple-lhs {MAPPED}

design -reset; read_liberty -ignore_miss_func -ignore_miss_dir -ignore_miss_data_latch {LIBRARY}
read_verilog {MAPPED}; hierarchy -top NAME; write_json cells.json; design -save cells
flatten -noscopeinfo; setundef -undriven -zero; opt_clean -purge; write_verilog -noattr logic.v

design -load cells; expose NAME/w:*; flatten -noscopeinfo; techmap; opt_expr; dffunmap
setundef -undriven -zero -init; aigmap; opt_clean; write_aiger -symbols nets.aig
"""


class Instance(NamedTuple):
    """A cell in the design, with the net on each of its pins. A constant pin is left out."""

    name: str
    cell: str
    nets: dict[str, int]


class Cells(NamedTuple):
    """`logic` is `verilog` with each cell's function written out, as the library gives it.

    `probes` is that as an AIG, with `clk` and `rst` among its inputs and an output for each net.
    `clocks` has the net of any port `clk`.
    """

    verilog: str
    logic: str
    instances: list[Instance]
    probes: Aig
    clocks: list[int]


def map_to_cells(design: str, name: str, ands: int, folder: Path) -> Cells:
    """Map for area, with buffers on nets of many loads. `folder` holds the library."""
    # OpenSTA can't read the word, and the cells don't need it.
    (folder / "design.v").write_text(design.replace(" wire signed [", " wire ["))
    (folder / "map.abc").write_text(_ABC.format(choices="dch;" * (ands <= LARGEST_WHOLE)))
    try:
        run_yosys(_SCRIPT.replace("NAME", name), folder)
    except ToolError as error:
        if "failed with status" not in str(error):
            raise
        raise InputError(
            "Yosys could not map to this library, which needs an inverter, a buffer, a two-input "
            f"gate and, for a signal, a flip-flop:\n{last_lines(str(error), 3)}"
        ) from None
    module = json.loads((folder / "cells.json").read_bytes())["modules"][name]
    instances = [
        Instance(instance, cell["type"], _nets(cell["connections"]))
        for instance, cell in module["cells"].items()
    ]
    verilog = re.sub(r"\A/\*.*?\*/\s*", "", (folder / MAPPED).read_text())  # less Yosys's version
    nets = {
        f"{wire}[{place}]": bit
        for wire, found in module["netnames"].items()
        for place, bit in enumerate(found["bits"])
    }
    probes = _probes(from_aiger((folder / "nets.aig").read_bytes(), "Yosys's output"), nets)
    clocks = [nets["clk[0]"]] if "clk[0]" in nets else []
    return Cells(verilog, (folder / "logic.v").read_text(), instances, probes, clocks)


def _nets(connections: dict[str, list[int | str]]) -> dict[str, int]:
    return {pin: net for pin, bits in connections.items() for net in bits if isinstance(net, int)}


def _probes(aig: Aig, nets: dict[str, int]) -> Aig:
    """Inputs are named `port[bit]`, and outputs by their net's number."""

    def bits(symbol: str) -> list[str]:
        return [name if name.endswith("]") else f"{name}[0]" for name in symbol.split()]

    inputs = {symbol: 2 + 2 * at for at, symbol in enumerate(aig.port_inputs)}
    literals = {
        str(nets[bit]): literal
        for symbol, literal in (aig.port_outputs | inputs).items()
        for bit in bits(symbol)
        if bit in nets
    }
    blanks = ("",) * aig.latches
    return replace(
        aig,
        input_names=(*(bits(symbol)[0] for symbol in inputs), *blanks),
        outputs=(*literals.values(), *aig.next_values),
        output_names=(*literals, *blanks),
    )
