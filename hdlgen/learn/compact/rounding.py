"""Turn float weights into powers of two, a few at a time, while the others make up for it."""

import numpy as np

from hdlgen.learn.compact.kernels import Array
from hdlgen.learn.compact.net import SparseNet
from hdlgen.learn.compact.pruning import SAME, Choices, recentre

# Training hides most of a rounding error, so a second digit must earn several times the penalty.
SECOND_DIGIT_FACTOR = 3
# The share of the links that are fixed after each stage.
STAGES = (0.15, 0.3, 0.45, 0.6, 0.75, 0.9, 1.0)


def nearest_power(weights: Array) -> Array:
    return np.copysign(
        np.exp2(np.floor(np.log2(np.maximum(np.abs(weights), 2**-10) * 4 / 3))), weights
    )


def round_weights(net: SparseNet, penalty: float, steps: int, rng: np.random.Generator) -> None:
    """Make every weight a power of two, though those into the scores share one other factor."""
    scale = 0.0
    for share in STAGES:
        choices = Choices.of(net, net.derivatives(rng))
        recentre(net, choices)
        links, variances = net.links, choices.variances[:, SAME]
        scoring = links["target"] >= net.hidden
        scale = scale or _best_scale(links["weight"][scoring], variances[scoring])
        scales = np.where(scoring, scale, 1)
        powers = nearest_power(links["weight"] / scales) * scales
        free = np.flatnonzero(links["rate"] > 0)
        free = free[np.argsort(-choices.gains[free, SAME], kind="stable")]
        fixed = free[: len(free) - round((1 - share) * len(links))]
        bit_loss = penalty * SECOND_DIGIT_FACTOR * net.costs.full_adder
        digits = _second_digits(links[fixed], powers[fixed], variances[fixed], bit_loss)
        links["weight"][fixed], links["rate"][fixed] = powers[fixed], 0
        net.set_links(np.concatenate([links, digits if share < 1 else digits[:0]]))
        net.train(steps, rng, shrink=0.0)


def _best_scale(weights: Array, variances: Array) -> float:
    """An argmax ignores a common factor, so choose the one that rounds the scores best."""
    scales = np.exp2(np.arange(16) / 16)[:, None]
    errors = (weights - nearest_power(weights / scales) * scales) ** 2 @ variances
    return float(scales[errors.argmin(), 0])


def _second_digits(links: Array, powers: Array, variances: Array, bit_loss: float) -> Array:
    """A second, narrower link for each weight whose rounding would cost more than that link."""
    digits = links.copy()
    digits["weight"] -= powers
    digits["bits"] = np.maximum(links["bits"] - 2, 1)
    digits["centre"] = np.maximum(
        links["centre"] - (0.5 ** digits["bits"] - 0.5 ** links["bits"]) / 2, 0
    )
    return digits[digits["weight"] ** 2 * variances / 2 > bit_loss * digits["bits"]]
