"""Move a network's bits to where they earn most, by a second-order model of the loss.

Around the present network, the best weight on some value q lowers the loss by a closed-form gain.
That prices every move alike: a bit fewer or more, a link removed or added, a neuron removed.
"""

from dataclasses import dataclass

import numpy as np

from hdlgen.learn.compact import kernels
from hdlgen.learn.compact.inputs import Gate
from hdlgen.learn.compact.kernels import Array
from hdlgen.learn.compact.net import Derivatives, SparseNet, sum_cost

FEWER, SAME, MORE = range(3)
NEW_BITS = 2
DAMPING = 1e-3
# A new link has not been trained yet, so it need earn only this share of the current penalty.
GROWTH_FACTOR = 0.3


def best_fit(pull: Array, variance: Array, mass: Array) -> tuple[Array, Array]:
    """The best weight and its gain. The damping keeps a rare input from taking a huge weight."""
    weight = pull / (np.maximum(variance, 0) + DAMPING * mass + 1e-20)
    return weight, weight * pull / 2


@dataclass(frozen=True)
class Choices:
    """For each link, with a bit fewer, as it is and with a bit more."""

    centres: Array
    variances: Array
    weights: Array
    gains: Array

    @classmethod
    def of(cls, net: SparseNet, derivatives: Derivatives) -> "Choices":
        data = derivatives.values, derivatives.codes, derivatives.slopes, derivatives.curvatures
        plain, squared, crossed, sloped = kernels.link_moments(derivatives.links, *data)
        links = net.links
        mass = derivatives.curvatures.sum(axis=1)[links["target"], None]
        drift = derivatives.slopes.sum(axis=1)[links["target"], None]
        centres = plain / mass
        variances = squared - centres * plain
        pull = links["weight"][:, None] * (crossed - centres * plain[:, SAME, None])
        weights, gains = best_fit(pull - (sloped - centres * drift), variances, mass)
        return cls(centres, variances, weights, gains)


def recentre(net: SparseNet, choices: Choices) -> None:
    """Centre each link on the rows that matter, so that removing it needs no new bias."""
    links, centres = net.links, choices.centres[:, SAME]
    np.add.at(net.biases, links["target"], links["weight"] * (centres - links["centre"]))
    links["centre"] = centres


def rewire(net: SparseNet, derivatives: Derivatives, goal: int, growth: int) -> float:
    """Grow by about `growth`, prune to about `goal`, and return the penalty of the last cut."""
    choices = Choices.of(net, derivatives)
    recentre(net, choices)
    links, gains = net.links, choices.gains
    new, new_gains = _new_links(net, derivatives)
    widening = np.where(links["bits"] < links["most_bits"], gains[:, MORE] - gains[:, SAME], 0)
    costs = np.concatenate([_marginal(net, links, 1), _marginal(net, new, new["bits"])])
    value = np.concatenate([widening, new_gains]) / costs
    excess = net.rough_cost() - goal
    last = _cuts(net, gains, excess)[2]
    order = np.argsort(-value, kind="stable")
    grown = order[
        (np.cumsum(costs[order]) <= growth) & (value[order] > GROWTH_FACTOR * max(last, 0))
    ]
    narrowed, removed, penalty = _cuts(net, gains, excess + int(costs[grown].sum()))
    widened = np.setdiff1d(grown[grown < len(links)], narrowed)
    for chosen, choice in ((widened, MORE), (narrowed, FEWER)):
        links["bits"][chosen] += choice - SAME
        links["weight"][chosen] = choices.weights[chosen, choice]
        links["centre"][chosen] = choices.centres[chosen, choice]
    links["bits"][removed] = 0
    net.set_links(np.concatenate([links, new[grown[grown >= len(links)] - len(links)]]))
    return penalty


def _marginal(net: SparseNet, links: Array, bits: Array | int) -> Array:
    """What it costs to add this many bits to each link's target."""
    fan_in = net.fan_in()[links["target"]]
    return sum_cost(fan_in + bits, net.costs) - sum_cost(fan_in, net.costs)


def _cuts(net: SparseNet, gains: Array, excess: float) -> tuple[Array, Array, float]:
    """The links to narrow and to remove that save this much for the least loss."""
    links, count = net.links, len(net.links)
    sources = links["source"]
    costs, bit_costs = -_marginal(net, links, -links["bits"]), -_marginal(net, links, -1)
    # Removing every link from a node also frees whatever computes that node.
    behind = np.append(sum_cost(net.fan_in(), net.costs), [item.cost for item in net.rows.inputs])
    read = np.unique(sources)
    # The moves: each link's last bit, each whole link, and all the links from each node.
    losses = [
        gains[:, SAME] - gains[:, FEWER],
        gains[:, SAME],
        np.bincount(sources, gains[:, SAME])[read],
    ]
    savings = [bit_costs, costs, np.bincount(sources, costs)[read] + behind[read]]
    ratios = np.concatenate(losses) / np.concatenate(savings)
    bits, penalty = links["bits"].copy(), 0.0
    for move in np.argsort(ratios, kind="stable"):
        if excess <= 0:
            break
        penalty = ratios[move]
        if move < count:
            cut, left = move, max(min(bits[move], links["bits"][move] - 1), 0)
        elif move < 2 * count:
            cut, left = move - count, 0
        else:
            node = read[move - 2 * count]
            cut, left = (sources == node) | (links["target"] == node), 0
            excess -= behind[node] * (node >= net.neurons)
        excess -= np.sum((bits[cut] - left) * bit_costs[cut])
        bits[cut] = left
    return np.flatnonzero(bits < links["bits"]), np.flatnonzero(bits == 0), float(penalty)


def _new_links(net: SparseNet, derivatives: Derivatives) -> tuple[Array, Array]:
    """The best link that each live neuron lacks, and its gain."""
    links, rows = net.links, net.rows
    targets = net.targets[np.isin(net.targets, links["target"]) | (net.targets >= net.hidden)]
    live = targets[targets < net.hidden]
    ports = [index for index, item in enumerate(rows.inputs) if not isinstance(item, Gate)]
    inputs = np.union1d(ports, net.read_inputs()).astype(np.int64)
    sources = np.concatenate([live, net.neurons + inputs])
    values = np.concatenate([derivatives.values[live], rows.codes(inputs) / np.float32(256)])
    candidates = net.new_links(sources, 0)
    candidates["bits"] = np.minimum(candidates["most_bits"], NEW_BITS)
    levels = np.exp2(candidates["bits"], dtype=np.float32)[:, None]
    values *= levels
    np.floor(values, out=values)
    values /= levels
    slopes, curvatures = derivatives.slopes[targets], derivatives.curvatures[targets]
    mass, plain = curvatures.sum(axis=1), values @ curvatures.T
    centres = plain / mass
    pull = centres * slopes.sum(axis=1) - values @ slopes.T
    variances = np.square(values, out=values) @ curvatures.T - centres * plain
    weights, gains = best_fit(pull, variances, mass)
    gains[: len(live)] *= net.layers[live, None] < net.layers[targets]
    gains[np.searchsorted(sources, links["source"]), np.searchsorted(targets, links["target"])] = 0
    best = gains.argmax(axis=0), np.arange(len(targets))
    new = candidates[best[0]]
    new["target"], new["rate"] = targets, net.rates(targets)
    new["weight"], new["centre"] = weights[best], centres[best]
    return new, gains[best]
