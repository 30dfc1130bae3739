"""The FPGA families and boards that hdlgen knows. Nothing here loads Amaranth."""

from dataclasses import dataclass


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


# The only adders are small counters, and on an iCE40 a carry chain makes them slower, not faster.
FAMILIES = {
    family.name: family
    for family in (
        Family(
            "ice40", "IceStorm", "bin", "-nocarry", "SB_LUT4", r"SB_DFF\w*", "ICESTORM_LC", 6, 0.95
        ),
        Family(
            "ecp5", "Trellis", "bit", "-nowidelut", "LUT4", "TRELLIS_FF", "TRELLIS_COMB", 2.5, 0.35
        ),
        Family("gowin", "Apicula", "fs", "-nowidelut", r"LUT\d", r"DFF\w*", "LUT4", 3, 0.4),
    )
}


@dataclass(frozen=True)
class Board:
    """`platform` is an Amaranth platform class, as MODULE:CLASS or FILE.py:CLASS."""

    name: str
    platform: str
    extra: str = ""
    cells: int = 0
    programmer: tuple[str, ...] = ()


def _ulx3s(name: str, size: int, cells: int) -> Board:
    platform = f"amaranth_boards.ulx3s:ULX3S_{size}F_Platform"
    return Board(name, platform, "ecp5", cells, ("openFPGALoader", "-b", "ulx3s", "-m"))


BOARDS = {
    board.name: board
    for board in (
        Board(
            "icebreaker",
            "amaranth_boards.icebreaker:ICEBreakerPlatform",
            "ice40",
            5280,
            ("iceprog",),
        ),
        Board(
            "tangnano9k",
            "amaranth_boards.tang_nano_9k:TangNano9kPlatform",
            "gowin",
            8640,
            ("openFPGALoader", "-b", "tangnano9k"),
        ),
        _ulx3s("ulx3s", 12, 24288),
        _ulx3s("ulx3s-12f", 12, 24288),
        _ulx3s("ulx3s-25f", 25, 24288),
        _ulx3s("ulx3s-45f", 45, 43848),
        _ulx3s("ulx3s-85f", 85, 83640),
    )
}
