"""Convert a model at the narrowest precision at which the circuit still agrees with it."""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hdlgen.circuit import Builder, Circuit, ClassOutput, NumberColumn, Output
from hdlgen.data.encoders import Edges, Ranges
from hdlgen.errors import listed, option
from hdlgen.importers.ensemble import Ensemble
from hdlgen.importers.features import Floats
from hdlgen.importers.lower_network import NetworkLowering
from hdlgen.importers.lower_trees import TreeLowering
from hdlgen.importers.model import Model, Source, running
from hdlgen.importers.network import square
from hdlgen.importers.ports import ColumnProfile, Ports, profiles_of
from hdlgen.importers.probes import check_translation, mixed_rows
from hdlgen.progress import log

# Trees compare a float32's last bit, and sums need no more than a float32 holds.
CAPS = {"inputs": 24, "leaves": 24, "weights": 24, "activations": 24}
TREE_INPUT_CAP = 32
# Squares are weighed by the inverses of variances, which can lie nine decades apart.
SQUARE_WEIGHT_CAP = 44
# Wide circuits are slow to try, so the search starts from the first of these that is enough.
AMPLE_WIDTHS = (14, 19)
NARROWEST = {"inputs": 2, "leaves": 1, "weights": 1, "activations": 1}

MOST_CALIBRATION_ROWS = 50_000
MIXED_ROWS = 10_000
HARDEST_ROWS = 1024
MIXED_TOLERANCE = 0.001
# A value agrees if it is off by at most this share of the range of the model's values.
VALUE_TOLERANCE = 0.001

Precision = dict[str, int]
Misses = Callable[[Precision], tuple[int, ...]]


class Conversion(NamedTuple):
    """A circuit, with notes to print and details for `summary.json`."""

    circuit: Circuit
    notes: tuple[str, ...]
    details: dict[str, Any]


def convert_faithfully(
    source: Source,
    rows: pd.DataFrame,
    output: Output,
    tolerance: float,
    ranges: Ranges,
    seed: int,
    edges: Edges | None = None,
    front: Builder | None = None,
) -> Conversion:
    """`tolerance` is the share of the rows on which the circuit may differ from the model.

    A signal's `front` end has fixed the ports already, one for each of the rows' columns.
    """
    model = source.read()
    profiles = profiles_of(model, rows, front.encoding if front else None)
    if len(rows) > MOST_CALIBRATION_ROWS:
        rows = rows.sample(MOST_CALIBRATION_ROWS, random_state=seed)
    probes = pd.concat([rows, mixed_rows(profiles, MIXED_ROWS, seed)], ignore_index=True)
    with running(source.name, rows):
        expected = source.predict(probes)
    model, scores = check_translation(source, model, probes, expected)
    if source.named and not front:
        profiles = {name: profile for name, profile in profiles.items() if profile.features}
    ports = lru_cache(maxsize=2)(lambda bits: Ports(profiles, bits, ranges, output, edges))
    is_trees = isinstance(model.core, Ensemble)
    lowering = (TreeLowering if is_trees else NetworkLowering)(model, output, ports, probes)
    caps = _caps(model)
    is_scaled = any(profile.is_scaled and name not in ranges for name, profile in profiles.items())
    kinds = ["inputs"] * is_scaled + list(lowering.quantities)

    slack = 0.0
    if not isinstance(output, ClassOutput):
        slack = VALUE_TOLERANCE * (np.ptp(expected[: len(rows)]) or np.ptp(expected) or 1e-6)

    def misses(precision: Precision, among: tuple[int, ...] | None = None) -> tuple[int, int]:
        log.debug("trying %s", precision)
        places = np.arange(len(probes)) if among is None else np.array(among)
        wrong = np.abs(lowering.predict(caps | precision, among) - expected[places]) > slack
        return int(wrong[places < len(rows)].sum()), int(wrong[places >= len(rows)].sum())

    some = partial(misses, among=_hardest(scores, isinstance(output, ClassOutput)))
    log.info("choosing the precision for %s", source.name)
    allowed = int(tolerance * len(rows) + 1e-9), int((tolerance + MIXED_TOLERANCE) * MIXED_ROWS)
    precision = narrowest({kind: caps[kind] for kind in kinds}, misses, allowed, some)
    circuit = lowering.circuit(caps | precision)
    answers = circuit.evaluate(circuit.encoding.encode(rows))
    answers = answers if isinstance(output, ClassOutput) else circuit.output.decode(answers)
    wrong = int(np.sum(np.abs(answers - expected[: len(rows)]) > slack))
    agreement = 1 - wrong / len(rows)
    notes = [_precision_note(source, precision, wrong, len(rows))]
    if wrong > allowed[0]:
        capped = ", ".join(f"{caps[kind]}-bit {kind}" for kind in kinds) or "these ports"
        notes.append(f"Widening stopped at its cap ({capped}), where agreement is {agreement:.2%}.")
        log.warning("%s", notes[-1])
    notes += _port_notes(_narrow_ports(circuit, model, profiles), lowering.loose_fills)
    details = {"precision": precision, "calibration_agreement": agreement}
    if front:
        circuit = circuit.replace(encoding=front.encoding, front_end=front.front_end)
    return Conversion(circuit, notes=tuple(notes), details=details)


