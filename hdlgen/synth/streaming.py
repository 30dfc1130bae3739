"""The streaming core, for users with a design or a vendor flow of their own."""

from hdlgen.circuit import Circuit
from hdlgen.errors import InputError
from hdlgen.gateware.stream import AxiStream, StreamPipeline
from hdlgen.logic.stages import Staged
from hdlgen.synth.netlist import Netlist
from hdlgen.synth.pipelining import PROOF_SECONDS, clocked_verilog, pipeline
from hdlgen.synth.ports import main_output_aig
from hdlgen.synth.verilog import check_module_name, header, with_waivers


class StreamCore(StreamPipeline):
    """A circuit as an Amaranth component with ready/valid streams: `rows` in, `answers` out.

    It takes a row every cycle, and offers the answer `latency` (that is, `stages`) cycles later.
    A row's payload has a field for each of the circuit's ports. `rows_last` travels with a row
    and comes out as `answers_last`. A reset drops all the rows under way.
    """

    def __init__(self, circuit: Circuit, *, stages: int = 1) -> None:
        require_rows(circuit)
        netlist = Netlist(circuit)
        netlist.check(PROOF_SECONDS)
        super().__init__(circuit, pipeline(main_output_aig(circuit, netlist.aig), stages))


def require_rows(circuit: Circuit) -> None:
    if circuit.front_end:
        raise InputError(
            "a signal circuit takes a stream of samples already, by `valid` and `ready`, and has "
            "no rows to pipeline; use its circuit.v, or hdlgen.SignalStream in an Amaranth design"
        )


def stream_verilog(circuit: Circuit, staged: Staged, name: str) -> str:
    check_module_name(name)
    body = clocked_verilog(AxiStream(circuit, staged), name)
    lines = [
        f"AXI4-Stream: a row every cycle, and its answer {staged.stages} cycles later.",
        "aresetn is synchronous. tlast travels with its row. Signed fields are two's complement.",
        "",
        "Fields",
        *(
            f"  - s_axis_tdata[{high}:{low}] is {port}"
            for port, (low, high) in fields(circuit).items()
        ),
        f"  - m_axis_tdata is {circuit.output.port}, extended to whole bytes",
    ]
    return f"{header(circuit, lines, extra=False)}\n{with_waivers(body)}"


def fields(circuit: Circuit) -> dict[str, tuple[int, int]]:
    """The lowest and highest bit of each port within a row."""
    places, start = {}, 0
    for port in circuit.encoding.ports:
        places[port.name] = start, start + port.span.width - 1
        start += port.span.width
    return places
