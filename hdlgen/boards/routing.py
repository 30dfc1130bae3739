"""Run nextpnr, which never gives up on a congested design by itself, and spread such a design."""

import json
import re
import subprocess
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path

from hdlgen.errors import InputError
from hdlgen.progress import log
from hdlgen.tools import run_tool

# A design that routes has half its arcs done after about one try each, and all after a few.
TRIES_FOR_HALF, TRIES_FOR_ALL, ROUTER2_ROUNDS = 3, 100, 1000
_ARCS = re.compile(r"^Info: Routing (\d+) arcs", re.MULTILINE)
_TRIES_AND_LEFT = re.compile(r"^Info: +(\d+) \|[^|]*\|[^|]*\| +(\d+)\|", re.MULTILINE)
_ROUND = re.compile(r"^Info: +iter=(\d+) ", re.MULTILINE)

# The UP5K's logic tiles: two of its columns are block RAM.
_UP5K_TILES = list(product([x for x in range(1, 25) if x not in (6, 19)], range(1, 31)))
CELLS_A_TILE, MOST_LEFT_EMPTY, FULLEST = 8, 2, 0.92


class NoRoomError(InputError):
    """A design does not fit its FPGA."""


def route(
    command: Sequence[str | Path], netlist: Path, log_file: Path, environment: dict[str, str]
) -> tuple[subprocess.CompletedProcess[str], int]:
    """nextpnr's outcome, and how many of the cells in its log were only left empty."""
    watch = partial(_check_log, log_file)
    run = partial(run_tool, folder=netlist.parent, environment=environment, check=False)
    try:
        return run(command, watch=watch), 0
    except NoRoomError:
        if "--up5k" not in command or not (empty := leave_cells_empty(netlist)):
            raise
    log.info("the wires are congested; spreading the logic, and trying nextpnr's other router")
    log_file.unlink()
    return run([*command, "--router", "router2"], watch=watch), empty


def is_congested(log_text: str) -> bool:
    """Judged by the routers' own counts of their work, so that a slow machine fails no sooner."""
    if rounds := _ROUND.findall(log_text):
        return int(rounds[-1]) > ROUTER2_ROUNDS
    if not (progress := _TRIES_AND_LEFT.findall(log_text)):
        return False
    arcs, (tries, left) = int(_ARCS.findall(log_text)[-1]), map(int, progress[-1])
    return tries > arcs * (TRIES_FOR_HALF if 2 * left > arcs else TRIES_FOR_ALL)


def leave_cells_empty(netlist: Path) -> int:
    """Fill some cells of each UP5K tile with unwired LUTs, if there is room. Gives their number.

    A tile's local tracks can't feed eight LUTs that share no inputs, as in a LUT network, and
    nextpnr has no option that puts fewer in a tile.
    """
    design = json.loads(netlist.read_bytes())
    cells = design["modules"][netlist.stem]["cells"]
    kinds = Counter(cell["type"][:6] for cell in cells.values())
    needed = (kinds["SB_LUT"] + kinds["SB_DFF"]) / len(_UP5K_TILES) / FULLEST
    # A carry chain runs through every cell of a tile.
    each = 0 if kinds["SB_CAR"] else min(MOST_LEFT_EMPTY, int(CELLS_A_TILE - needed))
    places = [f"X{x}/Y{y}/lc{cell}" for x, y in _UP5K_TILES for cell in range(each)]
    for place in places:
        attributes = {"BEL": place}
        cells[f"empty {place}"] = {"type": "SB_LUT4", "attributes": attributes, "connections": {}}
    netlist.write_text(json.dumps(design))
    return len(places)


def _check_log(log_file: Path) -> None:
    if log_file.exists() and is_congested(log_file.read_text(errors="replace")):
        raise NoRoomError("its wires are too congested for nextpnr to route")
