"""Write a generated recording of particles passing an impedance sensor, as CSV.

    python examples/cells.py [SEED] > cells.csv

Each particle crosses two pairs of electrodes, so it gives a peak and then a trough. At the low
frequency their height tells its volume, unless a dead cell's membrane leaks. At the high frequency
a cell's membrane conducts, and a bead does not. Samples are a 12-bit converter's codes.
"""

import sys

import numpy as np
import pandas as pd

RATE = 5000
# The mean height in codes at the low frequency, and the high frequency's share of it.
PARTICLES = {"bead": (420, 0.95), "live": (620, 0.5), "dead": (300, 0.6)}


def recording(chips=30, samples=4000, seed=0):
    rng = np.random.default_rng(seed)
    parts = [_chip(rng, samples).assign(chip=f"chip{seed * chips + chip}") for chip in range(chips)]
    return pd.concat(parts)[["chip", "time_s", "low_freq", "high_freq", "particle", "kind"]]


def _chip(rng, samples):
    """Every chip has its own gain, flow speed and drifting baseline."""
    gain, width, steps = rng.normal(1, 0.05), rng.uniform(2.5, 3.5), np.arange(samples)
    drift = rng.normal(0, 20, 2) + 15 * np.sin(steps[:, None] / rng.uniform(800, 3000, 2))
    signal = 2048 + drift + rng.normal(0, 8, (samples, 2))
    marks = np.cumsum(60 + rng.exponential(90, samples // 100)).astype(int)
    marks = marks[marks < samples - 60]
    kinds = np.full(samples, "", object)
    kinds[marks] = rng.choice(list(PARTICLES), len(marks))
    around = np.arange(-20, 40)
    for mark in marks:
        height, share = PARTICLES[kinds[mark]]
        time = around / (width * rng.normal(1, 0.08))
        shape = np.exp(-(time**2) / 2) - np.exp(-((time - 4) ** 2) / 2)
        heights = gain * height * rng.lognormal(0, 0.13) * np.array([1, rng.normal(share, 0.05)])
        signal[mark + around] += shape[:, None] * heights
    low, high = np.clip(signal.round(), 0, 4095).astype(int).T
    columns = {"low_freq": low, "high_freq": high, "particle": (kinds != "").astype(int)}
    return pd.DataFrame({"time_s": steps / RATE, **columns, "kind": kinds})


if __name__ == "__main__":
    recording(seed=int(sys.argv[1]) if sys.argv[1:] else 0).to_csv(sys.stdout, index=False)
