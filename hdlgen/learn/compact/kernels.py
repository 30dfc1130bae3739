"""The compiled passes over a sparse network, a batch of rows at a time.

Nodes are the hidden neurons, then the class scores, then the inputs. Every value that a link reads
lies in [0, 1), and the link sees only its top `bits` bits, just as the circuit will.
"""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

Array = NDArray[Any]

BATCH = 128
F = np.float32
BELOW_ONE = F(1 - 2**-10)

compiled = njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
# Numba optimises a callee again inside each caller. With fastmath the two copies round differently,
# and the run that compiles them would use one and every later run the other.
inlined = njit(inline="always")


@inlined
def _forward(
    links: Array, biases: Array, hidden: int, codes: Array, start: int, values: Array
) -> None:
    """Links must be sorted by their target."""
    neurons = len(biases)
    for i in range(len(codes)):
        row = codes[i, start : start + BATCH]
        for r in range(BATCH):
            values[neurons + i, r] = F(row[r]) * F(1 / 256)
    at = 0
    for node in range(neurons):
        total, bias = values[node], biases[node]
        total[:] = 0
        while at < len(links) and links[at].target == node:
            link = links[at]
            source, levels = values[link.source], F(1 << link.bits)
            step = link.weight / levels
            bias -= link.weight * link.centre
            for r in range(BATCH):
                total[r] += step * np.floor(source[r] * levels)
            at += 1
        low, high = (F(0), BELOW_ONE) if node < hidden else (F(-1e9), F(1e9))
        for r in range(BATCH):
            total[r] = min(max(total[r] + bias, low), high)


@inlined
def _softmax(scores: Array, coolness: np.float32, shares: Array) -> None:
    top, total = scores[0].copy(), np.zeros(BATCH, F)
    for k in range(len(scores)):
        for r in range(BATCH):
            top[r] = max(top[r], scores[k, r])
    for k in range(len(scores)):
        for r in range(BATCH):
            # (1 + x / 256) ** 256 is close enough to exp(x), and unlike it is vectorised.
            power = F(1) + max((scores[k, r] - top[r]) * coolness, F(-20)) * F(1 / 256)
            for _ in range(8):
                power *= power
            shares[k, r] = power
            total[r] += power
    for k in range(len(scores)):
        for r in range(BATCH):
            shares[k, r] /= total[r]


@inlined
def _backward(links: Array, hidden: int, values: Array, slopes: Array) -> None:
    """From the scores' slopes to the hidden neurons', straight through the rounding."""
    at = len(links) - 1
    slopes[:hidden] = 0
    for node in range(len(slopes) - 1, -1, -1):
        slope = slopes[node]
        if node < hidden:
            for r in range(BATCH):
                slope[r] *= F((values[node, r] > 0) & (values[node, r] < BELOW_ONE))
        while at >= 0 and links[at].target == node:
            if links[at].source < hidden:
                earlier, weight = slopes[links[at].source], links[at].weight
                for r in range(BATCH):
                    earlier[r] += weight * slope[r]
            at -= 1


@inlined
def _loss_slopes(
    links: Array,
    hidden: int,
    values: Array,
    labels: Array,
    weights: Array,
    start: int,
    slopes: Array,
) -> None:
    _softmax(values[hidden : len(slopes)], F(1), slopes[hidden:])
    weight = weights[start : start + BATCH]
    for k in range(len(labels)):
        slope, goal = slopes[hidden + k], labels[k, start : start + BATCH]
        for r in range(BATCH):
            slope[r] = (slope[r] - goal[r]) * weight[r]
    _backward(links, hidden, values, slopes)


