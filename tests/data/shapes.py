"""Columns of many shapes, each a function of a random generator and a number of rows."""

import numpy as np

SHAPES = {
    "uniform": lambda rng, n: rng.uniform(1, 40, n),
    "normal": lambda rng, n: rng.normal(0, 3, n),
    "tenths": lambda rng, n: rng.uniform(-5, 40, n).round(1),
    "whole": lambda rng, n: rng.integers(30, 45, n).astype(float),
    "signed whole": lambda rng, n: rng.integers(-3000, 3000, n).astype(float),
    "six decades": lambda rng, n: 10 ** rng.uniform(1, 7, n),
    "negative decades": lambda rng, n: -(10 ** rng.uniform(-3, 3, n)),
    "two tails": lambda rng, n: rng.choice([-1, 1], n) * 10 ** rng.uniform(-2, 4, n),
    "counts": lambda rng, n: np.floor(10 ** rng.uniform(0, 9, n)),
    "mostly zero": lambda rng, n: rng.lognormal(0, 2, n) * (rng.random(n) < 0.3),
    "two clusters": lambda rng, n: rng.normal(0, 0.01, n) + 1000 * (rng.random(n) < 0.5),
    "far from zero": lambda rng, n: 1.7e9 + rng.uniform(0, 10, n).round(3),
    "outliers": lambda rng, n: np.where(rng.random(n) < 0.02, 1e6, rng.normal(37, 1, n)),
    "float32": lambda rng, n: rng.uniform(90, 130, n).round(1).astype(np.float32).astype(float),
}
