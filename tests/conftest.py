"""What all the tests share."""

import json
import os
import shutil
from typing import NamedTuple

import pytest

from hdlgen.cli import main

# The suite runs a worker on each core already. This has to come before NumPy is imported.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def hdlgen(capsys):
    """Run a command in this process, as in `hdlgen("sim", folder, "--json").json`."""

    def run(*arguments):
        capsys.readouterr()
        try:
            code = main(list(map(str, arguments)))
        except SystemExit as stop:  # argparse
            code = stop.code
        return Ran(code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def _exported_scorecard(tmp_path_factory):
    from hdlgen import export
    from tests.samples import scorecard

    folder = tmp_path_factory.mktemp("scorecard")
    export(scorecard(), folder)
    return folder


@pytest.fixture
def scorecard_folder(_exported_scorecard, tmp_path):
    """A build folder of `tests.samples.scorecard()` that the test may change."""
    return shutil.copytree(_exported_scorecard, tmp_path / "out")


@pytest.fixture
def patients_csv(tmp_path):
    from examples.patients import patients

    patients().to_csv(tmp_path / "patients.csv", index=False)
    return tmp_path / "patients.csv"
