"""The FPGA families and boards that hdlgen knows. Nothing here loads Amaranth."""

from dataclasses import dataclass

CLASS_PINS = 4
# Each family's LUT as its tools name it: the cell, the parameter for its entries, and the pins.
LUT_CELLS = {
    "ice40": ("SB_LUT4", "LUT_INIT", ("I0", "I1", "I2", "I3"), "O"),
    "ecp5": ("LUT4", "INIT", ("A", "B", "C", "D"), "Z"),
    "gowin": ("LUT4", "INIT", ("I0", "I1", "I2", "I3"), "F"),
}
# The share of a device that still routes, and the cells of the link and of a row's buffered bits.
FULLEST, LINK_CELLS, BUFFER_CELLS = 0.9, 250, 800


@dataclass(frozen=True)
class MemoryKind:
    """A family's block RAM at its widest, as Yosys names it, and the options for folded designs.

    Those have long adders, which need the carry chain.
    """

    cell: str
    depth: int
    width: int
    has_lut_ram: bool
    synth_options: str


MEMORY_KINDS = {
    "ice40": MemoryKind("SB_RAM40_4K", 256, 16, False, ""),
    "ecp5": MemoryKind(r"P?DPW?16KD", 512, 36, True, "-nowidelut -nodsp"),
    "gowin": MemoryKind(r"(S?DP|SP)(X9)?B?", 512, 36, True, "-nowidelut"),
}


@dataclass(frozen=True)
class Family:
    """A kind of FPGA. `name` is also the extra that installs its tools."""

    name: str
    toolchain: str
    suffix: str
    synth_options: str
    # Patterns for Yosys's cell types, and nextpnr's name for the logic cell.
    luts: str
    flip_flops: str
    cell: str
    # A stage's delay in nanoseconds: its registers', and each AIG level's once mapped and routed.
    register_delay: float
    level_delay: float
    # The attributes of a 3.3 V pin, and of one with a pull-up.
    io_standard: tuple[str, str]
    pull_up: tuple[str, str | int]

    @property
    def memory(self) -> MemoryKind:
        return MEMORY_KINDS[self.name]


# The only adders are small counters, and on an iCE40 a carry chain makes them slower, not faster.
FAMILIES = {
    family.name: family
    for family in (
        Family(
            *("ice40", "IceStorm", "bin", "-nocarry", "SB_LUT4", r"SB_DFF\w*", "ICESTORM_LC"),
            *(6, 0.95, ("IO_STANDARD", "SB_LVCMOS"), ("PULLUP", 1)),
        ),
        Family(
            *("ecp5", "Trellis", "bit", "-nowidelut", "LUT4", "TRELLIS_FF", "TRELLIS_COMB"),
            *(2.5, 0.35, ("IO_TYPE", "LVCMOS33"), ("PULLMODE", "UP")),
        ),
        Family(
            *("gowin", "Apicula", "fs", "-nowidelut", r"LUT\d", r"DFF\w*", "LUT4"),
            *(3, 0.4, ("IO_TYPE", "LVCMOS33"), ("PULL_MODE", "UP")),
        ),
    )
}


@dataclass(frozen=True)
class Board:
    """`platform` is an Amaranth platform class, as MODULE:CLASS or FILE.py:CLASS.

    `spare_pins` are four for a converter, then `valid`, `toggle` and the class from bit 0.
    """

    name: str
    platform: str
    extra: str = ""
    cells: int = 0
    programmer: tuple[str, ...] = ()
    spare_pins: str = ""
    block_rams: int = 0
    single_port_rams: int = 0

    @property
    def free_luts(self) -> int:
        return int(FULLEST * self.cells) - LINK_CELLS - BUFFER_CELLS


def _ulx3s(name: str, size: int, cells: int, block_rams: int) -> Board:
    platform = f"amaranth_boards.ulx3s:ULX3S_{size}F_Platform"
    programmer = "openFPGALoader", "-b", "ulx3s", "-m"
    return Board(
        name, platform, "ecp5", cells, programmer, "B11 A10 A9 B9 A7 A2 C8 C6 A6 A4", block_rams
    )


BOARDS = {
    board.name: board
    for board in (
        Board(
            "icebreaker",
            "amaranth_boards.icebreaker:ICEBreakerPlatform",
            "ice40",
            5280,
            ("iceprog",),
            "4 2 47 45 42 36 43 38 34 31",
            30,
            4,
        ),
        Board(
            "tangnano9k",
            "amaranth_boards.tang_nano_9k:TangNano9kPlatform",
            "gowin",
            8640,
            ("openFPGALoader", "-b", "tangnano9k"),
            "25 26 27 28 29 35 30 33 34 40",
            26,
        ),
        _ulx3s("ulx3s", 12, 24288, 56),
        _ulx3s("ulx3s-12f", 12, 24288, 56),
        _ulx3s("ulx3s-25f", 25, 24288, 56),
        _ulx3s("ulx3s-45f", 45, 43848, 108),
        _ulx3s("ulx3s-85f", 85, 83640, 208),
    )
}
