"""From a board's name to its Amaranth platform, and from a bitstream into the board."""

import pkgutil
import re
import runpy
import shlex
import subprocess
from pathlib import Path
from typing import Any

from amaranth.build import Platform
from amaranth.build.run import LocalBuildProducts

from hdlgen.boards.catalogue import BOARDS, FAMILIES, Board, Family
from hdlgen.errors import InputError, ToolError, listed, unknown_name
from hdlgen.tools import find_tool, run_tool
from hdlgen.tools.finding import import_extra
from hdlgen.tools.running import last_lines

PROGRAMMING_SECONDS = 300
_PROGRAMMERS = {
    "iceprog": "install IceStorm (apt install fpga-icestorm, or the OSS CAD Suite)",
    "openFPGALoader": "install it (apt install openfpgaloader, or brew install openfpgaloader)",
}


def find_board(name: str) -> Board:
    """A known board, however its name is spaced, or a user's MODULE:CLASS or FILE.py:CLASS."""
    if ":" in name:
        return Board(_normalised(name.rpartition(":")[2]), name)
    for board in BOARDS.values():
        if _normalised(board.name) == _normalised(name):
            return board
    raise InputError(
        f"{unknown_name('board', name, BOARDS)} "
        "(for any other, name its Amaranth platform as MODULE:CLASS or FILE.py:CLASS)"
    )


def _normalised(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def new_platform(board: Board) -> Any:
    """A platform can be built for only once, so each attempt needs its own."""
    source, _, name = board.platform.rpartition(":")
    if board.extra:
        return getattr(import_extra(source, board.extra), name)()
    try:
        # An installed command does not import from the working directory by itself.
        file = source if source.endswith(".py") else f"{source}.py"
        if file == source or Path(file).is_file():
            platform = runpy.run_path(file)[name]()
        else:
            platform = pkgutil.resolve_name(board.platform)()
        if not isinstance(platform, Platform):
            raise TypeError("it is not a subclass of amaranth.build.Platform")
        platform.default_clk_frequency  # noqa: B018 (it raises if there is no such clock)
    except Exception as error:  # the user's code can raise anything
        raise InputError(
            f"--board {board.platform} can't be used ({type(error).__name__}: {error}); name an "
            "Amaranth platform class with a default clock, as MODULE:CLASS or FILE.py:CLASS"
        ) from None
    return platform


def family_of(platform: Any) -> Family:
    toolchain = getattr(platform, "toolchain", None)
    if toolchain == "Trellis" and platform.family != "ecp5":
        toolchain = f"Trellis for {platform.family}"
    for family in FAMILIES.values():
        if family.toolchain == toolchain:
            return family
    raise InputError(
        f"{type(platform).__name__} needs the toolchain {toolchain!r}, and hdlgen runs only "
        f"{listed(family.toolchain for family in FAMILIES.values())}; "
        "`hdlgen stream` writes Verilog for any other flow"
    )


def require_programmer(board: Board) -> None:
    if board.programmer:
        tool = board.programmer[0]
        find_tool(tool, f"--program needs it, so {_PROGRAMMERS[tool]}")


def program(board: Board, bitstream: Path) -> None:
    failure = f"{bitstream} was built, but could not be loaded"
    if not board.programmer:
        try:
            products = LocalBuildProducts(str(bitstream.parent))
            new_platform(board).toolchain_program(products, bitstream.stem)
        except (OSError, NotImplementedError, subprocess.SubprocessError) as error:
            raise ToolError(f"{failure}: {error}; install or run the board's programmer") from None
        return
    command = [*board.programmer, bitstream.name]
    done = run_tool(command, bitstream.parent, seconds=PROGRAMMING_SECONDS, check=False)
    if done.returncode:
        raise ToolError(
            f"{failure}; check the cable and your access to it, then run "
            f"`{shlex.join([*board.programmer, str(bitstream)])}`\n{last_lines(done.stdout)}"
        )
