"""Run a module of cocotb tests on some Verilog."""

import json
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

from hdlgen.cosim.simulators import SIMULATORS
from hdlgen.errors import CheckError, InputError, ToolError
from hdlgen.tools import find_tool, run_tool
from hdlgen.tools.finding import search_path
from hdlgen.tools.running import last_lines


class CompileError(InputError):
    """The simulator found a fault in the Verilog."""


def run_bench(
    module: str,
    sources: Sequence[Path],
    top: str,
    folder: Path,
    *,
    simulator: str = "icarus",
    environment: Mapping[str, str] | None = None,
    build_args: Sequence[str] = (),
    seconds: float | None = None,
) -> str:
    """Run an importable module's tests, and demand at least one and no failure. Returns the log.

    `folder` is scratch space and the tests' working directory. Time is in steps of 1 ns / 1 ps.
    """
    name = SIMULATORS[simulator]
    job = {
        "module": module,
        "sources": [str(source.resolve()) for source in sources],
        "top": top,
        "simulator": simulator,
        "environment": dict(environment or {}),
        "build_args": list(build_args),
    }
    for earlier in ("compiled", "results.xml"):
        (folder / earlier).unlink(missing_ok=True)
    command = [sys.executable, "-m", "hdlgen.cosim.launch", json.dumps(job)]
    output = run_tool(
        command,
        folder,
        name=name,
        seconds=seconds,
        environment=simulator_environment(simulator),
        check=False,
    ).stdout
    if not (folder / "compiled").exists():
        raise compile_error(name, output, sources)
    # cocotb's runner returns normally even when it could not import the tests.
    tests, failed = _counts(folder / "results.xml")
    if not tests:
        raise ToolError(f"cocotb ran no test of {module} under {name}:\n{last_lines(output)}")
    if failed:
        raise CheckError(f"{failed} of {tests} cocotb tests failed:\n{last_lines(output, 40)}")
    return output


def _counts(results: Path) -> tuple[int, int]:
    """How many tests ran, and how many failed. cocotb's own count takes in the skipped ones."""
    cases = ElementTree.parse(results).findall(".//testcase") if results.exists() else []
    outcomes = [{child.tag for child in case} for case in cases]
    failed = sum(bool(tags & {"failure", "error"}) for tags in outcomes)
    return sum("skipped" not in tags for tags in outcomes), failed


def simulator_environment(simulator: str) -> dict[str, str]:
    program = find_tool("iverilog" if simulator == "icarus" else "verilator")
    return {
        # A conda environment keeps its C++ compiler beside Verilator.
        "PATH": os.pathsep.join([search_path(), str(program.resolve().parent)]),
        "PYTHONPATH": os.pathsep.join(str(Path(entry).resolve()) for entry in sys.path),
        # A bench is bound by Python, so optimising the C++ would only make it start later.
        "MAKEFLAGS": "OPT_FAST=-O0 OPT_GLOBAL=-O0",
    }


def compile_error(name: str, output: str, sources: Sequence[Path]) -> Exception:
    files = "|".join(re.escape(source.name) for source in sources)
    if faults := re.findall(rf"(?:{files}):\d+:.*", output):
        return CompileError(f"{name} does not accept the Verilog:\n" + "\n".join(faults[:5]))
    return ToolError(f"{name} could not build the bench:\n{last_lines(output)}")
