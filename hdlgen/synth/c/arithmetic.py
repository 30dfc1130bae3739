"""The C forms of the blocks that add, multiply and choose."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from hdlgen.circuit import (
    Argmax,
    MajorityVote,
    Neurons,
    Override,
    Range,
    Requantise,
    WeightedSums,
    WinnerTakesAll,
)
from hdlgen.synth.c.code import Code
from hdlgen.synth.c.expressions import (
    Condition,
    Value,
    at_least,
    braced,
    clipped,
    constant,
    guarded,
    number,
    times,
    type_of,
)

# A bias, and (value, weight) terms.
Sum = tuple[int, Iterable[tuple[Value, int]]]


def add_up(sums: Mapping[str, Sum]) -> tuple[list[str], list[Value]]:
    """Statements that compute the named sums, reading each value once, and the sums themselves."""
    biases = {name: bias for name, (bias, _) in sums.items()}
    weights: dict[Value, Counter[str]] = defaultdict(Counter)
    for name, (_, terms) in sums.items():
        for value, weight in terms:
            if value.is_constant:
                biases[name] += weight * value.span.low
            else:
                weights[value][name] += weight
    totals = {name: Range(bias, bias) for name, bias in biases.items()}
    reached, statements = dict(totals), []
    for value, own in weights.items():
        steps = []
        for name, weight in own.items():
            if weight:
                term = constant(abs(weight)) if value.test else times(value, abs(weight))
                steps.append(f"{name} {'+' if weight > 0 else '-'}= {term.text};")
                low, high = Range.spanning(end * weight for end in value.span)
                totals[name] = Range(totals[name].low + low, totals[name].high + high)
                reached[name] = Range.union([reached[name], totals[name], term.span])
        statements += guarded(value.test, steps) if value.test else steps
    starts = [f"{type_of(reached[name])} {name} = {number(bias)};" for name, bias in biases.items()]
    return starts + statements, [Value(name, span) for name, span in totals.items()]


def weighted_sums(block: WeightedSums, inputs: Sequence[Value], code: Code) -> None:
    sums = {
        output.text: (block.biases[k], [(inputs[index], w) for index, w in block.terms[k]])
        for k, output in code.outputs.items()
    }
    code.step(code.outputs, add_up(sums)[0])


def requantise(block: Requantise, inputs: Sequence[Value], code: Code) -> None:
    for k in code.outputs:
        code.expressions[k] = clipped(inputs[k], block.shifts[k], block.limits[k])


def neuron(output: str, kind: str, total: Sum, shift: int, limits: Range) -> str:
    """A statement that sets `output` to a sum, shifted and clipped."""
    statements, (value,) = add_up({"sum": total})
    text = clipped(value, shift, limits)
    return braced("", [*statements * ("sum" in text), f"{output} = ({kind}){text};"])


def neurons(block: Neurons, inputs: Sequence[Value], code: Code) -> None:
    for k, (name, span, *_) in code.outputs.items():
        total, kind = (block.biases[k], zip(inputs, block.weights[k], strict=True)), type_of(span)
        limits = Range(block.low, block.high)
        code.step([k], [f"{kind} {name};", neuron(name, kind, total, block.shift, limits)])


def majority_vote(block: MajorityVote, inputs: Sequence[Value], code: Code) -> None:
    groups = block.groups(len(inputs))
    for k, output in code.outputs.items():
        votes = block.tie - 1, zip(inputs[groups[k]], (-1, 1) * block.voters, strict=True)
        statements, (lead,) = add_up({"lead": votes})
        test = at_least(lead, 0).holds
        voting = braced("", [*statements * ("lead" in test), f"{output.text} = {test};"])
        code.step([k], [f"uint8_t {output.text};", voting])


def choose_largest(output: Value, keys: Sequence[Value], values: Sequence[Value]) -> list[str]:
    """Statements that set `output` to the value with the largest key, the first on a tie."""
    surest = max(range(len(keys)), key=lambda k: keys[k].span.low)
    floor = keys[surest].span.low
    rivals = {keys[k]: k for k in reversed(range(len(keys)))}
    first, *others = sorted(k for key, k in rivals.items() if key.span.high + (k <= surest) > floor)
    kind, best = type_of(output.span), type_of(*(keys[k].span for k in (first, *others)))

    def picked(k: int) -> str:
        return values[k].text if values[k].is_constant else f"({kind}){values[k].text}"

    lines = [f"{best} best = ({best}){keys[first].text};"]
    for k in others:
        keep = [f"best = ({best}){keys[k].text};"] * (k != others[-1])
        wins = Condition(f"{keys[k].text} > best", f"{keys[k].text} <= best")
        lines += guarded(wins, [*keep, f"{output.text} = {picked(k)};"])
    return [f"{kind} {output.text} = {picked(first)};", *[braced("", lines)] * bool(others)]


def winner_takes_all(block: WinnerTakesAll, inputs: Sequence[Value], code: Code) -> None:
    groups = block.groups(len(inputs))
    for k, output in code.outputs.items():
        pairs = inputs[groups[k]]
        code.step([k], choose_largest(output, pairs[1::2], pairs[::2]))


def argmax(block: Argmax, inputs: Sequence[Value], code: Code) -> None:
    code.step([0], choose_largest(code.outputs[0], inputs, list(map(constant, range(len(inputs))))))


def override(block: Override, inputs: Sequence[Value], code: Code) -> None:
    output, kind = code.outputs[0].text, type_of(code.outputs[0].span)
    # The first condition that holds wins, so it is written last.
    lines = [f"{kind} {output} = ({kind}){inputs[0].text};"]
    for test, value in reversed(list(zip(inputs[1:], block.values, strict=True))):
        lines += guarded(at_least(test, 1), [f"{output} = {number(value)};"])
    code.step([0], lines)
