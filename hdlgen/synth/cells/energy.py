"""Energy from a library's own tables, and from how often each net changes.

OpenSTA has a power report too. Debian's version can't be told the activity of an inner net, and
gives about twice the internal energy of the tables, so the sum is made here.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import RegularGridInterpolator

from hdlgen.errors import InputError
from hdlgen.logic.aig import Aig
from hdlgen.logic.tracing import trace
from hdlgen.synth.cells.liberty import Group
from hdlgen.synth.cells.mapping import Instance

Doubles = NDArray[np.float64]


class Energy(NamedTuple):
    """In joules: for charging the cells' input pins, and within the cells."""

    switching: float
    internal: float


def count_toggles(probes: Aig, inputs: NDArray[np.uint8]) -> Counter[int]:
    """How often each net's settled value changes over these rows of the inputs' bits."""
    totals, last = np.zeros(len(probes.port_outputs), np.int64), None
    for rows in trace(probes, inputs, np.zeros(len(inputs), np.uint8)):
        totals += (rows[1:] != rows[:-1]).sum(axis=0) + (0 if last is None else last != rows[0])
        last = rows[-1]
    pairs = zip(probes.port_outputs, totals.tolist(), strict=True)
    return Counter({int(net): count for net, count in pairs if net.isdecimal()})


def cells_of(library: Group) -> dict[str, Group]:
    return {cell.name: cell for cell in library.each("cell")}


def leakage_watts(library: Group, instances: Iterable[Instance]) -> float:
    cells, total = cells_of(library), 0.0
    for name, count in Counter(instance.cell for instance in instances).items():
        states = [state.number("value") for state in cells[name].each("leakage_power")]
        total += count * cells[name].number("cell_leakage_power", sum(states) / (len(states) or 1))
    return total * library.unit("leakage_power_unit", "1nW")


def dynamic_energy(
    library: Group,
    instances: Sequence[Instance],
    toggles: Counter[int],
    slews: Mapping[int, float],
) -> Energy:
    cells, by_cell, loads = cells_of(library), defaultdict(list), defaultdict[int, float](float)
    for instance in instances:
        by_cell[instance.cell].append(instance.nets)
    for name, wirings in by_cell.items():
        for pin in cells[name].each("pin"):
            capacitance = pin.number("capacitance") * (pin.attributes.get("direction") == "input")
            for nets in wirings:
                loads[nets.get(pin.name, -1)] += capacitance
    templates = {template.name: template for template in library.each("power_lut_template")}

    def at(wirings: Sequence[Mapping[str, int]], pin: str, of: Mapping[int, float]) -> Doubles:
        return np.array([of.get(nets.get(pin, -1), 0) for nets in wirings], np.float64)

    internal = 0.0
    for name, wirings in by_cell.items():
        for pin in cells[name].each("pin"):
            # A toggle costs the mean over its possible causes, by how often each of those changes.
            supplies = defaultdict(list)
            for group in pin.each("internal_power"):
                cause = (group.attributes.get("related_pin", "").split() or [pin.name])[0]
                point = at(wirings, cause, slews), at(wirings, pin.name, loads)
                edges = [
                    _look_up(table, templates, *point)
                    for table in group.each("rise_power", "fall_power", "power")
                ]
                cost = sum(edges) / (1 if any(group.each("power")) else 2)
                supplies[group.attributes.get("related_pg_pin")].append(
                    (cost, at(wirings, cause, toggles) + 1e-9)
                )
            for causes in supplies.values():
                mean = sum(cost * weight for cost, weight in causes) / sum(w for _, w in causes)
                internal += float(mean @ at(wirings, pin.name, toggles))
    switching = _voltage(library) ** 2 / 2 * sum(toggles[net] * load for net, load in loads.items())
    joules = library.unit("capacitive_load_unit", "1pf") * library.unit("voltage_unit", "1V") ** 2
    return Energy(switching * joules, internal * joules)


def _voltage(library: Group) -> float:
    usual = library.attributes.get("default_operating_conditions")
    stated = [
        one.number("voltage") for one in library.each("operating_conditions") if one.name == usual
    ]
    if voltage := max(stated, default=0) or library.number("nom_voltage"):
        return voltage
    raise InputError("the library states no voltage, so it gives no energy; add `nom_voltage`")


def _look_up(table: Group, templates: Mapping[str, Group], slew: Doubles, load: Doubles) -> Doubles:
    template, axes, points = templates.get(table.name, table), [], []
    for number in "123":
        index = table.numbers(f"index_{number}")
        index = index if len(index) else template.numbers(f"index_{number}")
        if len(index) > 1:
            is_load = "capacitance" in template.attributes.get(f"variable_{number}", "")
            axes.append(index)
            points.append(load if is_load else np.maximum(slew, index[0]))
    try:
        values = table.numbers("values").reshape([len(axis) for axis in axes])
        if not axes:
            return np.full(len(slew), values)
        between = RegularGridInterpolator(axes, values, bounds_error=False, fill_value=None)
    except ValueError:
        raise InputError(
            f"a table {table.name!r} of the library does not fit its indices"
        ) from None
    return between(np.column_stack(points))
