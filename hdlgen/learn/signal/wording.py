"""A learned feature's name, and its meaning in words and in the user's units."""

from hdlgen.circuit import Encoding
from hdlgen.learn.signal.features import Features
from hdlgen.learn.signal.nodes import Node
from hdlgen.learn.signal.recipes import ON_TESTS, Recipe, Stream, Test

ORDINALS = ("first", "second", "third", "fourth")
WORD_POOLS = {"max": "maximum of", "min": "minimum of", "sum": "sum of", "sample": "value of"}


def name_of(recipe: Recipe, channels: Encoding) -> str:
    """Such as `ax_change_crossings`, to type in a rule."""
    test, stream = recipe.tests[0], recipe.tests[0].stream
    if recipe.kind == "interval":
        parts = ["previous" * bool(test.lag), "interval"]
    else:
        port = channels.ports[stream.channel].name[:60]
        parts = [port, stream.filter, "size" * recipe.pools_size, recipe.kind]
    return "_".join(filter(None, [*parts, "deviation" * bool(recipe.relative)]))


def meaning_of(recipe: Recipe, features: Features) -> str:
    """Such as "crossings of `ax` upward through 512 in the second half of the window"."""
    if recipe.kind == "interval":
        which = "between the two events before" if recipe.tests[0].lag else "since the last event"
        text = f"samples {which}"
    else:
        text = f"{_pooled(recipe, features)} {_when(recipe, features)}"
    if recipe.relative:
        link = "its distance from" if recipe.unsigned else "less"
        text += f", {link} its average over about {1 << recipe.relative} events"
    return text


def stream_text(stream: Stream, channels: Encoding, stride: int = 1) -> str:
    own, other = (channels.columns[index] for index in (stream.channel, stream.other))
    text = f"`{own.name}`"
    if stream.sign:
        # The codes are added, so channels with different steps have different weights.
        ratio = getattr(own, "step", 1) / getattr(other, "step", 1)
        weight = "" if ratio == 1 else f"{ratio:g} * "
        text = f"({text} {'+' if stream.sign > 0 else '-'} {weight}`{other.name}`)"
    if stream.smoothing:
        text = f"the {1 << stream.smoothing}-sample average of {text}"
    span, memory = _samples(stream.lag * stride), stride << stream.lag
    return {
        "": text,
        "change": f"the change in {text} over {span}",
        "bend": f"the second difference of {text} over {span}",
        "high_pass": f"({text} less its {memory}-sample average)",
        "envelope": f"the {memory}-sample envelope of the change in {text}",
    }[stream.filter]


def number(node: Node, code: int) -> str:
    return f"{node.value(code):.10g}"


def _pooled(recipe: Recipe, features: Features) -> str:
    test, channels = recipe.tests[0], features.graph.encoding
    stream = stream_text(test.stream, channels, recipe.stride)
    if recipe.kind not in ON_TESTS:
        if recipe.pools_size and test.stream.filter:
            stream = f"the size of {stream}"
        elif recipe.pools_size:
            word = features.stream(test.stream, recipe.stride)
            stream = f"the distance of {stream} from {number(word, features.centre(word))}"
        if recipe.kind == "octaves":
            ends = [number(features.word(recipe), code) for code in features.octaves(recipe)]
            return f"sum of how many of the levels {', '.join(ends)} {stream} reaches"
        return f"{WORD_POOLS[recipe.kind]} {stream}"
    _, word, levels = features.condition(test, recipe.stride)
    if recipe.kind == "crossings" and len(recipe.tests) == len(levels) == 1 and not test.lag:
        way = "downward through" if test.negated else "upward through"
        return f"crossings of {stream} {way} {number(word, levels[0])}"
    if recipe.differ and len(recipe.tests) == 2:
        a, b = (_test(t._replace(negated=False), recipe, features) for t in recipe.tests)
        holds = f"both or neither of [{a}], [{b}]" if test.negated else f"just one of [{a}], [{b}]"
    else:
        holds = " and ".join(_test(test, recipe, features) for test in recipe.tests)
    return {
        "count": f"samples with {holds}",
        "crossings": f"runs of samples with {holds}",
        "first": f"position of the first sample with {holds}",
        "last": f"position of the last sample with {holds}",
    }[recipe.kind]


def _test(test: Test, recipe: Recipe, features: Features) -> str:
    _, word, codes = features.condition(test, recipe.stride)
    text = stream_text(test.stream, features.graph.encoding, recipe.stride)
    low, high = number(word, codes[0]), number(word, codes[-1])
    lag = test.lag
    if test.outside:
        text += f" {'within' if test.negated else 'outside'} [{low}, {high})"
    elif len(codes) == 2:
        lag += 1
        text += f" {'low' if test.negated else 'high'} (high from {high}, low under {low})"
    else:
        text += f" {'<' if test.negated else '>='} {high}"
    return f"{text} ({_samples(lag * recipe.stride)} before)" if lag else text


def _when(recipe: Recipe, features: Features) -> str:
    (start, stop), length, stride = features.during(recipe), features.length, recipe.stride
    after = " after the trigger" * features.graph.runs_freely
    if recipe.kind == "sample":
        return f"at sample {stop // stride * stride - 1}{after}"
    parts, left = divmod(length, stop - start)
    if stop == start + 1:
        place = f"at sample {start}{after}"
    elif after or left or parts not in (1, 2, 3, 4) or start % (stop - start):
        place = f"in samples {start} to {stop - 1}{after}"
    elif parts == 1:
        place = "in the window"
    else:
        part = {2: "half", 3: "third", 4: "quarter"}[parts]
        place = f"in the {ORDINALS[start // (stop - start)]} {part} of the window"
    return place if stride == 1 else f"{place}, taking 1 sample in {stride}"


def _samples(count: int) -> str:
    return "1 sample" if count == 1 else f"{count} samples"
