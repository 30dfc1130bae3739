"""Generated tables, and the comparison of a converted model's AIG with its library's answers."""

import numpy as np
import pandas as pd

import hdlgen
from hdlgen.circuit import ClassOutput
from hdlgen.synth.netlist import Netlist
from hdlgen.synth.ports import AigRunner


def through_aig(circuit, rows):
    return circuit.output.decode(AigRunner(circuit, Netlist(circuit).plain).on_rows(rows))


def assert_matches(model, rows, predict=None, unseen=None, **options):
    """The AIG must match on every calibration row, and on nearly all of the unseen ones."""
    predict = predict or model.predict
    circuit = hdlgen.convert(model, rows, **options)
    runner = AigRunner(circuit, Netlist(circuit).plain)
    for part, least in [(rows, 1.0), *([] if unseen is None else [(unseen, 0.99)])]:
        ours, theirs = circuit.output.decode(runner.on_rows(part)), np.ravel(predict(part))
        if isinstance(circuit.output, ClassOutput):
            assert np.mean(ours == theirs) >= least
        else:
            assert np.mean(np.abs(ours - theirs) <= 0.002 * np.ptp(theirs) + 1e-9) >= least
    return circuit


def numbers(seed, rows=600, classes=2, missing=0.0):
    """Columns of every kind of number, with labels; or with values if `classes` is 0."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "flag": rng.integers(0, 2, rows),
            "count": rng.poisson(2, rows),
            "level": rng.normal(size=rows),
            "dose": np.round(rng.lognormal(size=rows), 2),
            "shift": rng.integers(-20, 20, rows),
        }
    )
    signal = ((table - table.mean()) / table.std()) @ rng.uniform(0.5, 1.5, 5)
    signal += rng.normal(0, 0.5, rows)
    if missing:
        holes = rng.random((rows, 2)) < missing
        table[["count", "level"]] = table[["count", "level"]].mask(holes)
        signal += 3 * holes[:, 0] - 3 * holes[:, 1]
    if not classes:
        return table, signal.to_numpy()
    cuts = np.quantile(signal, np.linspace(0, 1, classes + 1)[1:-1] ** 2 + 0.1)
    return table, np.searchsorted(cuts, signal)


def mixed(seed, rows=600):
    """Numbers with missing cells, text with missing cells, and numbers that are codes."""
    rng = np.random.default_rng(seed)
    table, signal = numbers(seed, rows, classes=0, missing=0.1)
    wards = rng.choice(["east", "north", "west", "rare"], rows, p=[0.4, 0.3, 0.27, 0.03])
    table["ward"] = pd.Series(wards).mask(rng.random(rows) < 0.1)
    table["post code"] = rng.choice([-1, 10115, 90210], rows)
    signal = signal + 3 * (table["ward"] == "north") - 3 * (table["post code"] == 10115)
    return table, np.where(signal + 2 * table["ward"].isna() > 0, "yes", "no")


def pick(rng, **choices):
    """One random choice for each training option."""
    return {name: values[rng.integers(len(values))] for name, values in choices.items()}


def assert_agrees(model, rows, predict=None, unseen=None, **options):
    """As `assert_matches`, but by the IR, for circuits that would take long to synthesise."""
    predict, circuit = predict or model.predict, hdlgen.convert(model, rows, **options)
    for part, least in [(rows, 1.0), *([] if unseen is None else [(unseen, 0.99)])]:
        ours, theirs = circuit.predict(part), np.ravel(predict(part))
        assert len(set(theirs)) > 1
        if isinstance(circuit.output, ClassOutput):
            assert np.mean(ours == theirs) >= least
        else:
            assert np.mean(np.abs(ours - theirs) <= 0.002 * np.ptp(theirs)) >= least
    return circuit


def kinds_in(circuit):
    return [type(block).__name__ for block in circuit.blocks]
