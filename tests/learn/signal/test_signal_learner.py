"""Whole signal circuits, learned from generated signals and judged on new ones."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from hdlgen.circuit import ClassOutput
from hdlgen.circuit.cost import ANDS
from hdlgen.circuit.model_file import to_json
from hdlgen.data.dataset import Dataset
from hdlgen.data.signals import Events, Windows
from hdlgen.errors import InputError
from hdlgen.learn.api import Task
from hdlgen.learn.signal.learner import learn_signal
from hdlgen.learn.signal.operations import Operations
from hdlgen.learn.signal.settings import SignalSettings
from hdlgen.learn.signal.trigger import TriggerSearch
from tests.samples import encoding_of

BYTE = (-128, 127)


def windows_of(samples, targets, groups=None):
    channels = encoding_of({f"ch{index}": BYTE for index in range(samples.shape[2])})
    output, rows = ClassOutput(tuple(range(targets.max() + 1))), pd.DataFrame(index=targets)
    codes = np.rint(samples).clip(*BYTE).astype(np.int16)
    return Windows(rows, targets, output, groups, channels=channels, samples=codes)


def bursts(count, seed):
    """Channel 1 is quiet, or has a slow or a fast burst late in the window. Channel 0 is noise."""
    rng, targets, at = np.random.default_rng(seed), np.arange(count) % 3, np.arange(45)
    speeds, sizes = np.array([0, 0.4, 1.6])[targets, None], 60 * (targets[:, None] > 0)
    samples = rng.normal(0, 8, (count, 45, 2))
    samples[..., 1] += sizes * np.sin(speeds * at + rng.uniform(0, 7, (count, 1))) * (at >= 20)
    return windows_of(samples, targets)


def cells(count, seed):
    """Dips in a drifting baseline: usual, deep, or early. The mark is at the bottom of each."""
    rng = np.random.default_rng(seed)
    targets = rng.choice(3, count, p=[0.6, 0.2, 0.2])
    marks = 50 + np.cumsum(np.where(targets == 2, 45, 90) + rng.integers(-8, 8, count))
    at = np.arange(marks[-1] + 60)
    samples = 30 + 25 * np.sin(at / 700) + rng.normal(0, 2, len(at))
    for mark, depth in zip(marks, np.where(targets == 1, 100, 55), strict=True):
        samples[mark - 15 : mark + 15] -= depth * np.exp(-((np.arange(-15, 15) / 4) ** 2))
    return Events(
        pd.DataFrame(index=marks),
        targets,
        ClassOutput(("usual", "deep", "early")),
        np.zeros(count, int),
        channels=encoding_of({"volts": BYTE}),
        samples=np.rint(samples).astype(np.int16)[:, None],
        runs=np.array([[0, len(at)]]),
        run_groups=np.zeros(1, int),
        marks=marks,
        window=32,
        pretrigger=16,
    )


@pytest.mark.slow
def test_it_finds_the_channel_that_matters_from_few_windows(monkeypatch):
    task, settings = Task(bursts(90, 0), max_gates=400), SignalSettings(max_features=3)
    circuit, new = learn_signal(task, settings).circuit, bursts(300, 1)
    assert (circuit.evaluate(circuit.front_end.measure(new.samples)) == new.targets).mean() > 0.95
    assert len(circuit.front_end.features) <= 3
    assert circuit.front_end.features[0].channel == 1
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert to_json(learn_signal(task, settings).circuit) == to_json(circuit)


@pytest.mark.slow
def test_it_finds_events_on_their_marks_and_labels_them():
    learned, new = (
        learn_signal(Task(cells(300, 0), max_gates=1200), SignalSettings()),
        cells(200, 1),
    )
    circuit = learned.circuit
    ends, codes, triggers = circuit.front_end.run(new.samples)
    assert len(triggers) == len(new.marks)
    assert np.abs(triggers - new.marks).max() <= 3
    assert set(ends - triggers) == {15}
    assert (circuit.evaluate(codes) == new.targets).mean() > 0.95
    assert any("interval" in column.name for column in circuit.encoding.columns)
    assert "`volts`" in learned.notes[0]


@pytest.mark.slow
def test_one_event_in_each_run_leaves_the_window_whole():
    data = cells(40, 0)
    runs = data.marks[:, None] + [-18, 18]
    trials = replace(data, runs=runs, run_groups=np.zeros(40, int))
    search = TriggerSearch(trials, Operations(data.channels, ANDS, runs_freely=True), 1000, 0)
    trigger = search.trigger(search.best())
    assert trigger.length - trigger.delay == 15


def test_windows_that_never_vary_are_refused():
    task = Task(windows_of(np.zeros((8, 4, 1)), np.arange(8) % 2))
    with pytest.raises(InputError, match="all alike"):
        learn_signal(task, SignalSettings())


def test_a_table_is_refused():
    table = Dataset(pd.DataFrame({"x": [0, 1]}), np.arange(2), ClassOutput((0, 1)))
    with pytest.raises(InputError, match="learns from samples"):
        learn_signal(Task(table), SignalSettings())


@pytest.mark.slow
def test_many_classes_in_a_small_budget_still_get_several_features():
    rng, targets = np.random.default_rng(0), np.arange(1200) % 21
    levels = np.column_stack([targets % 7 * 32 - 112, targets // 7 * 64 - 96])
    samples = rng.normal(0, 2, (1200, 16, 1)) + np.repeat(levels, 8, axis=1)[..., None]
    data, new = windows_of(samples[:800], targets[:800]), windows_of(samples[800:], targets[800:])
    circuit = learn_signal(Task(data, max_gates=250), SignalSettings()).circuit
    assert (circuit.evaluate(circuit.front_end.measure(new.samples)) == new.targets).mean() > 0.6
