"""Find two or three bits whose XOR predicts well, though no one of them does."""

import numpy as np
from numba import njit

from hdlgen.learn.bit_counting import count_ones
from hdlgen.learn.distillation.soft_dataset import Floats, Indices
from hdlgen.learn.rules.formula import XOR, Formula
from hdlgen.learn.rules.literals import BinnedRows, Words

SAMPLED_ROWS = 512
# Triples are cubic in the number of bits, so beyond this only pairs are tried.
MOST_BITS_FOR_TRIPLES = 600


def best_parity(binned: BinnedRows, payoffs: Floats, rng: np.random.Generator) -> Formula | None:
    """The XOR of one-test features that agrees most, or least, with the payoffs' signs."""
    magnitudes = np.abs(payoffs, dtype=np.float64)
    if binned.levels.shape[1] - binned.graded < 2 or not magnitudes.any():
        return None
    rows = rng.choice(len(magnitudes), SAMPLED_ROWS, p=magnitudes / magnitudes.sum())
    bits = np.column_stack([binned.levels[rows, binned.graded :], payoffs[rows] > 0])
    words = np.ascontiguousarray(np.packbits(bits.T, axis=1)).view(np.uint64)
    chosen = _most_biased(
        np.ascontiguousarray(words[:-1].T), words[-1], len(words) <= MOST_BITS_FOR_TRIPLES
    )
    first, *rest = 2 * (chosen[chosen >= 0] + binned.starts[binned.graded])
    return np.array([first, *(token for literal in rest for token in (literal, XOR))])


@njit(cache=True, nogil=True)
def _most_biased(columns: Words, wanted: Words, triples: bool) -> Indices:
    """`columns` is (words, bits). A first bit of -1 stands for none, which makes a pair."""
    count = columns.shape[1]
    best, best_bias = np.array([-1, 0, 1]), -1
    errors = np.empty(count, np.int64)
    for first in range(-1, count if triples else 0):
        for second in range(first + 1, count - 1):
            rest = errors[second + 1 :]
            rest[:] = -32 * len(wanted)
            for word in range(len(wanted)):
                so_far = wanted[word] ^ columns[word, second]
                so_far ^= columns[word, first] if first >= 0 else np.uint64(0)
                thirds = columns[word, second + 1 :]
                for third in range(len(rest)):
                    rest[third] += count_ones(so_far ^ thirds[third])
            for third in range(len(rest)):
                if abs(rest[third]) > best_bias:
                    best = np.array([first, second, second + 1 + third])
                    best_bias = abs(rest[third])
    return best
