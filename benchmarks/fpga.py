"""Measure what circuits take on an FPGA: python benchmarks/fpga.py DATA [ctg] [mnist]

DATA holds tables/ctg.csv and images/mnist.npz. Each circuit is built first, unless --ctg or
--mnist names a build folder. Run it twice on a new machine: the tools compile themselves once.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measuring import timed

RUNS = {
    "ctg": [
        ("icebreaker",),
        ("icebreaker", "--mhz", "40"),
        ("ulx3s",),
        ("tangnano9k",),
    ],
    "mnist": [("icebreaker",)],
}
BUILDS = {
    "ctg": ("--max-gates", "1000"),
    "mnist": ("--method", "compact", "--max-gates", "10000"),
}


def hdlgen(*arguments):
    """A command's JSON, with its wall and CPU seconds."""
    run = timed(*arguments)
    return run.answer | {"wall": run.wall, "cpu": run.cpu}


def table_for(name, data, scratch):
    if name == "ctg":
        return data / "tables/ctg.csv"
    arrays = dict(np.load(data / "images/mnist.npz"))
    bits = {key: (arrays[key] > 75).astype(np.uint8) for key in ("x_train", "x_test")}
    np.savez(scratch / "mnist.npz", **arrays | bits)
    return scratch / "mnist.npz"


def measure(name, table, folder):
    summary = json.loads((folder / "summary.json").read_bytes())
    print(
        f"\n{name}: {summary['ands']:,} ANDs, {summary['levels']} levels, by {summary['method']}; "
        f"accuracy {summary['circuit']['accuracy']:.2%} on the {summary['scored_on']}"
    )
    print("| Board | Stages | LUTs | Flip-flops | Logic cells | Fmax, MHz | CPU s | Wall s |")
    for run in RUNS[name]:
        print(
            f"| {' '.join(run)} "
            + "| {latency_cycles} | {luts:,} | {flip_flops:,} | {logic_cells:,} of "
            "{logic_cells_available:,} | {fmax_mhz:.1f} | {cpu:.0f} | {wall:.0f} |".format(
                **hdlgen("fpga", folder, "--board", *run)
            ),
            flush=True,
        )
    result = hdlgen("run", folder, table, "--port", "sim", "--rows", 1000)
    print("--port sim: {rows:,} rows, {mismatches} mismatches, {cpu:.0f} CPU s".format(**result))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(RUNS)} (default: all)")
    for name in RUNS:
        parser.add_argument(f"--{name}", type=Path, metavar="DIR")
    args = parser.parse_args()
    with TemporaryDirectory() as scratch:
        for name in args.names or RUNS:
            table, folder = table_for(name, args.data, Path(scratch)), getattr(args, name)
            if folder is None:
                folder = Path(scratch) / name
                hdlgen("build", table, *BUILDS[name], "-o", folder)
            measure(name, table, folder)


if __name__ == "__main__":
    main()
