"""The C encoder, which follows the arithmetic of `circuit/columns.py` operation by operation."""

import textwrap
from itertools import groupby
from string import Template

from hdlgen.circuit import CategoryColumn, Column, Encoding, NumberColumn, Range, TextColumn
from hdlgen.circuit.columns import EDGE_DECIMALS, sentinel_numbers, sentinels
from hdlgen.synth.c.expressions import braced, loop

# Beyond this many steps from zero, a 32-bit float's own error nears a tenth of a step.
MOST_FLOAT_STEPS = 1 << 19

# Each helper comes before those that call it. `volatile` stops a compiler from fusing two
# operations, or keeping extra digits, either of which would round differently.
_HELPERS = {
    "nearest": """\
// The nearest whole number, the even one on a tie.
static double ${name}_nearest(double x) {
    const double large = x < 0 ? -1 / DBL_EPSILON : 1 / DBL_EPSILON;
    volatile double moved = x + large;
    return x / large < 1 ? moved - large : x;
}""",
    "saturate": """\
// Rounded toward zero, or down, and then saturated.
static $code ${name}_saturate(double steps, int down, $code low, $code high) {
    if (steps <= (double)low) return low;
    if (steps >= (double)high) return high;
    const $code code = ($code)steps;
    return down && (double)code > steps ? ($code)(code - 1) : code;
}""",
    "steps": """\
// The steps from the offset. A value that is very near to a step's edge counts as on it.
static double ${name}_steps(double value, double offset, double step) {
    volatile double steps = (value - offset) / step;
#if DBL_MANT_DIG >= 53
    return ${name}_nearest(steps * 1e$decimals) / 1e$decimals;
#else
    const double edge = ${name}_nearest(steps);
    const double size = (value < 0 ? -value : value) + (offset < 0 ? -offset : offset);
    const double error = 1.5 * DBL_EPSILON * size / step;
    return steps - edge <= error && edge - steps <= error && error < 0.25 ? edge : steps;
#endif
}""",
    "grid": """\
// 2n at point n of a grid, and the odd number between for a value between two points.
static double ${name}_grid(
        double value, double offset, double step, double first, double spacing, double divisor) {
    const double number = ${name}_nearest((value - offset) / (2 * step));
    volatile double along = number * spacing;
    volatile double point = (first + along) / divisor;
    return 2 * number + (value > point) - (value < point);
}""",
}


def column_constant(encoding: Encoding, name: str, at: int) -> str:
    """The name of a column's place. A column's own name need not be an identifier."""
    column = encoding.columns[at]
    return f"{name.upper()}_COLUMN_{at if isinstance(column, TextColumn) else column.port}"


def encoder_notes(encoding: Encoding) -> list[str]:
    notes = [
        "The codes that `hdlgen encode` gives, from one value for each column, in order. NaN is a "
        "missing value, and a category is its code. Don't compile it with -ffast-math.",
        "Where a double has only 32 bits, as on AVR, a value that differs from a code's edge only "
        "after its sixth digit can get the next code.",
    ]
    numbers = [column for column in encoding.columns if isinstance(column, NumberColumn)]
    if fine := [column.port for column in numbers if _is_too_fine(column)]:
        notes[-1] += f" Any value can, on the ports {', '.join(fine)}, whose steps are finer."
    if any(isinstance(column, TextColumn) for column in encoding.columns):
        notes.append(
            "A text is no number, so its ports are set to 0, as for an empty text. "
            "Then set the port of each word that your text has to 1."
        )
    return [line for note in notes for line in textwrap.wrap(note, 97)]


def _is_too_fine(column: NumberColumn) -> bool:
    reach = max(abs(column.value(end)) for end in column.domain)
    return reach / column.step > MOST_FLOAT_STEPS or not 1e-30 < column.step < 1e30


def encoder(encoding: Encoding, name: str, signature: str) -> str:
    """Columns that are encoded alike, such as an image's pixels, share a loop."""
    statements, places = [], range(len(encoding.columns))
    for lines, group in groupby(places, lambda at: _statements(encoding, at, name)):
        first, *others = group
        if not (ports := encoding.columns[first].ports):
            continue
        value, port = column_constant(encoding, name, first), f"{name.upper()}_PORT_{ports[0].name}"
        count = 1 + len(others)
        if not lines:
            total = sum(len(encoding.columns[at].ports) for at in (first, *others))
            statements.append(loop("at", Range(0, total - 1), [f"codes[{port} + at] = 0;"], total))
        elif count > 3:
            strided = f"{port} + {len(ports)} * at".replace(" 1 * ", " ")
            inner = [line.format(value=f"{value} + at", port=strided) for line in lines]
            statements.append(loop("at", Range(0, count - 1), inner, len(encoding.ports)))
        else:
            for at in (first, *others):
                port = f"{name.upper()}_PORT_{encoding.columns[at].ports[0].name}"
                value = column_constant(encoding, name, at)
                statements += [line.format(value=value, port=port) for line in lines]
    is_read = any("values[" in statement for statement in statements)
    texts = [
        braced(
            signature, ["double value;\nint missing;" if is_read else "(void)values;", *statements]
        )
    ]
    for helper, text in reversed(_HELPERS.items()):
        if any(f"{name}_{helper}(" in later for later in texts):
            fields = {"name": name, "code": f"{name}_code_t", "decimals": EDGE_DECIMALS}
            texts.insert(0, Template(text).substitute(fields))
    return "\n\n".join(["#include <float.h>", *texts])


def _statements(encoding: Encoding, at: int, name: str) -> tuple[str, ...]:
    """A column's statements, with the fields `value` and `port` for its places."""
    column: Column = encoding.columns[at]
    if isinstance(column, TextColumn):
        return ()
    missing = ["value != value"]
    if isinstance(column, CategoryColumn):
        known = f"value >= 0 && value < {len(column.categories)} && value == (int32_t)value"
        code = f"({name}_code_t)value"
        if column.other is None:
            missing = [f"!({known})"]
        else:
            code = f"{known} ? {code} : {column.other}"
    else:
        marks = sentinel_numbers(sentinels(encoding.missing, column.name))
        missing += [f"value == {_double(mark)}" for mark in marks]
        grid = getattr(column, "grid", None) or ()
        numbers = ", ".join(map(_double, (column.offset, column.step, *grid)))
        steps = f"{name}_{'grid' if grid else 'steps'}(value, {numbers})"
        down = int(column.rounding == "down")
        code = f"{name}_saturate({steps}, {down}, {column.low}, {column.high})"
    return (
        "value = values[{value}];",
        f"missing = {' || '.join(missing)};",
        f"codes[{{port}}] = ({name}_code_t)(missing ? {column.fill} : {code});",
        *[f"codes[{{port}} + 1] = ({name}_code_t)missing;"] * bool(column.flag),
    )


def _double(value: float) -> str:
    return repr(float(value)).replace("inf", "2 * DBL_MAX")
