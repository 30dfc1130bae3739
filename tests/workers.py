"""Tasks for a sweep's pools, in a module that a worker can import quickly."""

import os
import signal
from pathlib import Path

from hdlgen.tools import run_tool


def doubled(study, number):
    if number == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    return 2 * number


def slow_tool(folder):
    run_tool(["sh", "-c", "touch $$; sleep 300"], Path(folder))
