"""What every command shares: help, errors, exit codes and interruption."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from hdlgen import errors
from hdlgen.cli import commands
from hdlgen.cli.commands import doctor
from hdlgen.cli.program import modules_of
from tests.processes import have_ended, wait_for
from tests.samples import files_in

HEAVY = {"amaranth", "cocotb", "dask", "jinja2", "joblib", "lark", "matplotlib", "numba", "numpy"}
HEAVY |= {"pandas", "pyarrow", "pycryptosat", "scipy", "sklearn", "torch"}


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "hdlgen", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "hdlgen.cli.program" in imported
    assert imported & HEAVY == set()


@pytest.mark.parametrize("name", modules_of(commands))
def test_every_command_has_help_and_json(hdlgen, name):
    ran = hdlgen(name, "--help")
    assert ran.code == 0
    assert "--json" in ran.out


@pytest.mark.parametrize("arguments", [[], ["bild"], ["build", "--max-g", "5"], ["sim"]])
def test_a_wrong_command_line_is_bad_input(hdlgen, arguments):
    ran = hdlgen(*arguments)
    assert (ran.code, ran.out) == (2, "")
    assert "usage: hdlgen" in ran.err


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [
        (errors.CheckError("differs"), 1, "differs"),
        (errors.InputError("unfit"), 2, "unfit"),
        (errors.ToolError("absent"), 3, "absent"),
        (errors.UndecidedError("slow"), 4, "slow"),
        (OSError(28, "No space left on device"), 2, "No space left"),
        (MemoryError(), 2, "out of memory"),
        (KeyboardInterrupt(), 130, "interrupted"),
    ],
)
def test_an_error_is_one_line_and_an_exit_code(hdlgen, monkeypatch, error, code, message):
    def fail(args):
        raise error

    monkeypatch.setattr(doctor, "run", fail)
    ran = hdlgen("doctor", "--json")
    assert ran.code == ran.json["exit_code"] == code
    assert ran.err == f"hdlgen: error: {ran.json['error']}\n"
    assert message in ran.err


def test_a_reader_that_stops_early_is_no_error():
    code = (
        "from hdlgen.cli.commands import doctor; import hdlgen.cli as cli;"
        "doctor.run = lambda _: doctor.Outcome('row\\n' * 10**6, {});"
        "raise SystemExit(cli.main(['doctor']))"
    )
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", code], stdout=pipe, stderr=pipe) as process:
        assert process.stdout.readline() == b"row\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_command_leaves_the_output_whole_and_no_tool(scorecard_folder, tmp_path, number):
    # A Yosys that never finishes, so that the signal surely arrives in the middle of the work.
    code = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "import hdlgen.cli as cli, hdlgen.tools.yosys as yosys;"
        "yosys._PYOSYS = 'import time; time.sleep(300)';"
        f"raise SystemExit(cli.main(['export', {str(scorecard_folder)!r}, '--name', 'other']))"
    )
    before, scratch = files_in(scorecard_folder), tmp_path / "scratch"
    scratch.mkdir()
    environment = os.environ | {"TMPDIR": str(scratch)}
    with psutil.Popen([sys.executable, "-c", code], env=environment, stderr=subprocess.PIPE) as run:
        wait_for(lambda: len(run.children()) == 2)
        tools = [child.pid for child in run.children()]
        run.send_signal(number)
        message = run.stderr.read()
    assert have_ended(tools)
    assert files_in(scorecard_folder) == before
    if number != signal.SIGKILL:
        assert message == b"hdlgen: error: interrupted; earlier output is unchanged\n"
        assert (run.returncode, files_in(scratch)) == (130, {})


def test_a_flag_that_takes_one_value_warns_when_it_gets_two(hdlgen, scorecard_folder):
    both = hdlgen("examples", scorecard_folder, "-n", 5, "-n", 2, "--class=admit", "--class=admit")
    assert both.code == 0 and len(both.out.splitlines()) == 3
    assert both.err.count("only the last is used") == 1 and "-n takes one value" in both.err