def _caps(model: Model) -> Precision:
    if isinstance(model.core, Ensemble):
        return CAPS | {"inputs": TREE_INPUT_CAP}
    has_squares = any(node.function is square for node in model.core.nodes)
    return CAPS | ({"weights": SQUARE_WEIGHT_CAP} if has_squares else {})


def _hardest(scores: Floats, has_classes: bool) -> tuple[int, ...]:
    """The probes that are nearest to another class, or for a value an even sample of them."""
    if not has_classes:
        return tuple(range(0, len(scores), math.ceil(len(scores) / HARDEST_ROWS)))
    ordered = np.sort(scores, axis=1)
    margins = ordered[:, -1] - ordered[:, -2] if scores.shape[1] > 1 else np.abs(scores[:, 0])
    return tuple(np.sort(np.argsort(margins, kind="stable")[:HARDEST_ROWS]).tolist())


def narrowest(
    caps: Precision, misses: Misses, allowed: tuple[int, ...], some: Misses | None = None
) -> Precision:
    """A bit width for each quantity, none of which can shrink without too many misses.

    Where even the caps miss more, the aim is to miss no more than they do. `some` counts the misses
    on a few of the rows, which is quicker, and rules most widths out.
    """

    @cache
    def measured(count: Misses, *bits: int) -> tuple[int, ...]:
        return count(dict(zip(caps, bits, strict=True)))

    def passes(precision: Precision, *counts: Misses) -> bool:
        found = (measured(count, *precision.values()) for count in counts)
        return all(n <= most for each in found for n, most in zip(each, allowed, strict=True))

    def least(kind: str) -> int:
        widths, fewest = range(ample[kind]), NARROWEST[kind]
        return bisect_left(widths, True, fewest, key=lambda n: passes(ample | {kind: n}, quick))

    quick = some or misses
    for most in (*AMPLE_WIDTHS, max(caps.values(), default=0)):
        ample = {kind: min(most, cap) for kind, cap in caps.items()}
        if passes(ample, quick, misses):
            break
    allowed = tuple(map(max, allowed, measured(misses, *ample.values())))
    # Each alone first, so that none takes all of the slack; then together, as their errors add.
    precision = {kind: least(kind) for kind in caps}
    while not passes(precision, quick, misses):
        precision = {kind: min(bits + 1, ample[kind]) for kind, bits in precision.items()}
    while True:
        trials = (precision | {k: bits - 1} for k, bits in reversed(precision.items()))
        possible = (t for t in trials if all(t[kind] >= NARROWEST[kind] for kind in t))
        if (narrower := next((t for t in possible if passes(t, quick, misses)), None)) is None:
            return precision
        precision = narrower


def _precision_note(source: Source, precision: Precision, wrong: int, rows: int) -> str:
    widths = ", ".join(f"{bits}-bit {kind}" for kind, bits in precision.items())
    within = f" to {VALUE_TOLERANCE:.1%} of its range" if source.classes is None else ""
    return (
        f"Converted {source.name}{f' with {widths}' if widths else ''}. The circuit agrees with "
        f"it{within} on {rows - wrong:,} of {rows:,} calibration rows."
    )


def _narrow_ports(
    circuit: Circuit, model: Model, profiles: Mapping[str, ColumnProfile]
) -> list[str]:
    """The columns with a threshold that no code of their port can cross."""
    columns, narrow = {column.name: column for column in circuit.encoding.columns}, []
    for index, numbers in model.core.thresholds():
        feature = model.features[index]
        column, profile = columns[feature.column], profiles[feature.column]
        if not isinstance(column, NumberColumn) or feature.categories:
            continue
        top = column.value(column.high + profile.is_scaled)
        cells = np.append(np.linspace(column.value(column.low), top, 1000), profile.values)
        read = feature.read(cells)
        reached = np.unique(cells if feature.plain else read[~np.isnan(read)])
        # A threshold beyond every value, at either end, may only part missing cells from the rest.
        has_missing = profile.needs_flag or np.isnan(read).any()
        numbers = numbers[1:-1] if has_missing else numbers[np.abs(numbers) < 1e30]
        if len(reached) > 1 and ((numbers < reached[0]) | (numbers >= reached[-1])).any():
            narrow.append(column.name)
    return list(dict.fromkeys(narrow))


def _port_notes(narrow: list[str], loose: list[str]) -> list[str]:
    notes = []
    if narrow:
        notes.append(
            f"The model tests {listed(narrow, 5)} beyond the calibration rows' widest values, "
            f"where the ports saturate; {option('ranges')} widens a port."
        )
        log.warning("%s", notes[-1])
    if loose:
        notes.append(
            f"No calibration cell is missing in {listed(loose, 3)}, so a missing cell there gets "
            "the nearest code, not the model's own treatment; calibrate on one to add a flag."
        )
    return notes
