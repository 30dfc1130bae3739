"""Circuits for the tests of folding."""

import random
from dataclasses import replace
from itertools import accumulate

import msgspec

from hdlgen.circuit import (
    Builder,
    ClassOutput,
    PatchClause,
    PatchClauses,
    Range,
    Thresholds,
    ValueOutput,
    WeightedSums,
)
from hdlgen.gateware.folded.planning import plans
from tests.conformance.cases import BIT, random_block
from tests.samples import encoding_of

SPANS = {"a": (-8, 7), "b": (0, 31), "c": (-1, 0), **{f"bit{k}": (0, 1) for k in range(4)}}


def chain_of(kinds, rng, spans=SPANS):
    """A random block of each kind, and a result that holds all their outputs side by side."""
    builder, chosen, outputs = Builder(encoding_of(spans)), [], []

    def wire(suits):
        chosen.append(rng.choice([at for at, span in enumerate(builder.ranges) if suits(span)]))
        return builder.ranges[chosen[-1]]

    for kind in kinds:
        chosen.clear()
        block, _ = random_block(
            kind,
            rng,
            lambda: wire(lambda span: span.width <= 10),
            lambda: wire(lambda span: Range.union([span, BIT]) == BIT),
        )
        outputs += builder.add(kind.__name__, block, chosen)
    # Where there are too many bits, some outputs overlap.
    starts = accumulate((builder.ranges[wire].width for wire in outputs[:-1]), initial=0)
    weights = [[1 << start % 61 for start in starts]]
    (total,) = builder.add("total", WeightedSums.dense(weights, [0]), outputs)
    return builder.finish("random", total, ValueOutput())


def any_plan(circuit, rng):
    """With any engine for each step, whether or not the planner would ever choose it."""
    plan = plans(circuit)[0]
    return replace(plan, engines=[rng.choice(list(step.engines())) for step in plan.steps])


def image_machine(image=(5, 6, 2), patch=(2, 3), cuts=(1, 3), clauses=12, seed=0):
    """A convolutional Tsetlin machine of three classes, over pixels of two bits."""
    rng, (height, width, values) = random.Random(seed), image
    encoding = encoding_of({f"p{at}": (0, 3) for at in range(height * width * values)})
    builder = Builder(msgspec.structs.replace(encoding, image=image))
    ports = [port for port in range(len(builder.ranges)) for _ in cuts]
    bits = builder.add("tests", Thresholds(cuts * len(builder.ranges)), ports)

    def places(count):
        return tuple(sorted(rng.randrange(count) for _ in range(2)))

    literals = range(2 * patch[0] * patch[1] * values * len(cuts))
    made = tuple(
        PatchClause(
            tuple(rng.sample(literals, rng.randint(1, 4))),
            places(height - patch[0] + 1),
            places(width - patch[1] + 1),
        )
        for _ in range(clauses)
    )
    block = PatchClauses((height, width, values * len(cuts)), patch, made)
    weights = [[rng.randint(-9, 9) for _ in made] for _ in range(3)]
    votes = WeightedSums.dense(weights, [0] * 3)
    scores = builder.add("votes", votes, builder.add("clauses", block, bits))
    return builder.finish("tsetlin", builder.decide(scores), ClassOutput(("a", "b", "c")))
