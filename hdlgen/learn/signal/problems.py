"""From windows, or from a recording and a learned trigger, to what the search works on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hdlgen.circuit import Codes, FrontEnd, WindowCounter
from hdlgen.data.signals import Events, Windows
from hdlgen.errors import InputError, option
from hdlgen.learn.api import Task
from hdlgen.learn.distillation.distiller import subsample
from hdlgen.learn.signal.events import EventFeatures
from hdlgen.learn.signal.features import Features
from hdlgen.learn.signal.kernels import Array
from hdlgen.learn.signal.nodes import Values, Wiring
from hdlgen.learn.signal.operations import Operations
from hdlgen.learn.signal.softmax import Softmax, clusters_of, row_weights
from hdlgen.learn.signal.trigger import TriggerSearch, nearest
from hdlgen.progress import log

# The search sees at most so many windows, samples of one channel, and channels' worth of those.
SEARCHED_WINDOWS, SEARCHED_SAMPLES, SEARCHED_CHANNELS = 6_000, 3_000_000, 16
FEWEST_WINDOWS = 200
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


def problem_of_windows(data: Windows, task: Task) -> Problem:
    graph = Operations(data.channels, task.costs)
    graph.timer = graph.node("window", [WindowCounter(data.window)], [], np.asarray)
    examples = Examples(
        data.targets, data.groups, lambda front, rows: front.measure(data.samples[rows])
    )
    most = min(SEARCHED_WINDOWS, max(_most_samples(data) // data.window, FEWEST_WINDOWS))
    rows, weights, clusters = examples.sample(most, task)
    features = Features(graph, Values(graph, data.samples[rows]), data.window)
    return Problem(examples, features, Softmax(data.targets[rows], weights, clusters, task.seed))


def problem_of_events(data: Events, task: Task, budget: int) -> Problem:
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
    share = min(1, 2 * _most_samples(data) / len(offsets) / len(fired))
    ranks = np.arange(len(runs)) - np.searchsorted(runs, runs)
    is_kept = ranks < np.ceil(share * np.bincount(runs)[runs])
    rows, weights, clusters = examples.sample(
        SEARCHED_WINDOWS, task, np.flatnonzero(is_kept[firing])
    )
    positions = np.minimum(np.diff(fired, prepend=0) - 1, trigger.longest)
    positions[ranks == 0] = trigger.longest
    windows = data.samples[np.maximum(fired[is_kept, None] + offsets, data.runs[runs[is_kept], :1])]
    places = (np.cumsum(is_kept) - 1)[firing[rows]]
    features = EventFeatures(graph, windows, positions[is_kept], ranks[is_kept] == 0, places)
    model = Softmax(examples.targets[rows], weights, clusters, task.seed)
    notes = [f"Trigger: {search.text(detector)}."]
    if (seen := trigger.length - trigger.delay) < search.after:
        notes.append(f"Events follow closely, so the answer comes {seen} samples after the mark.")
    return Problem(examples, features, model, tuple(notes))


def _most_samples(data: Windows | Events) -> int:
    return SEARCHED_SAMPLES * SEARCHED_CHANNELS // max(SEARCHED_CHANNELS, len(data.channels.ports))
