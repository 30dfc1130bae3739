"""The wheel holds all of hdlgen and works away from the checkout; the lock file is complete."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source distribution, so that this has to be complete too."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.mark.slow
def test_the_wheel_holds_the_package_and_nothing_else(wheel):
    files = (path for path in (ROOT / "hdlgen").rglob("*") if "__pycache__" not in path.parts)
    expected = {path.relative_to(ROOT).as_posix() for path in files if path.is_file()}
    with ZipFile(wheel) as archive:
        names = set(archive.namelist())
    assert {name for name in names if ".dist-info/" not in name} == expected
    assert any(name.endswith("/LICENSE") for name in names)


@pytest.mark.slow
def test_the_wheel_does_the_main_job_outside_the_checkout(wheel, patients_csv, tmp_path):
    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", site, wheel)
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    where = run(sys.executable, "-c", "import hdlgen; print(hdlgen.__file__)", **outside)
    assert where.startswith(str(site))

    job = "build patients.csv --label outcome --method arithmetic --quant 7,3 --hidden 4"
    built = json.loads(run(site / "bin/hdlgen", *job.split(), "--json", **outside))
    simulated = json.loads(
        run(site / "bin/hdlgen", "sim", "out", patients_csv, "--json", **outside)
    )
    assert built["ands"] > 0
    assert built["circuit"]["balanced_accuracy"] > 0.7
    assert (simulated["vectors"], simulated["mismatches"]) == (400, 0)


def test_the_lock_file_pins_every_dependency():
    lines = (ROOT / "requirements.lock").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    assert all(re.fullmatch(r"[0-9a-z.]+", version) for version in pins.values())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for wanted in map(Requirement, group):
            on_linux = not wanted.marker or wanted.marker.evaluate({"sys_platform": "linux"})
            if on_linux and wanted.name != "hdlgen":
                pin = pins.get(canonicalize_name(wanted.name))
                assert pin and wanted.specifier.contains(pin, True), f"{wanted}: run `make lock`"
