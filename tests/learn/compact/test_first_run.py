"""A seed gives one circuit, whether the kernels were just compiled or come from numba's cache."""

import os
import subprocess
import sys

import pytest

from examples.patients import patients


@pytest.mark.slow
def test_the_first_build_after_an_install_equals_the_second(tmp_path):
    patients(200).to_csv(tmp_path / "patients.csv", index=False)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def model(folder):
        build = f"build patients.csv --method compact --max-gates 120 -o {folder}".split()
        command = [sys.executable, "-m", "hdlgen", *build]
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)
        return (tmp_path / folder / "model.json").read_bytes()

    first = model("first")
    assert any((tmp_path / "cache").rglob("kernels.descend*"))
    assert model("second") == first
