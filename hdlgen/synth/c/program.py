"""`circuit.h` and `circuit.c`."""

import re
import textwrap
from collections.abc import Container, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from hdlgen.circuit import Circuit, ClassOutput, Encoding, FrontEnd, Port, Range
from hdlgen.circuit.blocks.streaming import Register
from hdlgen.circuit.calibration import RiskTable
from hdlgen.circuit.model_file import fingerprint
from hdlgen.circuit.points import SCORE, risk_rows
from hdlgen.errors import InputError
from hdlgen.synth.c import streaming
from hdlgen.synth.c.body import Body
from hdlgen.synth.c.encoder import column_constant, encoder, encoder_notes
from hdlgen.synth.c.expressions import (
    TYPES,
    Value,
    at_least,
    braced,
    shifted,
    type_of,
)
from hdlgen.synth.pins import given_inputs
from hdlgen.synth.verilog import check_module_name, header

HEADER, SOURCE = "circuit.h", "circuit.c"
LINE_LENGTH = 100
_ABOUT = (
    "C99, with no heap and no library. Only the encoder uses floating point.",
    "A code that is beyond its port's bits counts as the nearest one that the port can carry.",
)

# On an AVR, a call takes a quarter of the flash that clipping a code of 32 bits in place does.
_CLIP = """\
// A port's code, shifted right, and then clipped to so many bits.
#ifdef __OPTIMIZE_SIZE__
__attribute__((noinline))
#endif
static {code} {name}_clip(
        const {code} *codes, {index} port, uint8_t shift, uint8_t bits) {{
    const {code} most = ({code})((({code})1 << bits) - 1);
    if (codes[port] < 1) return 0;
    const {code} code = ({code})(codes[port] >> shift);
    return code < most ? code : most;
}}"""


class Function(NamedTuple):
    signature: str
    about: Sequence[str]
    statements: Sequence[str]


def function_name(circuit: Circuit, port: str) -> str:
    """What follows the prefix in the name of the function that gives an output."""
    if circuit.front_end:
        return "step"
    return "predict" if port == ClassOutput.port else port


def c_files(circuit: Circuit, name: str) -> dict[str, str]:
    encoding, macro = given_inputs(circuit), check_module_name(name).upper()
    _require_expressible(circuit)
    helpers: dict[str, str] = {}
    if circuit.front_end:
        types, functions = _signal(circuit, circuit.front_end, name, helpers)
    else:
        types, functions = [], [_answer(circuit, p, name, helpers) for p in circuit.output_ports]
        if any(f"{name}_clip(" in line for function in functions for line in function.statements):
            index = type_of(Range(0, len(encoding.ports)))
            helpers["clip"] = _CLIP.format(name=name, code=f"{name}_code_t", index=index)
    encode = Function(
        f"void {name}_encode(const double *values, {name}_code_t *codes)",
        [*encoder_notes(encoding), f"Define {macro}_NO_ENCODER to compile {SOURCE} without it."],
        [],
    )
    classes = len(circuit.output.classes) if isinstance(circuit.output, ClassOutput) else 0
    definitions = [*helpers.values(), *(braced(f.signature, f.statements) for f in functions)]
    places = [f"{macro}_PORT_{port.name}" for port in encoding.ports]
    declarations = [
        f"#ifndef {macro}_H\n#define {macro}_H\n\n#include <stdint.h>",
        f"#define {macro}_MODEL_{fingerprint(circuit)}\n"
        f"#define {macro}_PORTS {len(encoding.ports)}\n"
        f"#define {macro}_COLUMNS {len(encoding.columns)}"
        + f"\n#define {macro}_CLASSES {classes}"
        * bool(classes),
        "// Each port's place in `codes`.\n"
        + _enum(places, {*places} - {*re.findall(r"\w+", "\n".join(definitions))}),
        "// Each column's place in `values`, by its port's name, or for a text by its number.\n"
        + _enum(column_constant(encoding, name, at) for at in range(len(encoding.columns))),
        f"typedef {_code_type(encoding)[0]} {name}_code_t;",
        *types,
        '#ifdef __cplusplus\nextern "C" {\n#endif',
        *(f"{_comment(f.about)}{f.signature};" for f in (*functions, encode)),
        "#ifdef __cplusplus\n}\n#endif\n\n#endif",
    ]
    if any(" >> " in text for text in definitions):
        check = f"typedef char {name}_needs_signed_shifts[-2 >> 1 == -1 ? 1 : -1];"
        definitions.insert(0, f"// C leaves this to the compiler.\n{check}")
    opening = header(circuit, _ABOUT).replace("??", "?\\u003f")  # never a trigraph
    source = [
        f'{opening.splitlines()[0]}\n// {HEADER} says how to call it.\n#include "{HEADER}"',
        f"#ifndef {macro}_MODEL_{fingerprint(circuit)}\n"
        f'#error "{HEADER} was made from another model, or with another name"\n#endif',
        *map(wrapped, definitions),
        f"#ifndef {macro}_NO_ENCODER\n{wrapped(encoder(encoding, name, encode.signature))}\n#endif",
    ]
    return {
        HEADER: "\n\n".join([opening[:-1], *declarations]) + "\n",
        SOURCE: "\n\n".join(source) + "\n",
    }


