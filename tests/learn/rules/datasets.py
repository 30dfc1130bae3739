"""Small labelled datasets, with no teacher."""

import numpy as np
import pandas as pd

from hdlgen.circuit import ClassOutput
from hdlgen.data.encoders import fit_encoding
from hdlgen.learn.distillation.soft_dataset import labelled_dataset


def dataset_of(table, labels):
    table, labels = pd.DataFrame(table).rename(columns=lambda c: f"x{c}"), np.asarray(labels, int)
    encoding, output = fit_encoding(table), ClassOutput(tuple(range(labels.max() + 1)))
    return labelled_dataset(encoding, output, encoding.encode(table), labels)


def accuracy(circuit, dataset):
    return dataset.expected_score(circuit.evaluate(dataset.codes))


def mixed_table(seed, rows=1500):
    """Wide and narrow numbers, a category and missing cells, with three noisy classes."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            0: rng.integers(0, 200, rows),
            1: rng.normal(5, 2, rows),
            2: rng.choice(["a", "b", "c", "d", "e"], rows),
            3: rng.integers(0, 2, rows),
            4: np.where(rng.random(rows) < 0.2, np.nan, rng.integers(0, 16, rows)),
        }
    )
    risk = table[0] / 50 + table[1] / 2 + 2 * table[2].isin(["b", "e"]) * table[3] + table[4].isna()
    return table, np.searchsorted([4.3, 5.8], risk + rng.normal(0, 0.3, rows))
