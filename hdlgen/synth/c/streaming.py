"""The C forms of a front end's blocks, whose registers are the fields of `*state`.

A form gives a block's outputs from the state before the sample, and `update` gives the statements
that then take the sample in.
"""

from collections.abc import Sequence

from hdlgen.circuit import Range
from hdlgen.circuit.blocks.streaming import (
    Accumulator,
    Average,
    Counter,
    Magnitudes,
    Peak,
    Register,
    Trigger,
    WindowCounter,
)
from hdlgen.synth.c.code import Code
from hdlgen.synth.c.expressions import (
    Condition,
    Value,
    all_of,
    at_least,
    choice,
    clipped,
    guarded,
    number,
    shifted,
    type_of,
    widened,
)

Stateful = Register | Trigger | WindowCounter


def stages(block: Stateful) -> int:
    return block.registers if isinstance(block, Register) else 1


def field(block: Stateful, stage: int | str = 0) -> str:
    """A register's place in the state. A delay line is an array."""
    return f"{block.name}_line[{stage}]" if stages(block) > 1 else f"{block.name}_0"


def registers(block: Register, inputs: Sequence[Value], code: Code) -> None:
    for k in code.outputs:
        code.expressions[k] = f"state->{field(block, k)}"


def average(block: Average, inputs: Sequence[Value], code: Code) -> None:
    held, change = block.ranges([value.span for value in inputs])
    state = Value(f"state->{field(block)}", held)
    high_pass = f"({widened(inputs[0], change)} - {shifted(state, block.shift).text})"
    code.expressions |= {k: (state.text, high_pass)[k] for k in code.outputs}


def timer(block: Trigger | WindowCounter, inputs: Sequence[Value], code: Code) -> None:
    position = f"state->{field(block)}"

    def at(count: int) -> Condition:
        return Condition(f"{position} == {count}", f"{position} != {count}")

    outputs: list[Condition | str] = [position, at(block.length - 1)]
    if isinstance(block, Trigger):
        is_armed = at_least(Value(position, Range(0, block.longest)), block.holdoff)
        fires = all_of([at_least(inputs[0], 1), is_armed])
        outputs += [fires, at(block.delay - 1) if block.delay else fires]
    code.expressions |= {k: outputs[k] for k in code.outputs}


def magnitudes(block: Magnitudes, inputs: Sequence[Value], code: Code) -> None:
    for k in code.outputs:
        code.expressions[k] = choice(
            at_least(inputs[k], 0), inputs[k].text, f"(-1 - {inputs[k].text})"
        )


def update_timer(block: Trigger | WindowCounter, outputs: Sequence[Value]) -> list[str]:
    position = f"state->{field(block)}"
    kind, following = type_of(outputs[0].span), f"{position} + 1"
    if isinstance(block, Trigger):
        following = f"({position} < {block.longest} ? {following} : {position})"
    restarts = at_least(outputs[2 if isinstance(block, Trigger) else 1], 1)
    return [f"{position} = ({kind})({choice(restarts, '0', following)});"]


def update(
    block: Register, inputs: Sequence[Value], outputs: Sequence[Value], position: Value
) -> list[str]:
    value, held = inputs[0], outputs[0].span
    if held.low == held.high:
        return []
    state, kind = Value(f"state->{field(block)}", held), type_of(held)
    tests = [at_least(enable, 1) for enable in inputs[1:]]
    if block.during:
        tests += [at_least(position, block.during[0]), ~at_least(position, block.during[1])]
    lines = [f"{state.text} = ({kind}){value.text};"]
    if isinstance(block, Average):
        lines = [f"{state.text} += {outputs[1].text};"]
    elif isinstance(block, Counter):
        tests += [at_least(value, 1), ~at_least(state, block.high)]
        lines = [f"{state.text}++;"]
    elif isinstance(block, Accumulator):
        reach = Range(held.low + value.span.low, held.high + value.span.high)
        total = Value(f"({widened(state, reach)} + {value.text})", reach)
        lines = [f"{state.text} = ({kind}){clipped(total, 0, held)};"]
    elif isinstance(block, Peak):
        falling = [f"{state.text} -= {shifted(state, block.decay).text};"] * bool(block.decay)
        lines = [
            *falling,
            f"if ({value.text} {'<' if block.lowest else '>'} {state.text}) {lines[0]}",
        ]
    elif block.registers > 1:
        moving = f"state->{field(block, 'stage')} = state->{field(block, 'stage - 1')};"
        lines.insert(
            0, f"for ({_counter(block)} stage = {block.registers - 1}; stage > 0; stage--) {moving}"
        )
    return guarded(all_of(tests), lines)


def restart(block: Stateful, value: int) -> str:
    """The statement that gives a block's registers their first value."""
    statement = f"state->{field(block, 'stage')} = {number(value)};"
    if stages(block) == 1:
        return statement
    return f"for ({_counter(block)} stage = 0; stage < {stages(block)}; stage++) {statement}"


def _counter(block: Stateful) -> str:
    return type_of(Range(0, stages(block)))
