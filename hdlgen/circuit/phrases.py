"""A circuit's wires in words, in the columns' own names and units."""

from collections.abc import Iterable, Sequence

from hdlgen.circuit.blocks.arithmetic import Requantise
from hdlgen.circuit.blocks.logic import Clauses, LutLayer
from hdlgen.circuit.blocks.words import Members, Thresholds
from hdlgen.circuit.columns import CategoryColumn, NumberColumn, TextColumn
from hdlgen.circuit.columns import number_text as number_text
from hdlgen.circuit.graph import Circuit

_XOR, _XNOR = 0b0110, 0b1001


def wire_phrase(circuit: Circuit, wire: int, negated: bool = False, nested: bool = False) -> str:
    """When a one-bit wire is 1, or 0 if `negated`. `nested` brackets a phrase of several parts."""
    if not (driver := circuit.driver(wire)):
        return _at_least(circuit, wire, 1, negated)
    block, index = driver
    if isinstance(block, Thresholds):
        return _at_least(circuit, block.inputs[index], block.thresholds[index], negated)
    if isinstance(block, Members):
        return _among(circuit, block.inputs[index], block.sets[index], negated)
    if isinstance(block, Clauses):
        parts = [
            (block.inputs[code >> 1], bool(code & 1) != negated) for code in block.clauses[index]
        ]
        if not parts:
            return "never" if negated else "always"
        return _joined(circuit, parts, " or " if negated else " and ", nested)
    if (
        isinstance(block, LutLayer)
        and len(block.taps[index]) == 2
        and block.tables[index] in (_XOR, _XNOR)
    ):
        one, other = (block.inputs[tap] for tap in block.taps[index])
        flipped = negated != (block.tables[index] == _XNOR)
        return _joined(circuit, [(one, False), (other, flipped)], " xor ", nested)
    return f"{'not ' * negated}{block.name}[{index}]"


def count_phrase(circuit: Circuit, wire: int) -> tuple[str, int] | None:
    """What a wire counts, if it is a column's top bits, and its value where the count is zero."""
    driver = circuit.driver(wire)
    port, shift = wire, 0
    if driver and isinstance(driver[0], Requantise):
        port, shift = driver[0].inputs[driver[1]], driver[0].shifts[driver[1]]
    column = circuit.encoding.owners[port] if port < len(circuit.encoding.ports) else None
    if not isinstance(column, NumberColumn):
        return None
    # Without its lowest bit, a code that was rounded to odd is one that was rounded down.
    if not (column.rounding == "down" or (column.grid and shift)):
        return None
    low, high = circuit.ranges[wire]
    step, start = number_text(column.step * (1 << shift)), number_text(column.value(low << shift))
    return f"for each full {step} of {column.name} above {start}, at most {high - low} times", low


def _joined(circuit: Circuit, parts: list[tuple[int, bool]], word: str, nested: bool) -> str:
    phrases = [wire_phrase(circuit, *part, nested=nested or len(parts) > 1) for part in parts]
    return f"({word.join(phrases)})" if nested and len(parts) > 1 else word.join(phrases)


def _at_least(circuit: Circuit, wire: int, code: int, negated: bool) -> str:
    span = circuit.ranges[wire]
    if not span.low < code <= span.high:
        return "always" if (code <= span.low) != negated else "never"
    if driver := circuit.driver(wire):
        if span == (0, 1):
            return wire_phrase(circuit, wire, negated, nested=True)
        return f"{driver[0].name}[{driver[1]}] {'<' if negated else '>='} {code}"
    column, port = circuit.encoding.owners[wire], circuit.encoding.ports[wire]
    if isinstance(column, TextColumn):
        word = column.words[column.word_ports.index(port.name)]
        return f'{column.name} {"lacks" if negated else "has"} "{word}"'
    if port.name == column.flag:
        return f"{column.name} is {'not ' * negated}missing"
    if isinstance(column, CategoryColumn):
        return _among(circuit, wire, range(code, port.domain.high + 1), negated)
    if span == (0, 1) and column.unscaled:
        return f"{column.name} = {int(not negated)}"
    edge, is_excluded = column.lower_edge(code)
    signs = (">", "<=") if is_excluded else (">=", "<")
    return f"{column.name} {signs[negated]} {number_text(edge)}"


def _among(circuit: Circuit, wire: int, codes: Iterable[int], negated: bool) -> str:
    chosen, driver = set(codes), circuit.driver(wire)
    column = None if driver else circuit.encoding.owners[wire]
    if not isinstance(column, CategoryColumn):
        name = f"{driver[0].name}[{driver[1]}]" if driver else circuit.encoding.ports[wire].name
        return f"{name} is {'not ' * negated}one of the codes {sorted(chosen)}"
    names = dict(enumerate(column.categories))
    names |= {} if column.other is None else {column.other: "any other"}
    inside = [name for code, name in names.items() if (code in chosen) != negated]
    outside = [name for code, name in names.items() if (code in chosen) == negated]
    if not inside or not outside:
        return "always" if inside else "never"
    is_direct = len(inside) <= len(outside)
    shown = one_of(inside if is_direct else outside)
    return f"{column.name} is {'not ' * (not is_direct)}{shown}"


def one_of(categories: Sequence[str]) -> str:
    """In a list, a category with a comma of its own stands in quotes."""
    names = ", ".join(f'"{name}"' if "," in name else name for name in categories)
    return categories[0] if len(categories) == 1 else f"one of {{{names}}}"
