"""Join the chosen features and a classifier into one circuit."""

from collections.abc import Sequence

import msgspec

from hdlgen.circuit import Builder, Circuit, Feature
from hdlgen.circuit.names import PortNamer
from hdlgen.learn.signal.features import Features
from hdlgen.learn.signal.nodes import Node, Wiring
from hdlgen.learn.signal.recipes import ON_TESTS, Recipe
from hdlgen.learn.signal.wording import meaning_of, name_of

# A classifier gains nothing from a feature's further bits.
MOST_BITS = 8


class Assembly:
    """The features that were chosen, each a register with the recipe that it came from."""

    def __init__(self, features: Features, chosen: dict[Node, Recipe], pretrigger: int) -> None:
        self.features, self.chosen, self.pretrigger = features, list(chosen.items()), pretrigger
        namer, channels = PortNamer(()), features.graph.encoding
        self.names = [namer.extra(name_of(recipe, channels)) for recipe in chosen.values()]
        whole = self._builder(range(len(chosen)))
        assert whole.front_end
        self.encoding, self.front_end = whole.encoding, whole.front_end

    def with_classifier(self, classifier: Circuit) -> Circuit:
        """The circuit of a classifier of all the features, less those that it doesn't read."""
        count = len(self.chosen)
        read = {classifier.result, *(wire for block in classifier.blocks for wire in block.inputs)}
        kept = sorted(wire for wire in read if wire < count) or [0]
        builder = self._builder(kept)
        moved = {old: new for new, old in enumerate([*kept, *range(count, len(classifier.ranges))])}
        for block in classifier.blocks:
            builder.add(block.name, block, [moved[wire] for wire in block.inputs])
        return builder.finish("signal", moved[classifier.result], classifier.output)

    def _builder(self, kept: Sequence[int]) -> Builder:
        features = self.features
        wiring = Wiring(features.graph)
        for index in kept:
            node, recipe = self.chosen[index]
            shift = max(0, node.span.width - MOST_BITS)
            feature = Feature(wiring.wire(node), shift, meaning_of(recipe, features))
            if recipe.kind != "interval":
                feature = self._located(feature, recipe, wiring)
            wiring.front.add_feature(self.names[index], feature, unit=node.unit, offset=node.offset)
        return wiring.front.finish(pretrigger=self.pretrigger)

    def _located(self, feature: Feature, recipe: Recipe, wiring: Wiring) -> Feature:
        """With what a drawing needs: where and on which stream it is measured."""
        test, (start, stop) = recipe.tests[0], self.features.during(recipe)
        if recipe.kind in ON_TESTS:
            _, stream, levels = self.features.condition(test, recipe.stride)
        else:
            stream, levels = self.features.word(recipe), ()
        if recipe.kind == "sample":
            stop -= stop % recipe.stride
            start = stop - 1
        return msgspec.structs.replace(
            feature,
            channel=test.stream.channel,
            stream=wiring.wire(stream),
            during=(start, stop),
            levels=levels,
        )
