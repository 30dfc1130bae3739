"""Sharpen one-bit inputs with gates, which cost far less than another link's adder."""

import numpy as np

from hdlgen.learn.compact.inputs import Gate
from hdlgen.learn.compact.kernels import Array
from hdlgen.learn.compact.net import Derivatives, SparseNet
from hdlgen.learn.compact.pruning import best_fit

LINKS_AT_ONCE = 256
SHARE_AT_ONCE = 0.35
ERROR_BARS = 1.2


def add_gates(
    net: SparseNet, derivatives: Derivatives, penalty: float, rng: np.random.Generator
) -> None:
    """Let some links read their bit ANDed or ORed with a port's, where that pays for the gate.

    The other one-bit links may lose a gate.
    """
    inputs, links = net.rows.inputs, net.links
    partners = np.flatnonzero([item.bits == 1 and not isinstance(item, Gate) for item in inputs])
    gated = np.flatnonzero(links["most_bits"] == 1)
    if not len(gated):
        return
    chosen = rng.permutation(gated)[: min(LINKS_AT_ONCE, int(len(gated) * SHARE_AT_ONCE) + 1)]
    own = net.rows.codes(links["source"][chosen] - net.neurons) >> 7
    others = net.rows.codes(partners) >> 7
    weights, centres, gains, present = _options(links[chosen], derivatives, own, others)
    gains -= penalty * np.array([net.costs.gate + inputs[index].cost / 2 for index in partners])
    for at, link in enumerate(chosen):
        best = np.unravel_index(gains[:, :, at].argmax(), gains[:, :, at].shape)
        negate_own, negate_other, partner = map(int, best)
        option = negate_own, negate_other, at, partner
        if gains[option] - present[at] > 0:
            first, second = int(links["source"][link]) - net.neurons, int(partners[partner])
            literals = 2 * first + negate_own, 2 * second + negate_other
            links["source"][link] = net.neurons + len(inputs)
            links["weight"][link], links["centre"][link] = weights[option], centres[option]
            _append_gate(net, *literals)
    for link in np.setdiff1d(gated, chosen):
        _remove_gate(net, derivatives, link, penalty, rng)
    net.set_links(links)


def _append_gate(net: SparseNet, first: int, second: int) -> int:
    """Add the AND of two literals, and give its own literal."""
    inputs = net.rows.inputs
    cost = net.costs.gate + inputs[first >> 1].cost + inputs[second >> 1].cost
    inputs.append(Gate((first, second), cost))
    return 2 * (len(inputs) - 1)


def _remove_gate(
    net: SparseNet, derivatives: Derivatives, at: int, penalty: float, rng: np.random.Generator
) -> None:
    """Take one gate, at random, from the chain that a link reads, if it no longer pays."""
    rows, link, count = net.rows, net.links[at], len(net.rows.inputs)
    source = int(link["source"]) - net.neurons
    chain = [source]
    while isinstance(gate := rows.inputs[chain[-1]], Gate):
        chain.append(gate.literals[0] >> 1)
    if len(chain) == 1:
        return
    shorter = _without(net, source, int(rng.integers(len(chain)))) >> 1
    curvature, slope = derivatives.curvatures[link["target"]], derivatives.slopes[link["target"]]
    mass, values = curvature.sum(), rows.codes(np.array([source, shorter])) / np.float32(256)
    centres = values @ curvature / mass
    values -= centres[:, None]
    pull = values @ (link["weight"] * curvature * values[0] - slope)
    weights, gains = best_fit(pull, np.square(values) @ curvature, mass)
    if gains[0] - gains[1] < penalty * (rows.inputs[source].cost - rows.inputs[shorter].cost):
        link["source"], link["weight"] = net.neurons + shorter, weights[1]
        link["centre"] = centres[1]
    else:
        rows.forget_from(count)


def _without(net: SparseNet, index: int, depth: int) -> int:
    """The literal of a chain of gates rebuilt without the bit that joins it this far back."""
    gate = net.rows.inputs[index]
    assert isinstance(gate, Gate)
    earlier, partner = gate.literals
    if depth == 0:
        return earlier
    if not isinstance(net.rows.inputs[earlier >> 1], Gate):
        return partner
    return _append_gate(net, _without(net, earlier >> 1, depth - 1) ^ earlier & 1, partner)


def _options(
    links: Array, derivatives: Derivatives, own: Array, others: Array
) -> tuple[Array, Array, Array, Array]:
    """Weights, centres and gains by both negations, link and partner; and each link's gain now."""
    targets, places = np.unique(links["target"], return_inverse=True)
    others = others.T.astype(np.float32)

    def quadrants(values: Array) -> tuple[Array, Array, Array]:
        """Sums of a target's values: over all rows, those with the own bit, and each quadrant."""
        with_own = values[links["target"]] * own
        whole, first = values.sum(axis=1)[links["target"], None], with_own.sum(axis=1)[:, None]
        second, both = (values[targets] @ others)[places], with_own @ others
        sums = [[both, first - both], [second - both, whole - first - second + both]]
        return whole, first, np.array(sums)

    mass, own_mass, masses = quadrants(derivatives.curvatures)
    drift, own_drift, drifts = quadrants(derivatives.slopes)
    weight, own_share = links["weight"][:, None], own_mass / mass

    def fit(masses: Array, drifts: Array, overlap: Array) -> tuple[Array, Array]:
        """A one-bit input is worth 1/2, hence the halves and quarters."""
        shares = masses / mass
        pull = weight * (overlap - masses * own_share) / 4 - (drifts - shares * drift) / 2
        return best_fit(pull, masses * (1 - shares) / 4, mass)

    weights, gains = fit(masses, drifts, masses * np.array([1, 0], np.float32)[:, None, None, None])
    # The best of thousands of gates always seems to gain, so each must beat its own noise.
    noise = np.square(derivatives.slopes).sum(axis=1)[links["target"], None] / mass
    changed = np.maximum(np.array([own_mass, mass - own_mass])[:, None] - masses, 0)
    gains -= ERROR_BARS * np.abs(weight) / 2 * np.sqrt(noise * changed)
    return weights, masses / mass / 2, gains, fit(own_mass, own_drift, own_mass)[1][:, 0]
