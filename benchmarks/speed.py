"""Measure the demo, a build of about 100,000 ANDs, and that AIG's simulation beside Verilator's.

    python benchmarks/speed.py FOLDER [--only demo|arithmetic|forest] [--keep DIR]

FOLDER holds support2.csv. Verilator and a C++ compiler must be on PATH.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hdlgen.artifacts.folder import BuildFolder
from hdlgen.data.options import TableOptions
from hdlgen.data.reading import read_rows
from hdlgen.synth.ports import AigRunner
from hdlgen.tools import find_tool, run_tool

ROOT = Path(__file__).resolve().parent.parent
BUILDS = {
    "arithmetic": "--method arithmetic --quant 18,10 --hidden 5,4,3",
    "forest": "--method forest --quant 18,10 --hidden 5,4,3 --trees 4",
}
ROWS, REPEATS = 200_000, 5

# Both sides start from 64-bit port codes in memory, and end with a label for each row.
DRIVER = """
#include "Vclassifier.h"
#include <cstdio>
#include <ctime>
#include <vector>
int main() {
    std::vector<int64_t> codes(%(rows)d * %(ports)dL), labels(%(rows)d);
    if (fread(codes.data(), 8, codes.size(), fopen("codes", "rb")) != codes.size()) return 1;
    Vclassifier top;
    for (int repeat = 0; repeat < %(repeats)d; repeat++) {
        clock_t start = clock();
        for (size_t row = 0; row < labels.size(); row++) {
            const int64_t *code = &codes[row * %(ports)d];
            %(drive)s
            top.eval();
            labels[row] = top.label;
        }
        printf("%%f\\n", double(clock() - start) / CLOCKS_PER_SEC);
    }
    fwrite(labels.data(), 8, labels.size(), fopen("labels", "wb"));
}
"""


def timed(name, command):
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{name} failed")
    print(
        f"{name}: {time.perf_counter() - started:.0f} s wall, "
        f"{usage.ru_utime + usage.ru_stime:.0f} s CPU, largest process "
        f"{usage.ru_maxrss / 2**20:.2f} GB"
    )


def aig_speed(folder, codes):
    runner, seconds = AigRunner(folder.circuit, folder.aig), []
    for _ in range(REPEATS):
        started = time.process_time()
        labels = runner.on_codes(codes)
        seconds.append(time.process_time() - started)
    return labels, ROWS / min(seconds)


def verilator_speed(folder, codes, work):
    ports = folder.circuit.encoding.ports
    drive = "".join(
        f"top.{port.name} = code[{wire}] & {2**port.span.width - 1};"
        for wire, port in enumerate(ports)
    )
    sizes = {"rows": ROWS, "ports": len(ports), "repeats": REPEATS, "drive": drive}
    (work / "driver.cpp").write_text(DRIVER % sizes)
    codes.tofile(work / "codes")
    verilator = find_tool("verilator")
    flags = "--cc --exe --build -O3 --x-assign fast --top-module classifier -o driver"
    compiler = ["-MAKEFLAGS", "OPT_FAST=-O2 OPT_GLOBAL=-O1", "-CFLAGS", "-march=native"]
    path = os.pathsep.join([os.environ["PATH"], str(verilator.resolve().parent)])
    sources = [folder.verilog_path.resolve(), "driver.cpp"]
    run_tool([verilator, *flags.split(), *compiler, *sources], work, environment={"PATH": path})
    seconds = map(float, run_tool([work / "obj_dir/driver"], work).stdout.split())
    return np.fromfile(work / "labels", np.int64), ROWS / min(seconds)


def compare_simulators(out, table, work):
    folder = BuildFolder(out)
    rows = read_rows(table, folder.circuit, TableOptions()).features
    codes = folder.circuit.encoding.encode(rows.sample(ROWS, replace=True, random_state=0))
    ours, our_speed = aig_speed(folder, codes)
    theirs, their_speed = verilator_speed(folder, codes, work)
    if (ours != theirs).any():
        sys.exit("the AIG and Verilator disagree")
    print(
        f"  {folder.aig.ands:,} ANDs, {folder.summary['checks']['equivalence']}. "
        f"Rows a CPU second: AIG {our_speed:,.0f}, Verilator {their_speed:,.0f}, "
        f"ratio {our_speed / their_speed:.2f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=["demo", *BUILDS])
    parser.add_argument("--keep", type=Path, help="leave the builds in this folder")
    args = parser.parse_args()
    if args.only in (None, "demo"):
        for run in ("first run, which may install and compile", "again"):
            timed(f"make demo ({run})", ["make", "-C", ROOT, "demo"])
    table = args.folder / "support2.csv"
    for name in (name for name in BUILDS if args.only in (None, name)):
        with TemporaryDirectory() as work:
            out = (args.keep or Path(work)) / name
            build = [sys.executable, "-m", "hdlgen", "build", table, *BUILDS[name].split()]
            timed(f"build {BUILDS[name]}", [*build, "-o", out])
            compare_simulators(out, table, Path(work))


if __name__ == "__main__":
    main()
