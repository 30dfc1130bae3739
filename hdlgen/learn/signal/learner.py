"""The method `signal`: a trigger, features and a classifier, under one budget."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from hdlgen.circuit import Circuit
from hdlgen.data.signals import Events, Windows
from hdlgen.errors import InputError, option
from hdlgen.learn.api import Learned, Task, Within
from hdlgen.learn.distillation.soft_dataset import labelled_dataset
from hdlgen.learn.signal.assembly import Assembly
from hdlgen.learn.signal.classifier import learn_classifier
from hdlgen.learn.signal.problems import problem_of_events, problem_of_windows
from hdlgen.learn.signal.proposals import Proposer
from hdlgen.learn.signal.selection import Selection
from hdlgen.learn.signal.settings import SignalSettings
from hdlgen.parallel import worker_threads
from hdlgen.progress import log

USUAL_GATES = 3000
# Synthesis finds what the estimates don't see, such as a difference's unread bits.
SHRINKAGE = 1.12
# The least fall in loss, in nats a window, that is worth a gate: with a budget, and without.
LEAST_GAIN, LEAST_GAIN_UNASKED = 4e-6, 3e-5
CLASSIFIED_WINDOWS = 12_000
# A classifier may have these multiples of the gates that the search left for it. With fewer, some
# features must go; with more, it would only copy the teacher's noise.
LEAST_CLASSIFIER, MOST_CLASSIFIER = 0.25, 3


@dataclass(frozen=True)
class Design:
    """Features chosen for a budget, and their classifier, which suits sizes from `least` up."""

    assembly: Assembly
    classifier: Within
    room: Callable[[int], int]
    least: float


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
    # In a budget too small for sums over many classes, a tree reads each feature for less.
    reading = min(costs.full_adder * (1.2 + 0.5 * min(classes, 12)), budget / 17)
    deciding = costs.decision(classes)

    def design_for(size: int) -> Design:
        log.info("choosing features")
        aim = SHRINKAGE * size - min(deciding, size / 4)
        chosen = selection.search(aim, settings.max_features)
        assembly = Assembly(features, chosen, getattr(data, "pretrigger", 0))
        spent, left = (
            assembly.front_end.cost(costs),
            deciding + max(reading, selection.classifier_cost),
        )
        most = left * (MOST_CLASSIFIER if task.max_gates else 1)

        def room(asked: int) -> int:
            return int(np.clip(SHRINKAGE * asked - spent, 0, most))

        rows, weights, clusters = examples.sample(CLASSIFIED_WINDOWS, task)
        codes = examples.measure(assembly.front_end, rows)
        real = labelled_dataset(assembly.encoding, output, codes, examples.targets[rows])
        classifier = learn_classifier(replace(real, weights=weights), clusters, room(size), task)
        least = min(0.95 * size, (spent + LEAST_CLASSIFIER * left) / SHRINKAGE)
        return Design(assembly, classifier, room, least if selection.terms else 0)

    with worker_threads():
        if isinstance(data, Events):
            problem = problem_of_events(data, task, budget)
        else:
            problem = problem_of_windows(data, task)
        features, examples = problem.features, problem.examples
        lead = features.graph.lead if isinstance(data, Events) else None
        proposer = Proposer(len(data.channels.ports), features.length, task.seed, lead)
        least_gain = LEAST_GAIN if task.max_gates else LEAST_GAIN_UNASKED
        selection = Selection(features, proposer, problem.model, reading, least_gain)
        designs = [design_for(budget)]

    @cache
    def within(size: int) -> Circuit:
        with worker_threads():
            if size < designs[-1].least:
                designs.append(design_for(size))
            design = next(design for design in designs if size >= design.least)
            return design.assembly.with_classifier(design.classifier(design.room(size)))

    return Learned(within(budget), within=within, notes=problem.notes)
