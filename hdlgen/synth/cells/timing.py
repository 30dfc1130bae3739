"""Static timing, by OpenSTA."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hdlgen.errors import ToolError
from hdlgen.synth.cells.mapping import LIBRARY, MAPPED, Instance
from hdlgen.tools import find_tool, run_tool
from hdlgen.tools.running import last_lines

# Every name here is hdlgen's own or a plain identifier, so none needs quoting. With a period of
# 1, the longest path is 1 less the worst slack.
_SCRIPT = """\
read_liberty {library}
read_verilog {netlist}
link_design {name}
create_clock -name clk -period 1 {clock}
foreach port [all_inputs] {{
    if {{{is_data}}} {{set_input_delay 0 -clock clk $port}}
}}
set_output_delay 0 -clock clk [all_outputs]
set sta_report_default_digits 5
report_checks -format end
foreach pin [get_pins -quiet */*] {{
    puts "pin [get_full_name $pin]"
    report_slews $pin
}}
puts finished
"""


class Timing(NamedTuple):
    """In the library's unit of time: the longest path, and each net's transition time."""

    delay: float
    slews: dict[int, float]


def analyse(folder: Path, name: str, instances: Sequence[Instance], is_clocked: bool) -> Timing:
    script = _SCRIPT.format(
        library=LIBRARY,
        netlist=MAPPED,
        name=name,
        clock="[get_ports {clk clk[0]}]" * is_clocked,
        is_data="![regexp {^clk\\M} [get_full_name $port]]" if is_clocked else "1",
    )
    (folder / "timing.tcl").write_text(script)
    command = [str(find_tool("sta")), "-no_splash", "-no_init", "-exit", "timing.tcl"]
    output = run_tool(command, folder, name="OpenSTA").stdout
    # It goes on after an error, and exits with 0.
    errors = "\n".join(re.findall(r"(?m)^Error.*", output)[:3])
    if errors or "finished" not in output:
        raise ToolError(f"OpenSTA failed:\n{errors or last_lines(output)}")
    slacks = re.findall(r"(-?[\d.]+) \((?:MET|VIOLATED)\)", output)
    nets = {f"{one.name}/{pin}": net for one in instances for pin, net in one.nets.items()}
    slews = {}
    for pin, line in re.findall(r"(?m)^pin (\S+)\n(.*)", output):
        if pin in nets and (times := [float(time) for time in re.findall(r"\d+\.\d+", line)]):
            slews[nets[pin]] = sum(times) / len(times)
    return Timing(1 - min(map(float, slacks), default=1), slews)
