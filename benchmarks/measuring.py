"""Run a command as a user would, and measure it, tools included."""

import json
import os
import subprocess
import sys
import time
from typing import NamedTuple


class Run(NamedTuple):
    """A command's JSON, its CPU and wall seconds, and its peak memory."""

    answer: dict
    cpu: float
    wall: float
    peak_gb: float


def timed(*arguments, may_fail=False):
    """Run `hdlgen ARGUMENTS --json`. An error ends the benchmark, unless `may_fail`."""
    command, start = (
        [sys.executable, "-m", "hdlgen", *map(str, arguments), "--json"],
        time.monotonic(),
    )
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    wall, answer = time.monotonic() - start, json.loads(output)
    if "error" in answer and not may_fail:
        sys.exit(answer["exit_code"])
    return Run(answer, usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1e6)
