"""The features of triggered windows, which may also look back at earlier events."""

from functools import partial

import numpy as np

from hdlgen.circuit import Average, Delay, Range, Trigger
from hdlgen.learn.signal import kernels
from hdlgen.learn.signal.features import Features, narrowing, quantile
from hdlgen.learn.signal.kernels import Array
from hdlgen.learn.signal.nodes import Node, Values
from hdlgen.learn.signal.operations import Operations, narrow
from hdlgen.learn.signal.recipes import Recipe

INTERVAL_BITS = 7


class EventFeatures(Features):
    """Recipes on the firings `rows`, out of all the `windows`, which are in order.

    `positions` has the trigger's position at each firing, and `is_first` marks each run's first.
    The window's last sample is left to the registers that step once for each event.
    """

    def __init__(
        self, graph: Operations, windows: Array, positions: Array, is_first: Array, rows: Array
    ) -> None:
        assert graph.timer
        (trigger,), inputs = graph.timer.blocks, graph.timer.inputs
        assert isinstance(trigger, Trigger)
        super().__init__(graph, Values(graph, windows[rows]), trigger.length - 1)
        self._timer, self._rows, self._is_first = graph.timer, rows, is_first
        self._last, self._fired = (
            graph.node("trigger", [trigger], inputs, np.asarray, output=k) for k in (1, 2)
        )
        self._all = Values(graph, windows)
        self._all.give(self._timer, positions)

    def measured(self, recipe: Recipe) -> tuple[Node, Array]:
        if not (recipe.relative or recipe.kind == "interval"):
            return super().measured(recipe)
        node = self._interval(recipe) if recipe.kind == "interval" else self.register(recipe)
        if recipe.relative:
            node = self._deviation(node, recipe)
        return node, self._all(node)[self._rows]

    def _interval(self, recipe: Recipe) -> Node:
        graph, timer = self.graph, self._timer
        shift = max(0, timer.span.width - INTERVAL_BITS)
        coarse = graph.narrowed(timer, (shift, 0, Range(0, timer.span.high >> shift)))
        block, inputs = Delay(start=coarse.span.high, kept=True), [coarse, self._fired]
        node = graph.node("interval", [block], inputs, np.asarray, reads=(coarse,), offset=1.0)
        if not recipe.tests[0].lag:
            return node

        def before(values: Array) -> Array:
            return np.where(self._is_first, coarse.span.high, np.roll(values, 1))

        return graph.node("interval", [block], [node, self._fired], before, reads=(node,))

    def _deviation(self, node: Node, recipe: Recipe) -> Node:
        """A register less its average over events, which takes out what is usual for a subject."""
        graph, shift, start = self.graph, recipe.relative, quantile(self._all.sample(node), 0.5)
        distance = graph.node(
            "usual",
            [Average(shift, start, kept=True)],
            [node, self._last],
            lambda values: kernels.distances_from_average(values, self._is_first, shift, start),
            output=1,
            reads=(node,),
            offset=0.0,
        )
        if recipe.unsigned:
            distance = graph.size(distance)
        how = narrowing(self._all.sample(distance), distance.span, min(recipe.bits, 5), 1)
        word = graph.narrowed(distance, how)
        block, compute = Delay(start=word.span.low), partial(narrow, how)
        return graph.node("deviation", [block], [word, self._last], compute, reads=(distance,))
