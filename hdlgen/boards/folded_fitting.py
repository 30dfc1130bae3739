"""Choose the folded form of a circuit that fits a board, and what each memory is made of."""

from collections.abc import Callable, Sequence
from math import ceil
from typing import NamedTuple

from amaranth import Elaboratable

from hdlgen.boards.catalogue import BOARDS, Board, Family
from hdlgen.boards.platforms import family_of, new_platform
from hdlgen.boards.routing import NoRoomError
from hdlgen.boards.toolchain import PlacedDesign, place
from hdlgen.errors import InputError
from hdlgen.gateware.folded.planning import Plan
from hdlgen.gateware.folded.storage import SINGLE_PORT, Store
from hdlgen.progress import log

LINK_CELLS = 350
TILE = 8
# Logic cells hold about this many constant bits each, and this many writable ones as LUT RAM.
BITS_A_LUT, BITS_A_LUT_RAM = 10, 8
# A memory that would take fewer cells than this for each block is better off in logic.
CELLS_A_BLOCK = 64
# An iCE40 UltraPlus's single-port RAM, which a bitstream can't fill.
SINGLE_PORT_DEPTH, SINGLE_PORT_WIDTH = 16_384, 16
# Estimates are rough, so the tools get a try at a design that seems up to this much too large.
DOUBT = 1.3


class Room(NamedTuple):
    """An estimate of what a plan takes."""

    cells: int
    blocks: int


def assign_memories(plan: Plan, family: Family, blocks: int, single_port_rams: int = 0) -> Room:
    """Put memories in block RAM, as far as `blocks` go.

    Beyond that, the largest buffers go to single-port RAMs, and to logic go the cheapest there.
    """
    kind = family.memory

    def in_blocks(store: Store) -> int:
        return ceil(ceil(store.depth / kind.depth) * store.width / kind.width)

    def in_cells(store: Store) -> float:
        if not store.writable:
            return store.bits / BITS_A_LUT
        if kind.has_lut_ram:
            return store.width * max(store.depth, 16) / BITS_A_LUT_RAM
        # Flip-flops share an enable in tiles, so each word takes whole tiles, and then a read.
        return store.depth * (ceil(store.width / TILE) * TILE + store.width)

    stores = sorted(plan.stores, key=lambda store: in_cells(store) / in_blocks(store))
    cells, used = float(plan.cells + LINK_CELLS), sum(map(in_blocks, stores))
    for store in stores:
        store.style = "block"
    for store in sorted(stores, key=lambda store: (in_blocks(store), in_cells(store)))[::-1]:
        needed = ceil(store.depth / SINGLE_PORT_DEPTH) * ceil(store.width / SINGLE_PORT_WIDTH)
        if store.takes_turns and used > blocks and needed <= single_port_rams:
            store.style, single_port_rams = SINGLE_PORT, single_port_rams - needed
            used -= in_blocks(store)
    stores = [store for store in stores if store.style == "block"]
    while stores and (
        used > blocks > 0 or in_cells(stores[0]) < CELLS_A_BLOCK * in_blocks(stores[0])
    ):
        # A large memory is not moved to gain the last block or two if a small one will do.
        excess = max(used - blocks, 1) if used > blocks > 0 else used
        store = min(stores, key=lambda store: in_cells(store) / min(in_blocks(store), excess))
        stores = [other for other in stores if other is not store]
        store.style = "distributed" if store.writable and kind.has_lut_ram else "logic"
        cells, used = cells + in_cells(store), used - in_blocks(store)
    # Moving a large one may have freed more blocks than were needed.
    moved = (store for store in plan.stores if store.style in ("logic", "distributed"))
    for store in sorted(moved, key=in_cells, reverse=True):
        needed = in_blocks(store)
        if used + needed <= blocks and in_cells(store) >= CELLS_A_BLOCK * needed:
            store.style, cells, used = "block", cells - in_cells(store), used + needed
    return Room(round(cells), used)


def fit_folded(
    plans: Sequence[Plan], design: Callable[[Plan], Elaboratable], board: Board, mhz: float
) -> tuple[Plan, PlacedDesign]:
    """Place the first of these plans that fits."""
    family = family_of(new_platform(board))
    rams = board.block_rams, board.single_port_rams
    needs = [assign_memories(plan, family, *rams).cells for plan in plans]
    likely = [at for at, cells in enumerate(needs) if cells <= board.cells or not board.cells]
    smallest = needs.index(min(needs))
    reason = f"its {plans[smallest].memory_bits:,} bits of memory and its logic need about "
    reason += f"{needs[smallest]:,} logic cells of {board.cells:,}, beside all the block RAM"
    tried = [*likely[:1], smallest] if likely or needs[smallest] <= DOUBT * board.cells else []
    for plan in (plans[at] for at in dict.fromkeys(tried)):
        assign_memories(plan, family, *rams)
        log.info("trying %s cycles for a row", f"{plan.cycles:,}")
        try:
            placed = place(design(plan), new_platform(board), mhz, folded=True)
        except NoRoomError as error:
            reason = str(error)
            continue
        if placed.fmax_mhz < mhz:
            raise InputError(
                f"the folded design misses timing: it reaches {placed.fmax_mhz:.1f} MHz and needs "
                f"{mhz:g}; allow more --cycles, or build a model with narrower words"
            )
        return plan, placed
    remedies = ["build a smaller model (fewer clauses, trees or neurons)"]
    if larger := [other.name for other in BOARDS.values() if other.cells > board.cells]:
        remedies.append(f"use a larger board ({', '.join(larger)})")
    raise NoRoomError(
        f"even folded, the design does not fit the {board.name}: {reason}; {', or '.join(remedies)}"
    )
