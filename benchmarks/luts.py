"""MNIST as one-bit pixels within budgets of LUTs, and placed on the iCEBreaker.

python benchmarks/luts.py DATA [--jobs 2000,700,icebreaker]
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from measuring import timed
from suite import built, recorded


def one_bit_images(args):
    arrays, file = dict(np.load(args.data / "images/mnist.npz")), args.work / "bits.npz"
    pixels = {name: (arrays[name] > 75).astype(np.uint8) for name in ("x_train", "x_test")}
    np.savez(file, **arrays | pixels)
    return file


def measure(args, job):
    flags = ["--max-luts", job, "--lut-inputs", 6] if job.isdecimal() else ["--board", job]
    summary, costs = built(one_bit_images(args), args.work / job, flags)
    found = {key: summary[key] for key in ("luts", "lut_levels")} | costs
    if not job.isdecimal():
        run = timed("fpga", args.work / job, *flags)
        found |= {"placed_luts": run.answer["luts"], "placing_cpu_s": run.cpu}
        found |= {key: run.answer[key] for key in ("logic_cells", "fmax_mhz")}
    return {"accuracy": summary["circuit"]["accuracy"], **found}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--jobs", default="2000,700,icebreaker")
    parser.add_argument("--work", type=Path, default=Path("build/luts"))
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    jobs = [({"job": f"mnist {job}"}, partial(measure, args, job)) for job in args.jobs.split(",")]
    print(recorded(args.work / "results.csv", jobs).to_string(index=False))


if __name__ == "__main__":
    main()
