"""Run a program so that neither it nor its children outlive hdlgen."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from hdlgen.errors import ToolError
from hdlgen.parallel import stop_if_cancelled
from hdlgen.progress import log
from hdlgen.tools.finding import search_path

HEARTBEAT_SECONDS = 20
# A thread that waits for a program looks this often whether it should stop.
POLL_SECONDS = 0.2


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
    watch: Callable[[], None] = lambda: None,
) -> subprocess.CompletedProcess[str]:
    """Run a command in a folder. Its two output streams come back together, as `stdout`.

    `watch` is called while it runs, and may stop it by raising an error.
    """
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
    with process, _killed_on_exit(process):
        output = _wait(process, name, seconds, watch)
    if check and process.returncode:
        raise ToolError(f"{name} failed with status {process.returncode}:\n{last_lines(output)}")
    return subprocess.CompletedProcess(command, process.returncode, output)


@contextmanager
def scratch_folder(files: Mapping[str, str | bytes]) -> Iterator[Path]:
    """A temporary folder that holds these files."""
    with TemporaryDirectory(prefix="hdlgen-") as name:
        for file, data in files.items():
            (path := Path(name, file)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data.encode() if isinstance(data, str) else data)
        yield Path(name)


def last_lines(output: str, count: int = 12) -> str:
    return "\n".join(output.strip().splitlines()[-count:])


def _wait(
    process: subprocess.Popen[str], name: str, seconds: float | None, watch: Callable[[], None]
) -> str:
    start, heartbeat = time.monotonic(), HEARTBEAT_SECONDS
    waited, limit = 0.0, float("inf") if seconds is None else seconds
    while waited < limit:
        try:
            return process.communicate(timeout=min(POLL_SECONDS, limit - waited))[0]
        except subprocess.TimeoutExpired:
            stop_if_cancelled()
            watch()
            if (waited := time.monotonic() - start) >= heartbeat:
                log.info("%s has been working for %.0f s", name, waited)
                heartbeat += HEARTBEAT_SECONDS
    raise ToolTimeoutError(f"{name} did not finish in {seconds:g} s")


@contextmanager
def _killed_on_exit(process: subprocess.Popen[str]) -> Iterator[None]:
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
