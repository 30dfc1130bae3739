"""What all the tests share."""

import gc
import json
import os
import shutil
from collections import Counter
from typing import NamedTuple

import pytest

from hdlgen.cli import main

# The suite runs a worker on each core already. This has to come before NumPy is imported.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")


# The first makes numba compile the learners, and the second keeps the other worker busy meanwhile.
# Otherwise both would compile the same kernels at once.
FIRST = ("estimators/test_classifier.py", "boards/test_bitstreams.py")

# numba and Amaranth make millions of small objects, and the default looks for cycles every 700.
gc.set_threshold(20_000)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Put the files with the most slow tests first, so that the workers finish together."""
    slow = Counter(item.path for item in items if item.get_closest_marker("slow"))
    items.sort(key=lambda item: (not item.path.as_posix().endswith(FIRST), -slow[item.path]))


def pytest_collection_finish():
    gc.freeze()  # the libraries' objects last to the end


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


@pytest.fixture(scope="session")
def score_build(tmp_path_factory):
    """A risk score's build folder, which no test may change, with its table as `cohort.csv`."""
    from tests.cohorts import DIED, cohort

    folder = tmp_path_factory.mktemp("score")
    table = cohort(900).assign(patient=[f"p{row // 2}" for row in range(900)])
    table.to_csv(folder / "cohort.csv", index=False)
    flags = ["--method", "score", "--label", "outcome", "--group", "patient", "-o", folder]
    flags += ["--min-recall", f"{DIED}=0.85", "--confidence", 0.9, "--cost", "ph=2.5"]
    flags += ["--rule", f'ph < 7.15 => "{DIED}"', "--cross-validate", 2, "--max-gates", 150]
    assert main(list(map(str, ["build", folder / "cohort.csv", *flags]))) == 0
    return folder
