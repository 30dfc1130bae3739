"""Read a clocked design that has memories, for `MemorySimulator`."""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from hdlgen.errors import InputError
from hdlgen.logic.aiger import from_aiger
from hdlgen.logic.building import FALSE, AigBuilder
from hdlgen.logic.memories import Design, Memory
from hdlgen.synth.lowering import with_bit
from hdlgen.tools.running import scratch_folder
from hdlgen.tools.yosys import run_yosys

# Each memory's pins become ports of the design, named MEMORY.PIN.
_TO_AIGER = """
hierarchy -auto-top; proc -norom; flatten; opt_expr; opt_clean; memory_dff; opt_clean
memory_collect; json -o memories.json t:$mem_v2
expose -evert t:$mem_v2; wreduce; opt_merge; opt_clean; techmap; aigmap; opt_clean
setundef -undriven -init -zero; write_aiger -symbols -zinit -no-startoffset result
"""


def read_design(source: str, language: str, inputs: list[str], outputs: list[str]) -> Design:
    """`language` is verilog or rtlil. The bits of the ports are named `port[bit]`, in this order.

    Any other input is held at 0.
    """
    with scratch_folder({"design": source}) as folder:
        run_yosys(f"read_{language} design\n{_TO_AIGER}", folder)
        aig = from_aiger((folder / "result").read_bytes(), "Yosys's output")
        modules = json.loads((folder / "memories.json").read_bytes())["modules"].values()
    cells = {name: cell for module in modules for name, cell in module["cells"].items()}
    memories = [_memory(name, cell["parameters"]) for name, cell in cells.items()]
    ins, outs = list(inputs), list(outputs)
    for name, (contents, address_bits, writable) in zip(cells, memories, strict=True):
        pins = {"RD_ADDR": address_bits}
        if writable:
            pins |= {"WR_EN": 1, "WR_ADDR": address_bits, "WR_DATA": contents.shape[1]}
        ins += [f"{name}.RD_DATA[{bit}]" for bit in range(contents.shape[1])]
        outs += [f"{name}.{pin}[{bit}]" for pin, width in pins.items() for bit in range(width)]
    # Copying the gates merges those that are equal, and folds the constants in.
    builder = AigBuilder()
    fed = {name: builder.new_input() for name in ins}
    sources = [fed.get(with_bit(name), FALSE) for name in aig.port_inputs]
    literals = builder.insert(aig, sources + [builder.new_input() for _ in aig.starts])
    found = dict(zip(map(with_bit, aig.output_names), literals, strict=True))
    if absent := {*inputs, *outs} - {*found, *map(with_bit, aig.port_inputs)}:
        raise InputError(f"the design has no port {min(absent)}")
    following = literals[len(literals) - aig.latches :]
    copied = builder.finish([*(found[name] for name in outs), *following])
    return Design(replace(copied, starts=aig.starts), len(inputs), len(outputs), memories)


def _memory(name: str, parameters: dict[str, Any]) -> Memory:
    def number(key: str) -> int:
        return int(parameters[key], 2)

    if (number("RD_PORTS"), number("RD_CLK_ENABLE")) != (1, 1) or number("WR_PORTS") > 1:
        raise InputError(f"the memory {name} has other ports than one clocked read and one write")
    bits = np.frombuffer(parameters["INIT"].encode(), np.uint8)[::-1] == ord("1")
    contents = bits.astype(np.uint8).reshape(number("SIZE"), number("WIDTH"))
    return Memory(contents, number("ABITS"), bool(number("WR_PORTS")))
