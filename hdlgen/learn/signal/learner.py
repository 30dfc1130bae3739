"""The method `signal`: a trigger, features and a classifier, under one budget."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from hdlgen.circuit import Circuit, Codes, FrontEnd, WindowCounter
from hdlgen.data.signals import Events, Windows
from hdlgen.errors import InputError, option
from hdlgen.learn.api import Learned, Task
from hdlgen.learn.distillation.distiller import subsample
from hdlgen.learn.distillation.soft_dataset import labelled_dataset
from hdlgen.learn.signal.assembly import Assembly
from hdlgen.learn.signal.classifier import learn_classifier
from hdlgen.learn.signal.events import EventFeatures
from hdlgen.learn.signal.features import Features
from hdlgen.learn.signal.kernels import Array
from hdlgen.learn.signal.nodes import Values, Wiring
from hdlgen.learn.signal.operations import Operations
from hdlgen.learn.signal.proposals import Proposer
from hdlgen.learn.signal.selection import Selection
from hdlgen.learn.signal.settings import SignalSettings
from hdlgen.learn.signal.softmax import Softmax, clusters_of, row_weights
from hdlgen.learn.signal.trigger import TriggerSearch, nearest
from hdlgen.parallel import worker_threads
from hdlgen.progress import log

USUAL_GATES = 3000
# Synthesis finds what the estimates don't see, such as a difference's unread bits.
SHRINKAGE = 1.12
# The least fall in loss, in nats a window, that is worth a gate: with a budget, and without.
LEAST_GAIN, LEAST_GAIN_UNASKED = 4e-6, 3e-5
# The search sees at most so many windows, or samples of a channel; the classifier so many windows.
SEARCHED_WINDOWS, SEARCHED_SAMPLES, CLASSIFIED_WINDOWS = 6_000, 3_000_000, 12_000
LEAST_LEAD = 32


@dataclass(frozen=True)
class Examples:
    """Labelled windows or firings, and how to measure those at some rows with a front end."""

    targets: Array
    groups: Array | None
    measure: Callable[[FrontEnd, Array], Codes]

    def sample(
        self, most: int, task: Task, among: Array | None = None
    ) -> tuple[Array, Array, Array]:
        """Some rows, in order of class and cluster, with their weights and their clusters."""
        rows = np.arange(len(self.targets)) if among is None else among
        rows = rows[subsample(self.targets[rows], most, task.seed)]
        targets, groups = self.targets[rows], None if self.groups is None else self.groups[rows]
        shares = np.bincount(self.targets) if task.metric == "accuracy" else None
        weights, clusters = (
            row_weights(targets, groups, shares),
            clusters_of(targets, groups, task.seed),
        )
        order = np.lexsort((clusters, targets))
        return rows[order], weights[order], clusters[order]


@dataclass(frozen=True)
class Problem:
    """What the search for features works on. `model` has the rows that `features` measures."""

    examples: Examples
    features: Features
    model: Softmax
    notes: tuple[str, ...] = ()


def learn_signal(task: Task, settings: SignalSettings) -> Learned:
    data, costs = task.data, task.costs
    if not isinstance(data, Windows | Events):
        raise InputError(
            f"{option('method', 'signal')} learns from samples: give a recording with "
            f"{option('window')}, or an archive of windows with {option('signal')}"
        )
    output, budget = data.class_output("signal"), task.max_gates or USUAL_GATES
    classes = len(output.classes)
    # What a feature's part of the classifier comes to, where the gates are best shared.
    reading, deciding = costs.full_adder * (1.7 + 0.7 * min(classes, 12)), costs.decision(classes)
    with worker_threads():
        problem = _windows(data, task) if isinstance(data, Windows) else _events(data, task, budget)
        features, examples = problem.features, problem.examples
        lead = features.graph.lead if isinstance(data, Events) else None
        proposer = Proposer(len(data.channels.ports), features.length, task.seed, lead)
        least_gain = LEAST_GAIN if task.max_gates else LEAST_GAIN_UNASKED
        selection = Selection(features, proposer, problem.model, reading, least_gain)
        log.info("choosing features")
        chosen = selection.search(
            SHRINKAGE * budget - min(deciding, budget / 4), settings.max_features
        )
        assembly = Assembly(features, chosen, getattr(data, "pretrigger", 0))
        front_end = assembly.front_end
        rows, weights, clusters = examples.sample(CLASSIFIED_WINDOWS, task)
        codes = examples.measure(front_end, rows)
        real = labelled_dataset(assembly.encoding, output, codes, examples.targets[rows])
        # A classifier far larger than its features need would only copy the teacher's noise.
        useful = int(
            (3 if task.max_gates else 1) * (deciding + max(reading, selection.classifier_cost))
        )

        def room(size: int) -> int:
            return int(np.clip(SHRINKAGE * size - front_end.cost(costs), 0, useful))

        classifier = learn_classifier(replace(real, weights=weights), clusters, room(budget), task)

    @cache
    def within(size: int) -> Circuit:
        with threadpool_limits(1):  # sums split among threads round differently
            return assembly.with_classifier(classifier(room(size)))

    return Learned(within(budget), within=within, notes=problem.notes)


def _windows(data: Windows, task: Task) -> Problem:
    graph = Operations(data.channels, task.costs)
    graph.timer = graph.node("window", [WindowCounter(data.window)], [], np.asarray)
    examples = Examples(
        data.targets, data.groups, lambda front, rows: front.measure(data.samples[rows])
    )
    most = min(SEARCHED_WINDOWS, max(SEARCHED_SAMPLES // data.window, 200))
    rows, weights, clusters = examples.sample(most, task)
    features = Features(graph, Values(graph, data.samples[rows]), data.window)
    return Problem(examples, features, Softmax(data.targets[rows], weights, clusters, task.seed))


def _events(data: Events, task: Task, budget: int) -> Problem:
    log.info("learning the trigger from %s events", f"{len(data.marks):,}")
    graph = Operations(data.channels, task.costs, runs_freely=True)
    search = TriggerSearch(data, graph, budget, task.seed)
    detector = search.best()
    trigger = search.trigger(detector)
    graph.timer = graph.node("trigger", [trigger], [search.wanted(detector)], np.asarray)
    graph.lead = max(LEAST_LEAD, min(data.pretrigger, 2 * trigger.length))

    def play(front_end: FrontEnd) -> tuple[Array, Codes, Array]:
        """The position, features and run of each firing whose window ends."""
        runs = [front_end.run(data.samples[start:stop]) for start, stop in data.runs]
        fired = [
            run.ends + start - trigger.length
            for run, start in zip(runs, data.runs[:, 0], strict=True)
        ]
        numbers = np.repeat(np.arange(len(runs)), list(map(len, fired)))
        return np.concatenate(fired), np.concatenate([run.codes for run in runs]), numbers

    front = Wiring(graph).front
    fired, _, runs = play(FrontEnd(data.channels, tuple(front.blocks), ()))
    firing = nearest(data.positions, fired + trigger.delay) if len(fired) else data.positions[:0]
    is_found = (
        np.abs(fired[firing] + trigger.delay - data.positions[: len(firing)]) <= search.tolerance
    )
    found = np.flatnonzero(is_found)
    if len(np.unique(data.targets[found])) < 2:
        raise InputError(
            "no trigger finds events of two classes: check that the marks of "
            f"{option('events')} lie on something that stands out in a channel"
        )
    firing, groups = firing[found], None if data.groups is None else data.groups[found]
    examples = Examples(data.targets[found], groups, lambda f, rows: play(f)[1][firing[rows]])
    # Averages over events need firings that follow each other, so each run gives its first ones.
    offsets = np.arange(1 - graph.lead, trigger.length)
    share = min(1, 2 * SEARCHED_SAMPLES / len(offsets) / len(fired))
    ranks = np.arange(len(runs)) - np.searchsorted(runs, runs)
    is_kept = ranks < np.ceil(share * np.bincount(runs)[runs])
    rows, weights, clusters = examples.sample(
        SEARCHED_WINDOWS, task, np.flatnonzero(is_kept[firing])
    )
    positions = np.where(ranks == 0, trigger.longest, np.diff(fired, prepend=0) - 1).clip(
        0, trigger.longest
    )
    windows = data.samples[np.maximum(fired[is_kept, None] + offsets, data.runs[runs[is_kept], :1])]
    places = (np.cumsum(is_kept) - 1)[firing[rows]]
    features = EventFeatures(graph, windows, positions[is_kept], ranks[is_kept] == 0, places)
    model = Softmax(examples.targets[rows], weights, clusters, task.seed)
    notes = [f"Trigger: {search.text(detector)}."]
    if (seen := trigger.length - trigger.delay) < search.after:
        notes.append(f"Events follow closely, so the answer comes {seen} samples after the mark.")
    return Problem(examples, features, model, tuple(notes))
