"""Make a circuit's ports tell apart what its rules do, or refuse the cells that they can't."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from msgspec.structs import replace

from hdlgen.circuit import Builder, CategoryColumn, Circuit, Column, Neurons, NumberColumn, Range
from hdlgen.circuit.blocks import Thresholds
from hdlgen.data.encoders import Edges, Ranges
from hdlgen.data.scales import is_small_whole, round_step, with_edges
from hdlgen.formal.conditions import Bound, Rule
from hdlgen.formal.coverage import open_categories, uncovered_gaps

Bounds = Mapping[str, Sequence[Bound]]


def needed_edges(bounds: Bounds, features: pd.DataFrame, ranges: Ranges) -> Edges:
    """What each ruled column's scale must allow for."""
    edges = {}
    for name, own in bounds.items():
        values = features[name].dropna().to_numpy(np.float64)
        if len(ranges.get(name, ())) == 3:
            # A stated step serves `>=` and `<` as it is.
            edges[name] = [bound.number for bound in own if bound.strict == bound.up]
        elif name not in ranges and len(values) and is_small_whole(values):
            # Only a bound that no training value meets can need a wider port.
            ups = (_nearest_whole(bound) for bound in own if bound.up)
            downs = (_nearest_whole(bound) for bound in own if not bound.up)
            edges[name] = [*(max(0, end) for end in ups), *(min(0, end) for end in downs)]
        else:
            edges[name] = [bound.number for bound in own]
    return edges


def with_refusals(circuit: Circuit, rules: Sequence[Rule]) -> Circuit:
    """The circuit, refusing the cells that its rules' proofs don't cover."""
    gaps = [found for rule in rules for found in uncovered_gaps(circuit, rule)]
    closed = {name for rule in rules for name in open_categories(rule)}

    def refusing(column: Column) -> Column:
        if isinstance(column, CategoryColumn) and column.name in closed:
            return replace(column, refuses_others=True)
        own = dict.fromkeys(gap for owner, gap in gaps if owner is column)
        kept = getattr(column, "refused", ())
        return replace(column, refused=tuple(dict.fromkeys([*kept, *own]))) if own else column

    columns = tuple(map(refusing, circuit.encoding.columns))
    return circuit.replace(encoding=replace(circuit.encoding, columns=columns))


def with_exact_ports(circuit: Circuit, bounds: Bounds) -> Circuit:
    """A network fixes its inputs' scale, so a ruled one gets a finer port and a multiplier."""
    for name, own in bounds.items():
        old = circuit.encoding.column(name)
        if isinstance(old, NumberColumn) and old.rounding == "toward_zero":
            circuit = _rescaled(circuit, old, _finer(old, [bound.number for bound in own]))
    return circuit


def _nearest_whole(bound: Bound) -> int:
    """The whole number nearest to the bound that meets it."""
    if bound.up:
        return math.floor(bound.number) + 1 if bound.strict else math.ceil(bound.number)
    return math.ceil(bound.number) - 1 if bound.strict else math.floor(bound.number)


def _finer(old: NumberColumn, edges: list[float]) -> NumberColumn:
    step = round_step(old.step / 16)
    offset = float(f"{math.floor(old.value(old.low - 1) / step) * step:.15g}")
    codes = Range(0, math.ceil((old.value(old.high + 1) - offset) / step))
    scale = {"step": step, "offset": offset, "low": codes.low, "high": codes.high}
    new = with_edges(replace(old, rounding="down", whole=False, fill=0, **scale), edges)
    middle = old.value(old.fill) + np.sign(old.fill) * old.step / 2
    return replace(new, whole=old.whole, fill=new.code(middle))


def _rescaled(circuit: Circuit, old: NumberColumn, new: NumberColumn) -> Circuit:
    """The same logic behind the new port, from whose code a neuron works out the old one."""
    columns = tuple(new if column is old else column for column in circuit.encoding.columns)
    builder = Builder(replace(circuit.encoding, columns=columns))
    port, moved = circuit.encoding.wires[old.port], list(range(len(builder.ranges)))
    zero, one = new.code(old.offset), 1 << (shift := new.domain.width + 4)
    weight = round(one * new.step / old.step)
    bias = round(one * (new.value(zero) - old.offset) / old.step) - weight * zero
    # Rounding is up below zero, and down above it. A value on an old edge must stay in its step.
    margin = one // 16
    signs = builder.add("signs", Thresholds((zero,)), [port])
    rescale = Neurons(((weight, 2 * margin - one),), (bias + one - margin,), shift, *old.domain)
    (moved[port],) = builder.add("rescaled", rescale, [port, *signs])
    for block in circuit.blocks:
        moved += builder.add(block.name, block, [moved[wire] for wire in block.inputs])
    return builder.finish(circuit.method, moved[circuit.result], circuit.output)