def _require_expressible(circuit: Circuit) -> None:
    for port in circuit.output_ports:
        limits = TYPES["int16_t" if port.name == ClassOutput.port else "int32_t"]
        if Range.union([port.domain, limits]) != limits:
            raise InputError(
                f"the output {port.name!r} has {port.span.width} bits, which is more than its C "
                "function returns; build with narrower numbers, or leave the target c out"
            )
        if port.name in ("predict", "encode") or (circuit.front_end and port.name != "label"):
            raise InputError(f"C has no function for the output {port.name!r} of this circuit")


def _code_type(encoding: Encoding) -> tuple[str, Range]:
    whole = Range.union(port.span for port in encoding.ports)
    # A converter's codes are only compared, or copied to a signed type, so this one is safe.
    if whole == Range.of_width(16):
        return "uint16_t", whole
    return type_of(whole), TYPES[type_of(whole)]


def _ports(body: Body, encoding: Encoding, array: str, name: str) -> None:
    _, span = _code_type(encoding)
    # A signal's few channels are read at every sample, so there speed counts for more than size.
    has_clip = array == "codes" and span.width > 16
    for port in encoding.ports:
        place = f"{name.upper()}_PORT_{port.name}"
        reader = partial("{}_clip(codes, {}, {}, {})".format, name, place) if has_clip else None
        body.source(f"{port.name}_code", port.span, Value(f"{array}[{place}]", span), reader)


def _returning(body: Body, circuit: Circuit, port: str, kind: str, argument: str) -> list[str]:
    for block in circuit.blocks:
        body.add(block)
    lines = body.lines([f"return ({kind}){body.value(circuit.outputs[port]).text};"])
    is_read = any(re.search(rf"\b{argument}\b", line) for line in lines)
    return [f"(void){argument};"] * (not is_read) + lines


def _answer(circuit: Circuit, port: Port, name: str, helpers: dict[str, str]) -> Function:
    body, kind = Body(name, helpers), "int" if port.name == ClassOutput.port else "int32_t"
    _ports(body, circuit.encoding, "codes", name)
    return Function(
        f"{kind} {name}_{function_name(circuit, port.name)}(const {name}_code_t *codes)",
        [
            f"The output `{port.name}`, from {name.upper()}_PORTS codes in port order.",
            *(_risks(circuit) if port.name == SCORE else []),
        ],
        _returning(body, circuit, port.name, kind, "codes"),
    )


def _risks(circuit: Circuit) -> list[str]:
    if not isinstance(table := circuit.calibration, RiskTable):
        return []
    rows = (f"  {row.total:4d}: {row.risk:>7}  ({row.interval})" for row in risk_rows(table))
    return [f"The risk of class {table.positive} at each score, with its 95 % interval:", *rows]


