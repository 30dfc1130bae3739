"""The optimised netlist as Verilog-2005, with the ports of `circuit.v`."""

from hdlgen.circuit import Circuit
from hdlgen.errors import CheckError, InputError, option
from hdlgen.logic.aig import Aig
from hdlgen.progress import log
from hdlgen.synth.abc import prove_steps
from hdlgen.synth.clocked import clocked_verilog_to_aig
from hdlgen.synth.lowering import verilog_to_aig
from hdlgen.synth.netlist import probe_mismatches
from hdlgen.synth.pins import Pins, pins_of
from hdlgen.synth.verilog import check_module_name, header, with_waivers


def netlist_verilog(circuit: Circuit, aig: Aig, name: str, starts: bool = True) -> str:
    """Without `starts`, only `rst` sets the registers, as on a chip."""
    pins = pins_of(circuit)
    if check_module_name(name) in (port.name for port, _ in pins.declared):
        raise InputError(f"{name!r} is the name of a port, so it can't name the module too")
    return f"{header(circuit)}\n{with_waivers(_module(pins, aig, name, starts))}"


def prove_gates(circuit: Circuit, aig: Aig, verilog: str, file: str, seconds: float) -> bool:
    """Read Verilog back, and prove it equal to the AIG from a reset. False if time runs out."""
    inputs, outputs, is_clocked = pins_of(circuit)
    if is_clocked:
        read = clocked_verilog_to_aig(verilog, inputs, outputs, has_starts=False)
    else:
        read = verilog_to_aig(verilog, inputs, outputs)
    proved = False if probe_mismatches(circuit, read) else prove_steps([(read, aig)], seconds)
    if proved is False:
        raise CheckError(
            f"{file} differs from circuit.aig; this is a fault in hdlgen or its tools, "
            "and nothing was written"
        )
    if proved is None:
        log.warning(
            "%s was not proved equal to circuit.aig in %g s. It passed simulation and is recorded "
            "as unproved; %s allows longer",
            *(file, seconds, option("proof_seconds")),
        )
    return bool(proved)


def _module(pins: Pins, aig: Aig, name: str, starts: bool) -> str:
    """Its own names start with an underscore, as no port's does."""
    ports = ",\n".join(
        f"  {'input' if is_input else 'output'} wire {'signed ' * port.span.signed}"
        f"[{port.span.width - 1}:0] {port.name}"
        for port, is_input in pins.declared
    )
    inputs, outputs = (
        [f"{port.name}[{bit}]" for port in ports for bit in range(port.span.width)]
        for ports in (pins.inputs, pins.outputs)
    )
    latches = [f"_state{latch}" for latch in range(len(aig.input_names) - len(inputs))]
    nodes = ["", *inputs, *latches, *(f"_{index}" for index in range(aig.ands))]

    def text(literal: int) -> str:
        return f"1'b{literal}" if literal < 2 else "~" * (literal & 1) + nodes[literal >> 1]

    lines = [f"module {name} (\n{ports}\n);"]
    registers = list(zip(latches, aig.starts, aig.next_values, strict=True)) if latches else []
    lines += [f"  reg {latch}" + f" = 1'b{start}" * starts + ";" for latch, start, _ in registers]
    lines += [
        f"  wire _{index} = {text(left)} & {text(right)};"
        for index, (left, right) in enumerate(aig.gates.tolist())
    ]
    lines += [
        f"  assign {bit} = {text(out)};" for bit, out in zip(outputs, aig.outputs, strict=False)
    ]
    lines += [
        f"  always @(posedge clk) {latch} <= rst ? 1'b{start} : {text(following)};"
        for latch, start, following in registers
    ]
    return "\n".join([*lines, "endmodule", ""])
