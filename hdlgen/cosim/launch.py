"""The program that calls cocotb's runner, which exits, logs and reads the environment freely."""

import json
import os
import sys
from pathlib import Path

from cocotb_tools.runner import get_runner

# These would select other tests, or open a window, because cocotb prefers them to its arguments.
INHERITED = ("COCOTB_", "PYTEST_", "WAVES", "GUI")


def launch() -> None:
    job = json.loads(sys.argv[1])
    for name in [name for name in os.environ if name.startswith(INHERITED)]:
        del os.environ[name]
    os.environ.update(job["environment"])
    runner = get_runner(job["simulator"])
    runner.build(
        sources=job["sources"],
        hdl_toplevel=job["top"],
        build_args=job["build_args"],
        timescale=("1ns", "1ps"),
        always=True,
    )
    Path("compiled").touch()
    runner.test(job["module"], job["top"], test_dir=".", results_xml="results.xml", seed=0)


if __name__ == "__main__":
    try:
        launch()
    except (RuntimeError, ValueError, OSError) as error:
        raise SystemExit(f"cocotb: {error}") from None
