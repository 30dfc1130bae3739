"""The examples in rtl_out/ are current and right, and the testbench in sim/ works when copied."""

import os
import shutil
import subprocess
import sys

import pytest

from rtl_out import regenerate

FAULTY_WRAPPER = """
module monitor(input [6:0] age, input [4:0] urea, input [7:0] systolic, output label);
  wire decision;
  classifier core(.age(age), .urea(urea), .systolic(systolic), .label(decision));
  assign label = decision && age < 80;
endmodule
"""


@pytest.mark.slow
@pytest.mark.parametrize("method", regenerate.EXAMPLES)
def test_an_example_is_current_and_simulates(hdlgen, tmp_path, method):
    folder = regenerate.HERE / method
    made = regenerate.verilog(method, tmp_path)
    assert (folder / "circuit.v").read_text() == made, "run `make examples`"
    regenerate.iris().to_csv(tmp_path / "iris.csv", index=False)
    ran = hdlgen("sim", folder, tmp_path / "iris.csv", "--json")
    assert (ran.json["vectors"], ran.json["mismatches"]) == (150, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [([], 0, "PASS=1"), (["--source", "monitor.v", "--top", "monitor"], 1, "gave 0, not 1")],
)
def test_a_copy_of_the_testbench(scorecard_folder, patients_csv, tmp_path, flags, code, message):
    copy = shutil.copy(regenerate.HERE.parent / "sim/testbench.py", tmp_path / "mine.py")
    (tmp_path / "monitor.v").write_text(FAULTY_WRAPPER)
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
    command = [sys.executable, copy, scorecard_folder, patients_csv, *flags]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    assert message in done.stdout
