"""MNIST at a literal budget of 16, plain and with convolution, through the command line.

    python benchmarks/tsetlin_mnist.py DATA [plain] [conv]      # DATA holds images/mnist.npz

The settings were chosen on the last 10,000 training rows. A circuit that is too large to
synthesise is scored from its model.json, and the build's message gives its estimated size.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measuring import timed

import hdlgen

RUNS = {
    "plain": "--clauses 1000 --epochs 60 --specificity 10",
    "conv": "--clauses 500 --epochs 20 --patch 10,10",
}


def measure(file, flags, folder):
    command = ["build", file, "--method", "tsetlin", "-o", folder, "--literal-budget", 16]
    result, cpu, wall, peak_gb = timed(*command, *flags.split(), may_fail=True)
    print(f"{flags}: {wall:.0f} wall and {cpu:.0f} CPU seconds, {peak_gb:.1f} GB")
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
