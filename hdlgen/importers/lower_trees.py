"""A tree ensemble as comparators, cascades of multiplexers and one sum for each score."""

import math
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from msgspec.structs import replace
from numpy.typing import NDArray

from hdlgen.circuit import Builder, Circuit, ClassOutput, Output, WeightedSums
from hdlgen.importers.cascades import CascadeBuilder
from hdlgen.importers.ensemble import Ensemble, FloatTree, Ints
from hdlgen.importers.features import Floats
from hdlgen.importers.model import TIED_SHARE, Model
from hdlgen.importers.network import decided, lone_classes
from hdlgen.importers.ports import Ports
from hdlgen.importers.tree_tests import Comparison, PortTests, Test, tests_of

Precision = Mapping[str, int]


class Leaves(NamedTuple):
    """Each tree's whole leaves, `scale` to a unit of score. The other fields are in leaves too.

    `lost` is what rounding takes from each score on average, and scores within `slack` are tied.
    """

    values: list[Ints]
    scale: float
    biases: Floats
    lost: Floats
    slack: float

    @classmethod
    def of(cls, ensemble: Ensemble, bits: int, shares: list[Floats]) -> "Leaves":
        """`shares` has, for each tree, the share of the rows that end in each node."""
        # Each tree counts up from its lowest leaf, so no sign bit has to be carried or added.
        own = [tree.values[tree.leaves] for tree in ensemble.trees]
        scale = ((1 << bits) - 1) / (max(np.ptp(leaves, axis=0).max() for leaves in own) or 1.0)
        if all((leaves % 1 == 0).all() for leaves in own):
            scale = min(scale, 1.0)
        biases, lost, values = ensemble.biases * scale, np.zeros(len(ensemble.biases)), []
        for tree, leaves, share in zip(ensemble.trees, own, shares, strict=True):
            exact = np.zeros(tree.values.shape)
            exact[tree.leaves] = (leaves - leaves.min(axis=0)) * scale
            values.append(np.round(exact).astype(np.int64))
            biases[tree.scores] += leaves.min(axis=0) * scale
            lost[tree.scores] += share @ (exact - values[-1])
        return cls(values, scale, biases, lost, TIED_SHARE * ensemble.noise() * scale)

    @property
    def offsets(self) -> Floats:
        """The scores where the leaves add up to zero."""
        return (self.biases + self.lost) / self.scale

    def class_biases(self, tie: int) -> Ints:
        # What rounding loses on average comes back in whole steps, so that a tie stays a tie.
        biases = self.biases + np.round(self.lost)
        if len(biases) == 1:
            return np.array([math.ceil(biases[0] + (self.slack if tie else -self.slack))])
        biases -= self.slack * np.arange(len(biases))
        return np.asarray(np.round(biases - biases.min()), np.int64)


