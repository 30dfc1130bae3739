"""From clocked Verilog, through Yosys, to an AIG with latches."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from hdlgen.circuit import Port
from hdlgen.errors import CheckError
from hdlgen.logic.aig import Aig
from hdlgen.logic.aiger import from_aiger
from hdlgen.logic.building import FALSE, TRUE, AigBuilder
from hdlgen.synth.lowering import run_script, with_bit
from hdlgen.synth.ports import symbols

# Yosys's own carry chains are fast, and a ripple is smaller.
_RIPPLE = r"""
(* techmap_celltype = "$lcu" *)
module _10_ripple (P, G, CI, CO);
    parameter WIDTH = 2;
    input [WIDTH-1:0] P, G;
    input CI;
    output [WIDTH-1:0] CO;
    wire [WIDTH:0] carries = {CO, CI};
    assign CO = G | (P & carries[WIDTH-1:0]);
endmodule
"""
_TO_AIGER = """
read_verilog design.v; hierarchy -auto-top; proc; flatten; memory -nordff; opt_expr; opt_clean
alumacc; opt_merge; opt_clean; techmap -map ripple.v -map +/techmap.v; dffunmap
setundef -undriven -zero -init; aigmap; opt_clean -purge; write_aiger -symbols result
"""


def clocked_verilog_to_aig(
    verilog: str,
    inputs: Sequence[Port],
    outputs: Sequence[Port],
    resets_all: bool = True,
    has_starts: bool = True,
) -> Aig:
    """The module less `clk` and `rst`, with its bits in the order of these ports, as `port[bit]`.

    With `resets_all`, one cycle of `rst` must give every latch its starting value. A chip's
    flip-flops have none, so without `has_starts` they start from what that cycle gives them.
    """
    files = {"design.v": verilog, "ripple.v": _RIPPLE}
    read = from_aiger(run_script("", _TO_AIGER, files), "Yosys's output")
    names = symbols(inputs), symbols(outputs)
    literals = {bit: at for at, name in enumerate(read.output_names) for bit in _bits(name)}
    logic = AigBuilder()
    bits = {name: logic.new_input() for name in names[0]}
    state = [logic.new_input() for _ in read.starts]

    def cycle(reset: int) -> list[int]:
        driven = bits | {"clk[0]": FALSE, "rst[0]": reset}
        return logic.insert(read, [*(_driver(name, driven) for name in read.port_inputs), *state])

    first_latch = len(read.outputs) - read.latches
    cleared = tuple(cycle(TRUE)[first_latch:])
    if not has_starts and {*cleared} <= {FALSE, TRUE}:
        read = replace(read, starts=cleared)
    if resets_all and cleared != read.starts:
        raise CheckError("`rst` does not give every register of the Verilog its starting value")
    found, blanks = cycle(FALSE), [""] * read.latches
    kept = [*(found[literals[name]] for name in names[1]), *found[first_latch:]]
    return replace(
        logic.finish(
            kept, [*names[0], *read.input_names[len(read.port_inputs) :]], names[1] + blanks
        ),
        starts=read.starts,
    )


def _bits(symbol: str) -> list[str]:
    """Yosys lists all of a bit's names."""
    return list(map(with_bit, symbol.split()))


def _driver(symbol: str, driven: Mapping[str, int]) -> int:
    return next(driven[name] for name in _bits(symbol) if name in driven)
