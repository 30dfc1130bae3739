"""Which simulators are installed."""

import re
from pathlib import Path
from tempfile import gettempdir

from hdlgen.errors import ToolError
from hdlgen.tools import find_tool, run_tool
from hdlgen.tools.finding import REMEDIES, import_extra

# In order of preference: Verilator runs faster than Icarus, but compiles for much longer.
# GHDL runs the VHDL, so it is used only when asked for.
SIMULATORS = {
    "icarus": "Icarus Verilog",
    "verilator": "Verilator",
    "amaranth": "Amaranth",
    "ghdl": "GHDL",
}
OLDEST_VERILATOR = (5, 36)  # what cocotb 2 needs


def describe(simulator: str, cocotb: bool = True) -> str:
    """The simulator's name and version. Raises `ToolError` if it can't be used."""
    if simulator == "amaranth":
        return "Amaranth's simulator"
    if simulator == "ghdl":
        return f"GHDL {_version('ghdl', '--version')}"
    if cocotb:
        import_extra("cocotb_tools", "cocotb")
    if simulator == "icarus":
        find_tool("iverilog")
        return f"Icarus Verilog {_version('vvp', '-V')}"
    version = _version("verilator", "--version")
    if cocotb and tuple(map(int, version.split("."))) < OLDEST_VERILATOR:
        raise ToolError(f"Verilator {version} is too old for cocotb; {REMEDIES['verilator']}")
    return f"Verilator {version}"


def _version(program: str, flag: str) -> str:
    output = run_tool([find_tool(program), flag], Path(gettempdir()), seconds=60).stdout
    if not (version := re.search(r"(?:version|Verilator|GHDL) (\d+\.\d+)", output)):
        raise ToolError(f"{program} did not say its version; {REMEDIES[program]}")
    return version[1]