def _signal(
    circuit: Circuit, front_end: FrontEnd, name: str, helpers: dict[str, str]
) -> tuple[list[str], list[Function]]:
    state, fields = f"{name}_state_t *state", []
    kept: list[str] = []
    cleared: list[str] = []
    places: dict[int, str] = {}
    for block, wires in zip(front_end.blocks, front_end.block_wires, strict=True):
        if isinstance(block, streaming.Stateful):
            count = streaming.stages(block)
            fields.append(f"{type_of(front_end.ranges[wires[0]])} {streaming.field(block, count)};")
            places |= {wires[k]: f"state->{streaming.field(block, k)}" for k in range(count)}
            if isinstance(block, Register):
                first = block.first(front_end.input_ranges(block)[0])
                (kept if block.kept else cleared).append(streaming.restart(block, first))
            else:
                kept.append(streaming.restart(block, block.start))
    if front_end.is_triggered:
        fields.append("uint8_t triggered;  // 1 if the latest sample was the mark of an event")
        kept.append("state->triggered = 0;")
    body = Body(name, helpers)
    for feature, port in zip(front_end.features, circuit.encoding.ports, strict=True):
        given = shifted(Value(places[feature.wire], front_end.ranges[feature.wire]), feature.shift)
        body.source(f"{port.name}_code", port.span, given)
    classify = _returning(body, circuit, circuit.output.port, "int", "state")
    helpers["classify"] = braced(f"static int {name}_classify(const {state})", classify)
    helpers["clear"] = braced(f"static void {name}_clear({state})", cleared or ["(void)state;"])
    each = "event" if front_end.is_triggered else f"window of {front_end.length} samples"
    about = [
        f"Takes one sample, which is {name.upper()}_PORTS codes.",
        f"Gives the label once for each {each}, and otherwise -1.",
    ]
    return [braced("typedef struct", fields) + f" {name}_state_t;"], [
        Function(
            f"void {name}_reset({state})",
            ["Call this before the first sample, and after any gap."],
            [*kept, f"{name}_clear(state);"],
        ),
        Function(
            f"int {name}_step({state}, const {name}_code_t *sample)",
            about,
            _step(front_end, name, helpers),
        ),
    ]


def _step(front_end: FrontEnd, name: str, helpers: dict[str, str]) -> list[str]:
    body = Body(name, helpers)
    _ports(body, front_end.channels, "sample", name)
    for block in front_end.blocks:
        body.add(block)
    layout = list(zip(front_end.blocks, front_end.block_wires, strict=True))
    timed = [body.value(w) for block, wires in layout if block is front_end.timer for w in wires]
    statements = [f"const uint8_t is_last = {at_least(timed[1], 1).holds};"]
    statements += [f"state->triggered = {at_least(mark, 1).holds};" for mark in timed[3:]]
    # A block reads only earlier ones. So, last to first, each still sees their old values.
    for block, wires in reversed(layout):
        if block is front_end.timer:
            statements += streaming.update_timer(front_end.timer, timed)
        elif isinstance(block, Register):
            inputs, outputs = ([body.value(w) for w in each] for each in (block.inputs, wires))
            statements += streaming.update(block, inputs, outputs, timed[0])
    lines = body.lines(statements)
    unread = ["(void)sample;"] * (not any("sample[" in line for line in lines))
    ending = [
        f"const int label = {name}_classify(state);",
        f"{name}_clear(state);",
        "return label;",
    ]
    return [*unread, *lines, "if (!is_last) return -1;", *ending]


def _enum(names: Iterable[str], unread: Container[str] = ()) -> str:
    lines = (f"{name}{' /* never read */' * (name in unread)}" for name in names)
    return braced("enum", [",\n".join(lines)]) + ";"


def _comment(lines: Iterable[str]) -> str:
    return "".join(f"// {line}".rstrip() + "\n" for line in lines)


def wrapped(text: str) -> str:
    """Long statements on several lines."""

    def wrap(line: str) -> str:
        if len(line) <= LINE_LENGTH:
            return line
        margin = " " * (len(line) - len(line.lstrip()) + 8)
        head, equals, value = line.partition(" = ")
        if equals and head.lstrip().startswith("const ") and len(margin + value) <= LINE_LENGTH:
            return f"{head} =\n{margin}{value}"
        # A comparison or a product stays on one line, and so do a condition's end and its brace.
        joined = re.sub(r" ([<>=!]=?|[*/]|>>) ", "\0\\1\0", line).replace(") {", ")\0{")
        parts = textwrap.wrap(
            joined,
            LINE_LENGTH,
            subsequent_indent=margin,
            break_long_words=False,
            break_on_hyphens=False,
        )
        return "\n".join(parts).replace("\0", " ")

    return "\n".join(map(wrap, text.split("\n")))
