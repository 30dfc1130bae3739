"""Run a program so that neither it nor its children outlive hdlgen."""

import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from hdlgen.errors import ToolError
from hdlgen.progress import log
from hdlgen.tools.finding import search_path

HEARTBEAT_SECONDS = 20


class ToolTimeoutError(ToolError):
    """A program was stopped at its time limit."""


def run_tool(
    command: Sequence[str | Path],
    folder: Path,
    *,
    name: str = "",
    seconds: float | None = None,
    environment: Mapping[str, str] | None = None,
    check: bool = True,
) -> subprocess.CompletedProcess[str]:
    """Run a command in a folder. Its two output streams come back together, as `stdout`."""
    name = name or Path(command[0]).name
    try:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, "PATH": search_path(), **(environment or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,
        )
    except OSError as error:
        raise ToolError(f"{name} could not be started: {error}") from None
    with process, _tethered(process):
        output = _wait(process, name, seconds)
    if check and process.returncode:
        raise ToolError(f"{name} failed with status {process.returncode}:\n{last_lines(output)}")
    return subprocess.CompletedProcess(command, process.returncode, output)


def last_lines(output: str, count: int = 12) -> str:
    return "\n".join(output.strip().splitlines()[-count:])


def _wait(process: subprocess.Popen[str], name: str, seconds: float | None) -> str:
    waited = 0.0
    while seconds is None or waited < seconds:
        pause = HEARTBEAT_SECONDS if seconds is None else min(HEARTBEAT_SECONDS, seconds - waited)
        try:
            return process.communicate(timeout=pause)[0]
        except subprocess.TimeoutExpired:
            waited += pause
            log.info("%s has been working for %.0f s", name, waited)
    raise ToolTimeoutError(f"{name} did not finish in {seconds:g} s")


@contextmanager
def _tethered(process: subprocess.Popen[str]) -> Iterator[None]:
    """Kill the process's group when this block ends, or when hdlgen itself is killed.

    A shell waits on a pipe that only we hold, so it wakes even if we get no chance to clean up.
    """
    try:
        if os.name == "posix":
            watcher = ["/bin/sh", "-c", f"read _; kill -s KILL -- -{process.pid}"]
            quiet = subprocess.DEVNULL
            with subprocess.Popen(
                watcher, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
            ):
                yield
        else:
            yield
    finally:
        process.kill()