@compiled
def descend(
    links: Array,
    biases: Array,
    bias_rates: Array,
    hidden: int,
    codes: Array,
    labels: Array,
    weights: Array,
    starts: Array,
    rate: float,
    shrink: float,
) -> None:
    """One Adam step on the batch at each start, with a rate that falls to nothing."""
    neurons, count = len(biases), len(links) + len(biases)
    values, slopes = np.zeros((neurons + len(codes), BATCH), F), np.zeros((neurons, BATCH), F)
    gradient, moves = np.zeros(count, F), np.zeros(count, F)
    mean, square = np.zeros(count, F), np.zeros(count, F)
    for step, start in enumerate(starts):
        _forward(links, biases, hidden, codes, start, values)
        _loss_slopes(links, hidden, values, labels, weights, start, slopes)
        for node in range(neurons):
            total = F(0)
            for r in range(BATCH):
                total += slopes[node, r]
            gradient[len(links) + node] = total
        for at in range(len(links)):
            link = links[at]
            source, slope, levels = values[link.source], slopes[link.target], F(1 << link.bits)
            total = F(0)
            for r in range(BATCH):
                total += slope[r] * np.floor(source[r] * levels)
            gradient[at] = total / levels - link.centre * gradient[len(links) + link.target]
        size = F(rate * min((step + 1) / 20, 1 - step / len(starts)))
        memory = F(max(1 / (step + 1), 0.005))
        for i in range(count):
            # The tiny constants keep idle moments from decaying into slow subnormal numbers.
            mean[i] += F(0.1) * (gradient[i] - mean[i]) + F(1e-20)
            square[i] += memory * (gradient[i] * gradient[i] - square[i]) + F(1e-12)
            moves[i] = size * mean[i] / np.sqrt(square[i])
        for at in range(len(links)):
            link = links[at]
            link.weight -= link.rate * (moves[at] + size * F(shrink) * np.sign(link.weight))
        for node in range(neurons):
            biases[node] -= bias_rates[node] * moves[len(links) + node]


@compiled
def derivatives(
    links: Array,
    biases: Array,
    hidden: int,
    codes: Array,
    labels: Array,
    weights: Array,
    seed: int,
) -> tuple[Array, Array, Array]:
    """Each neuron's value on each row, and the loss's slope and curvature in that neuron's sum.

    The curvature is Gauss-Newton's, estimated by sending random signs back from the scores.
    """
    np.random.seed(seed)
    neurons, rows = len(biases), len(weights)
    values, slopes = np.zeros((neurons + len(codes), BATCH), F), np.zeros((neurons, BATCH), F)
    found = np.zeros((3, neurons, rows), F)
    signs = (2 * np.random.randint(0, 2, 4096 + BATCH) - 1).astype(F)
    shares = np.zeros((len(labels), BATCH), F)
    for start in range(0, rows, BATCH):
        _forward(links, biases, hidden, codes, start, values)
        _loss_slopes(links, hidden, values, labels, weights, start, slopes)
        for node in range(neurons):
            for r in range(BATCH):
                found[0, node, start + r] = values[node, r]
                found[1, node, start + r] = slopes[node, r]
        # Pruning is no small change, so rows some way from the boundary must count too.
        _softmax(values[hidden:neurons], F(0.7), shares)
        total = np.zeros(BATCH, F)
        for k in range(len(labels)):
            first = np.random.randint(4096)
            for r in range(BATCH):
                slopes[hidden + k, r] = np.sqrt(shares[k, r]) * signs[first + r]
                total[r] += slopes[hidden + k, r]
        for k in range(len(labels)):
            for r in range(BATCH):
                slopes[hidden + k, r] -= shares[k, r] * total[r]
        _backward(links, hidden, values, slopes)
        for node in range(neurons):
            for r in range(BATCH):
                found[2, node, start + r] = weights[start + r] * slopes[node, r] ** 2 + F(1e-12)
    return found[0], found[1], found[2]


@compiled
def link_moments(
    links: Array, values: Array, codes: Array, slopes: Array, curvatures: Array
) -> Array:
    """For each link and for one bit fewer, as now and one more, sums over the rows.

    With q what the link would then read and p what it reads now, they are of curvature times q,
    q * q and q * p, and of slope times q.
    """
    moments = np.zeros((4, len(links), 3))
    source = np.zeros(values.shape[1], F)
    for at in range(len(links)):
        link = links[at]
        if link.source < len(values):
            for r in range(len(source)):
                source[r] = values[link.source, r]
        else:
            row = codes[link.source - len(values)]
            for r in range(len(source)):
                source[r] = F(row[r]) * F(1 / 256)
        slope, curvature, now = slopes[link.target], curvatures[link.target], F(1 << link.bits)
        for choice in range(3):
            if not 1 <= link.bits + choice - 1 <= link.most_bits:
                continue
            levels = F(1 << link.bits + choice - 1)
            plain = squared = crossed = sloped = F(0)
            for r in range(len(source)):
                q = np.floor(source[r] * levels)
                plain += curvature[r] * q
                squared += curvature[r] * q * q
                crossed += curvature[r] * q * np.floor(source[r] * now)
                sloped += slope[r] * q
            moments[0, at, choice] = plain / levels
            moments[1, at, choice] = squared / (levels * levels)
            moments[2, at, choice] = crossed / (levels * now)
            moments[3, at, choice] = sloped / levels
    return moments
