"""Choose the number of pipeline stages with which a design fits a board and meets timing."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil

from amaranth import Elaboratable

from hdlgen.boards.catalogue import BOARDS, LUT_CELLS, Board, Family
from hdlgen.boards.platforms import family_of, new_platform
from hdlgen.boards.routing import NoRoomError
from hdlgen.boards.toolchain import PlacedDesign, place
from hdlgen.errors import InputError
from hdlgen.logic.aig import Aig
from hdlgen.logic.luts import LutCell, LutNetwork
from hdlgen.logic.stages import MOST_STAGES, Staged
from hdlgen.progress import log
from hdlgen.synth.pipelining import pipeline

# Makes a whole design from a pipeline and the frequency of the board's clock in hertz.
DesignFactory = Callable[[Staged, float], Elaboratable]

ATTEMPTS = 3
# A logic cell takes about three ANDs, so beyond this many the tools need not run.
MOST_ANDS_A_CELL = 10
# A LUT and its wires are about as slow as this many levels of ANDs.
LEVELS_A_LUT = 4


@dataclass(frozen=True)
class FittedDesign:
    staged: Staged
    placed: PlacedDesign
    clock_mhz: float


def estimate_stages(aig: Aig, family: Family, mhz: float, luts: LutNetwork | None = None) -> int:
    """About the fewest stages that run at this frequency."""
    levels = luts.levels * LEVELS_A_LUT if luts else aig.levels
    depth = (1000 / mhz - family.register_delay) // family.level_delay
    return min(MOST_STAGES, max(1, ceil(levels / max(1, depth))))


def fit(
    aig: Aig,
    design: DesignFactory,
    board: Board,
    stages: int | None,
    mhz: float | None,
    luts: LutNetwork | None = None,
) -> FittedDesign:
    """Place the design. Unless `stages` is given, a miss is tried again with more of them.

    It is built from `luts`, the AIG as it was mapped for area, if those suit the board.
    """
    platform = new_platform(board)
    family, clock = family_of(platform), platform.default_clk_frequency
    wanted = max(clock / 1e6, mhz or 0)
    cell = LutCell(*LUT_CELLS[family.name])
    suits = luts and all(len(table.inputs) <= len(cell.inputs) for table in luts.tables)
    if luts and not suits:
        log.warning(
            "the LUTs of circuit.blif are too wide for the %s, so circuit.aig is mapped anew; "
            "`hdlgen export --lut-inputs %d` gives the count for this board",
            *(board.name, len(cell.inputs)),
        )
    luts = replace(luts, cell=cell) if luts and suits else None
    count = stages or estimate_stages(aig, family, wanted, luts)
    attempts: list[FittedDesign] = []
    try:
        _check_capacity(aig, board)
        while True:
            staged = pipeline(aig, count, luts)
            log.info("stages for %g MHz: %d, proved equal to circuit.aig", wanted, count)
            placed = place(design(staged, clock), new_platform(board), wanted)
            attempts.append(FittedDesign(staged, placed, clock / 1e6))
            if placed.fmax_mhz >= wanted:
                return attempts[-1]
            limit = min(MOST_STAGES, luts.levels if luts else aig.levels)
            if stages is not None or len(attempts) == ATTEMPTS or count >= limit:
                raise InputError(_timing_message(attempts, wanted, stages is not None))
            log.info("that reaches only %.1f MHz; trying more stages", placed.fmax_mhz)
            count = min(limit, ceil(1.1 * count * wanted / placed.fmax_mhz))
    except NoRoomError as error:
        raise NoRoomError(_room_message(error, board, aig, luts, count)) from None


def _check_capacity(aig: Aig, board: Board) -> None:
    least = max(aig.ands // MOST_ANDS_A_CELL, len(aig.read_inputs))
    if least > board.cells > 0:
        raise NoRoomError(
            f"its {aig.ands:,} ANDs and {len(aig.read_inputs):,} input bits need over {least:,} "
            f"logic cells of {board.cells:,}, at least {least - board.cells:,} too many"
        )


def _room_message(
    error: NoRoomError, board: Board, aig: Aig, luts: LutNetwork | None, stages: int
) -> str:
    flag, size = ("--max-luts", luts.luts) if luts else ("--max-gates", aig.size)
    remedies = [f"build again with {flag} well below {size}"]
    if board.cells and not (luts and luts.luts <= board.free_luts):
        remedies.append(f"with --board {board.name}")
    if stages > 1:
        remedies.append(f"try fewer --stages than {stages}")
    if not aig.latches:
        remedies.append("fold it over time with --fold")
    if larger := [other.name for other in BOARDS.values() if other.cells > board.cells]:
        remedies.append(f"use a larger board ({', '.join(larger)})")
    return f"the design does not fit the {board.name}: {error}; {', or '.join(remedies)}"


def _timing_message(attempts: list[FittedDesign], wanted: float, fixed: bool) -> str:
    best = max(attempts, key=lambda attempt: attempt.placed.fmax_mhz)
    reached, count = best.placed.fmax_mhz, best.staged.stages
    remedies = [f"build a smaller circuit with --max-{'luts' if best.staged.luts else 'gates'}"]
    if best.staged.depth > 1:
        more = "raise --stages or leave it out" if fixed else "set a higher --stages"
        remedies.insert(0, more)
    if wanted > best.clock_mhz:
        remedies.insert(0, f"lower --mhz (the board's own clock is {best.clock_mhz:g} MHz)")
    return (
        f"the design misses timing by {wanted - reached:.1f} MHz: with --stages {count} it reaches "
        f"{reached:.1f} MHz and needs {wanted:g}; {', or '.join(remedies)}"
    )
