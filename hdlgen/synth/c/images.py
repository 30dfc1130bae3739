"""The C forms of the blocks that treat every pixel, or every word, alike. Their code is shared."""

from collections.abc import Sequence

from hdlgen.circuit import Convolution, MaxPool, PiecewiseLinear, Range, Squares
from hdlgen.circuit.blocks.curves import Segment
from hdlgen.synth.c.arithmetic import add_up, choose_largest, neuron
from hdlgen.synth.c.code import Code
from hdlgen.synth.c.expressions import (
    Value,
    array,
    braced,
    constant,
    loop,
    shifted,
    type_of,
    widened,
)


def convolution(block: Convolution, inputs: Sequence[Value], code: Code) -> None:
    window, (height, width, channels) = block.window, block.window.image
    top, left, bottom, right = window.padding
    across, fills = left + width + right, list(map(constant, block.fills))
    padded = [
        inputs[(row * width + column) * channels + channel]
        if 0 <= row < height and 0 <= column < width
        else fills[channel]
        for row in range(-top, height + bottom)
        for column in range(-left, width + right)
        for channel in range(channels)
    ]
    spans = [Range.union(value.span for value in padded[at::channels]) for at in range(channels)]
    down, aside = window.dilation[0] * across * channels, window.dilation[1] * channels
    patch = [
        Value(f"patch[{row * down + column * aside + at}]", span)
        for row in range(window.size[0])
        for column in range(window.size[1])
        for at, span in enumerate(spans)
    ]
    (sums, clip), (rows, columns) = block.at_one_place(), window.places
    kind = type_of(*clip.ranges(sums.ranges([value.span for value in patch])))
    image, result, filters = f"{code.name}_image", f"{code.name}_pixels", len(block.weights)
    inner = [
        neuron(f"pixel[{k}]", kind, (bias, [(patch[tap], w) for tap, w in terms]), shift, limits)
        for k, (terms, bias, shift, limits) in enumerate(
            zip(sums.terms, sums.biases, clip.shifts, clip.limits, strict=True)
        )
    ]
    start = f"row * {window.stride[0] * across * channels} + column * {window.stride[1] * channels}"
    is_read = any("patch[" in statement for statement in inner)
    pointers = [
        *[f"const {type_of(*spans)} *patch = &{image}[{start}];"] * is_read,
        f"{kind} *pixel = &{result}[(row * {columns} + column) * {filters}];",
    ]
    reach = max(len(padded), rows * columns * filters)
    along = loop("column", Range(0, columns - 1), pointers + inner, reach)
    statements = [
        *[array(image, padded)] * is_read,
        f"{kind} {result}[{rows * columns * filters}];",
        loop("row", Range(0, rows - 1), [along], reach),
    ]
    code.step(code.outputs, statements)
    code.expressions |= {k: f"{result}[{k}]" for k in code.outputs}


def max_pool(block: MaxPool, inputs: Sequence[Value], code: Code) -> None:
    for k, contenders in enumerate(block.contenders()):
        if k in code.outputs:
            words = [inputs[index] for index in contenders]
            code.step([k], choose_largest(code.outputs[k], words, words))


def piecewise_linear(block: PiecewiseLinear, inputs: Sequence[Value], code: Code) -> None:
    word = Value("x", Range.union(value.span for value in inputs))
    name, kind = f"{code.prefix}_{code.name}_lines", type_of(*block.ranges([word.span]))

    def search(lines: Sequence[Segment]) -> list[str]:
        if half := len(lines) // 2:
            lower = braced(f"if (x < {lines[half].span.low})", search(lines[:half]))
            return [lower, *search(lines[half:])]
        span, slope, intercept = lines[0]
        statements, (total,) = add_up({"y": (intercept, [(Value("x", span), slope)])})
        result = shifted(total, block.shift)
        return [*statements * (not result.is_constant), f"return ({kind}){result.text};"]

    statements = search(block.segments(word.span))
    unread = ["(void)x;"] * (not any("x" in statement for statement in statements))
    argument = type_of(word.span)
    code.helpers[name] = braced(f"static {kind} {name}({argument} x)", unread + statements)
    code.expressions |= {k: f"{name}(({argument}){inputs[k].text})" for k in code.outputs}


def squares(block: Squares, inputs: Sequence[Value], code: Code) -> None:
    for k, output in code.outputs.items():
        code.expressions[k] = f"({widened(inputs[k], output.span)} * {inputs[k].text})"