class TreeLowering:
    """Circuits for an ensemble at any precision. `probes` are the rows that it is judged on."""

    def __init__(
        self, model: Model, output: Output, ports: Callable[[int], Ports], probes: pd.DataFrame
    ) -> None:
        assert isinstance(model.core, Ensemble)
        self.model, self.ensemble, self.output = model, model.core, output
        self.ports, self.probes = ports, probes
        self.reached = lru_cache(maxsize=2)(self._reached)
        # A lone tree needs no scores: each leaf can hold its class.
        self.is_lone = len(self.ensemble.trees) == 1 and isinstance(output, ClassOutput)
        self.quantities = () if self.is_lone else ("leaves",)
        self.loose_fills: list[str] = []

    def predict(self, precision: Precision, rows: tuple[int, ...] | None = None) -> NDArray[Any]:
        """What the circuit would give for some of the probes, or for all, without building it."""
        values, biases, output = self.leaves(precision)
        chosen = slice(None) if rows is None else np.array(rows)
        reached = [leaves[chosen] for leaves in self.reached(precision["inputs"])[0]]
        if self.is_lone:
            return values[0][reached[0], 0]
        sums = np.tile(biases, (len(reached[0]), 1))
        for tree, leaves, at in zip(self.ensemble.trees, values, reached, strict=True):
            sums[:, tree.scores] += leaves.take(at, axis=0)
        return decided(sums) if isinstance(output, ClassOutput) else output.decode(sums[:, 0])

    def circuit(self, precision: Precision) -> Circuit:
        asked = {test for tree in self.ensemble.trees for test in tests_of(tree).values()}
        tests = PortTests(self.model.features, self.ports(precision["inputs"]), asked)
        tests.choose_fills()
        self.loose_fills, builder = tests.loose_fills, tests.ports.builder()
        values, biases, output = self.leaves(precision)
        wires = add_trees(builder, self.ensemble, tests.added(builder), values)
        if self.is_lone:
            return builder.finish("conversion", wires[0], output)
        scores = add_sums(builder, self.ensemble, wires, biases)
        result = builder.decide(scores) if isinstance(output, ClassOutput) else scores[0]
        return builder.finish("conversion", result, output)

    def _reached(self, bits: int) -> tuple[list[NDArray[np.int32]], list[Floats]]:
        """The leaf that each probe reaches in each tree, and each leaf's share of the probes."""
        inputs = self.model.inputs(self.ports(bits).quantised(self.probes))
        reached = [tree.reach(inputs) for tree in self.ensemble.trees]
        pairs = zip(reached, self.ensemble.trees, strict=True)
        return reached, [np.bincount(at, minlength=len(t.left)) / len(at) for at, t in pairs]

    def leaves(self, precision: Precision) -> tuple[list[Ints], Ints, Output]:
        """Each tree's whole leaves, the biases of their sums, and the meaning of the result."""
        if self.is_lone:
            return (
                [lone_classes(self.ensemble, self.model.tie)[:, None]],
                np.zeros(1, int),
                self.output,
            )
        shares = self.reached(precision["inputs"])[1]
        leaves = Leaves.of(self.ensemble, precision["leaves"], shares)
        if isinstance(self.output, ClassOutput):
            return leaves.values, leaves.class_biases(self.model.tie), self.output
        output = replace(
            self.output, scale=float(1 / leaves.scale), offset=float(leaves.offsets[0])
        )
        return leaves.values, np.zeros(1, np.int64), output


def add_trees(
    builder: Builder, ensemble: Ensemble, comparisons: Mapping[Test, Comparison], values: list[Ints]
) -> list[int]:
    """The wires of the leaves that the trees reach."""
    cascade = CascadeBuilder(builder)
    for tree, leaves in zip(ensemble.trees, values, strict=True):
        steering = {node: comparisons[test] for node, test in tests_of(tree).items()}
        _add_tree(cascade, tree, steering, leaves.tolist())
    return cascade.add("trees")


def add_sums(builder: Builder, ensemble: Ensemble, leaves: list[int], biases: Ints) -> list[int]:
    owners = np.concatenate([np.r_[tree.scores] for tree in ensemble.trees])
    terms = [[(int(at), 1) for at in np.flatnonzero(owners == k)] for k in range(len(biases))]
    return builder.add("scores", WeightedSums(tuple(map(tuple, terms)), tuple(biases)), leaves)


def _add_tree(
    cascade: CascadeBuilder,
    tree: FloatTree,
    steering: dict[int, Comparison],
    values: list[list[int]],
) -> None:
    """Without recursion, as a tree can be thousands deep, and without branches never taken."""
    lefts, rights = tree.left.tolist(), tree.right.tolist()
    made: dict[int, int] = {}
    pending = [0]
    while pending:
        node = pending[-1]
        if node not in steering:
            made[pending.pop()] = cascade.leaf(values[node])
            continue
        wire, threshold, goes_left = steering[node]
        below, above = (rights[node], lefts[node]) if goes_left else (lefts[node], rights[node])
        if waiting := [c for c in ([above] if wire is None else [below, above]) if c not in made]:
            pending += waiting
        elif wire is None:
            made[pending.pop()] = made[above]
        else:
            made[pending.pop()] = cascade.split(wire, threshold, made[below], made[above])
    cascade.end_tree()
