"""From a build folder to a bitstream for a board with a converter and no host."""

from typing import Any

from hdlgen.artifacts.bitstream import build_bitstream
from hdlgen.artifacts.folder import BuildFolder
from hdlgen.boards.catalogue import CLASS_PINS, Board
from hdlgen.boards.platforms import new_platform
from hdlgen.boards.sampling import Sampling
from hdlgen.boards.serial_top import divisor_for
from hdlgen.boards.standalone import Standalone, StandaloneTop, add_pins, pin_numbers
from hdlgen.boards.stepper import step_cycles
from hdlgen.errors import InputError, option
from hdlgen.logic.stages import Staged
from hdlgen.progress import log


def standalone_bitstream(
    folder: BuildFolder,
    board: Board,
    sampling: Sampling,
    baud: int,
    stages: int | None,
    mhz: float | None,
) -> dict[str, Any]:
    circuit, converter, platform = folder.circuit, sampling.converter, new_platform(board)
    names = circuit.class_output(option("adc")).names
    if len(names) > 1 << CLASS_PINS:
        raise InputError(f"{len(names)} classes need more than {CLASS_PINS} pins; merge some")
    divisor, clock_hz = divisor_for(platform, baud), platform.default_clk_frequency
    add_pins(platform, board, converter.bus)
    built: list[Standalone] = []

    def design(staged: Staged, clock_hz: float) -> StandaloneTop:
        sampling.require_time(clock_hz, step_cycles(staged.stages))
        built.append(Standalone(sampling, names, staged, clock_hz, divisor))
        return StandaloneTop(built[-1], board, circuit.output_range.width)

    facts = {
        "adc": converter.name,
        "rate_hz": round(clock_hz / sampling.period(clock_hz), 6),
        "channels": [
            {"column": column.name, "sample": sampling.formula(column)}
            for column in sampling.columns
        ],
        "classes": names,
        "pins": pin_numbers(board, converter.bus),
        "baud": baud,
    }
    name = f"{board.name}-{converter.name}"
    report = build_bitstream(folder, board, design, name=name, stages=stages, mhz=mhz, facts=facts)
    closest = circuit.front_end.length if circuit.front_end else 1
    if closest * built[-1].period < built[-1].log.cycles:
        log.warning(
            "a line of the log takes %.1f ms, and decisions can come faster, so it may skip some. "
            "The pins show them all; a higher %s shortens the line",
            *(1000 * built[-1].log.cycles / clock_hz, option("baud")),
        )
    return report
