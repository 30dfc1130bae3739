"""MNIST at a literal budget of 16, plain and with convolution, through the command line.

    python benchmarks/tsetlin_mnist.py DATA [plain] [conv]      # DATA holds images/mnist.npz

The settings were chosen on the last 10,000 training rows. A circuit that is too large to
synthesise is scored from its model.json, and the build's message gives its estimated size.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import hdlgen

RUNS = {
    "plain": "--clauses 1000 --epochs 60 --specificity 10",
    "conv": "--clauses 500 --epochs 20 --patch 10,10",
}


def measure(file, flags, folder):
    command = [sys.executable, "-m", "hdlgen", "build", file, "--method", "tsetlin", "-o", folder]
    start = time.perf_counter()
    build = subprocess.Popen(
        [*command, "--literal-budget", "16", "--json", *flags.split()], stdout=subprocess.PIPE
    )
    result = json.load(build.stdout)
    usage = os.wait4(build.pid, 0)[2]
    print(
        f"{flags}: {time.perf_counter() - start:.0f} wall and "
        f"{usage.ru_utime + usage.ru_stime:.0f} CPU seconds, {usage.ru_maxrss / 1e6:.1f} GB"
    )
    if "error" in result:
        mnist = np.load(file)
        accuracy = np.mean(hdlgen.load(folder).predict(mnist["x_test"]) == mnist["y_test"])
        print(f"  {accuracy:.2%} from the IR; {result['error']}")
    else:
        print(f"  {result['circuit']['accuracy']:.2%} from the AIG of {result['ands']:,} ANDs")
        print(f"  {result['checks']}")
    print(" ", (Path(folder) / "clauses.txt").read_text().splitlines()[0], flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", nargs="*", default=list(RUNS))
    args = parser.parse_args()
    for name in args.runs:
        with TemporaryDirectory() as folder:
            measure(args.data / "images/mnist.npz", RUNS[name], folder)


if __name__ == "__main__":
    main()
