"""Learn a trigger from marked events: a stream, a floor, an adaptive level and a hold-off."""

from collections.abc import Sequence
from functools import cache
from math import gcd
from typing import NamedTuple

import numpy as np

from hdlgen.circuit import Range, Trigger
from hdlgen.data.signals import Events, run_of
from hdlgen.learn.binarize import roundest_threshold
from hdlgen.learn.signal import kernels
from hdlgen.learn.signal.features import Features
from hdlgen.learn.signal.kernels import Array
from hdlgen.learn.signal.nodes import Node, Values, price
from hdlgen.learn.signal.operations import Operations
from hdlgen.learn.signal.recipes import Stream
from hdlgen.learn.signal.wording import number, stream_text
from hdlgen.progress import track

MOST_SAMPLES, STRIP = 4_000_000, 8192
FLOORS = tuple(0.95 * 0.85**step for step in range(18))
# The share of wrong detections that is worth as much as the whole budget, and the most of it used.
BUDGET_WORTH, MOST_OF_BUDGET = 0.02, 0.45
# What it is worth to fire on the mark and not at the tolerance's edge, and to see a whole window.
TIMING_WORTH, WINDOW_WORTH = 0.01, 0.005
STARTS, SWEEPS = 2, 2


class Detector(NamedTuple):
    """Fires where a stream's size (or with a `polarity` one side of it) passes two levels.

    One is the share `floor` of its usual peak at an event. The other, with a `decay`, is so many
    `eighths` of its envelope.
    """

    stream: Stream
    polarity: int
    floor: float
    holdoff: int
    decay: int = 0
    eighths: int = 4


class Outcome(NamedTuple):
    """What a detector is judged by, and the samples from its firing to the usual mark."""

    loss: float
    delay: int


def nearest(marks: Array, found: Array) -> Array:
    """For each mark, the index of the nearest of some rising positions."""
    after = np.searchsorted(found, marks).clip(0, len(found) - 1)
    before = np.maximum(after - 1, 0)
    return np.where(marks - found[before] <= found[after] - marks, before, after)


class TriggerSearch:
    """Tries detectors on strips of the recording, which are played side by side."""

    def __init__(self, data: Events, graph: Operations, budget: float, seed: int) -> None:
        self.graph, self.budget = graph, budget
        same_run = np.diff(run_of(data.runs, data.marks)) == 0
        # With one event in each run, as in trials, nothing limits the hold-off.
        apart = np.array([4 * data.window])
        self.gaps = np.diff(data.marks)[same_run] if same_run.any() else apart
        self.gap = int(np.median(self.gaps))
        self.after = data.window - data.pretrigger - 1
        self.tolerance = max(2, min(data.window // 10, self.gap // 4))
        self.reach = max(self.tolerance, min(data.pretrigger, self.gap // 2))
        self.features = Features(graph, Values(graph, self._strips(data, seed)), self.length)
        self.outcome, self._strength = cache(self._outcome), cache(self._strength_of)

    def best(self) -> Detector:
        holdoff = max(2, int(0.8 * np.quantile(self.gaps, 0.005)))
        usual = {"holdoff": holdoff, "decay": self.gap.bit_length()}
        starts = []
        for channel in track(range(len(self.graph.channels)), "trying triggers on channel"):
            for stream in self._streams(channel):
                for polarity in (0, 1, -1):
                    tried = [Detector(stream, polarity, FLOORS[k], holdoff) for k in (2, 5, 8)]
                    tried.append(Detector(stream, polarity, FLOORS[8], **usual))
                    starts.append(min(tried, key=self.outcome))
        best = sorted(starts, key=self.outcome)[:STARTS]
        return min(map(self._improved, track(best, "tuning triggers")), key=self.outcome)

    def wanted(self, detector: Detector) -> Node:
        """The bit that is 1 where the detector would fire, but for its hold-off."""
        graph, (strength, peak) = self.graph, self._strength(detector.stream, detector.polarity)
        bit = graph.at_least(strength, self._floor(detector))
        if not detector.decay:
            return bit
        # An envelope stops falling below 2**decay, so that must be well under the usual peak.
        fraction = max(0, detector.decay + 3 - peak.bit_length())
        envelope = graph.envelope(graph.scaled(strength, 1 << fraction), detector.decay)
        envelope = graph.narrowed(envelope, (fraction, 0, strength.span))
        common = gcd(8, detector.eighths)
        excess = graph.combined(strength, envelope, (8 // common, -detector.eighths // common))
        return graph.all_of((bit, False), (graph.at_least(excess, 1), False))

    def trigger(self, detector: Detector) -> Trigger:
        holdoff = detector.holdoff
        delay = min(self.outcome(detector).delay, holdoff - 1)
        # The window is cut short where events follow each other more closely than its length.
        length = min(max(delay + max(self.after, 1), 2), holdoff)
        longest = (1 << max(holdoff, int(1.5 * np.quantile(self.gaps, 0.9))).bit_length()) - 1
        return Trigger(length, holdoff, longest, delay)

    def text(self, detector: Detector) -> str:
        strength = self._strength(detector.stream, detector.polarity)[0]
        text = stream_text(detector.stream, self.graph.encoding)
        side = ("the size of", "the rise of", "the fall of")[detector.polarity]
        text = f"{side} {text}"
        if not detector.stream.filter:
            word = self.features.stream(detector.stream, 1)
            text += f" from {number(word, self.features.centre(word))}"
        text += f" reaches {abs(strength.unit) * self._floor(detector):.10g}"
        if detector.decay:
            text += f" and passes {detector.eighths}/8 of its peak"
            text += f", which fades by 1/{1 << detector.decay} a sample"
        return f"{text}; then not for {detector.holdoff} samples"

    def _strips(self, data: Events, seed: int) -> Array:
        """Cut the runs, and note the marks and the samples that count, by their place in all."""
        usual = int(np.median(np.diff(data.runs)))
        self.length = length = min(usual, max(STRIP, 32 * self.gap))
        cuts = np.array([(at, a, b) for a, b in data.runs.tolist() for at in range(a, b, length)])
        most = max(1, MOST_SAMPLES // length // max(1, data.samples.shape[1] // 2))
        # Strips with marks come first, so that rare events are not all left out.
        held = np.searchsorted(data.marks, np.minimum(cuts[:, 0] + length, cuts[:, 2]))
        is_empty = held == np.searchsorted(data.marks, cuts[:, 0])
        order = np.lexsort((np.random.default_rng(seed).random(len(cuts)), is_empty))
        starts, firsts, stops = cuts[np.sort(order[:most])].T
        sizes = np.minimum(stops - starts, length)
        # Within a run, a strip's filters start cold and its last event may be cut in two.
        margin = min(2 * self.gap, length // 4)
        lows = np.where(starts > firsts, margin, 0)
        highs = np.where(starts + length < stops, length - min(self.tolerance, margin), sizes)
        places = np.arange(length)
        self._counts = ((lows[:, None] <= places) & (places < highs[:, None])).reshape(-1)
        strip = np.maximum(np.searchsorted(starts, data.marks, side="right") - 1, 0)
        within = data.marks - starts[strip]
        self.marks = (strip * length + within)[(within >= 0) & (within < sizes[strip])]
        return data.samples[np.minimum(starts[:, None] + places, stops[:, None] - 1)]

    def _streams(self, channel: int) -> list[Stream]:
        plain = Stream(channel, 8, None)
        wide = max(2, min(self.tolerance.bit_length() - 1, 4))
        return [
            plain,
            plain._replace(smoothing=wide - 1),
            *(plain._replace(filter="change", lag=lag) for lag in (1, 2, 4)),
            plain._replace(filter="high_pass", lag=wide + 1),
            plain._replace(smoothing=wide - 1, filter="high_pass", lag=wide + 2),
        ]

    def _strength_of(self, stream: Stream, polarity: int) -> tuple[Node, int]:
        """A stream made positive at events, and its usual peak there."""
        graph, word = self.graph, self.features.stream(stream, 1)
        if not stream.filter:
            word = self.features.centred(word, stream.bits, None, self.features.centre(word))
        if polarity:
            word = graph.scaled(word, polarity)
            strength = graph.narrowed(word, (0, 0, Range(0, max(1, word.span.high))))
        else:
            strength = graph.size(word)
        strips, places = np.divmod(self.marks[:: 1 + len(self.marks) // 500], self.length)
        near = places + np.arange(-self.reach, self.tolerance + 1)[:, None]
        peaks = self.features.values(strength)[near.clip(0, self.length - 1), strips].max(axis=0)
        return strength, max(1, int(np.median(peaks)))

    def _floor(self, detector: Detector) -> int:
        strength, peak = self._strength(detector.stream, detector.polarity)
        ends = (max(1, round(peak * detector.floor * side)) for side in (0.93, 1.07))
        return roundest_threshold(strength.span, *ends)

    def _outcome(self, detector: Detector) -> Outcome:
        bit = self.wanted(detector)
        values = self.features.values(bit)
        if np.count_nonzero(values) > values.size / 2:
            return Outcome(np.inf, 0)
        places, strips = np.divmod(np.flatnonzero(values), values.shape[1])
        fired = kernels.firings(
            np.sort(strips * self.length + places), detector.holdoff, self.length
        )
        if not len(fired):
            return Outcome(np.inf, 0)
        ahead = self.marks - fired[nearest(self.marks, fired)]
        near = ahead[(-self.tolerance <= ahead) & (ahead <= self.reach)]
        delay = max(0, int(np.median(near))) if len(near) else 0
        found = nearest(self.marks, fired + delay)
        misses = np.abs(self.marks - fired[found] - delay)
        is_hit, is_false = misses <= self.tolerance, self._counts[fired]
        is_false[found[is_hit]] = False
        is_hit[1:] &= (found[1:] != found[:-1]) | ~is_hit[:-1]
        errors = np.count_nonzero(~is_hit & self._counts[self.marks]) + np.count_nonzero(is_false)
        share = price([bit]) / self.budget
        loss = errors / len(self.marks) + BUDGET_WORTH * share + max(0, share - MOST_OF_BUDGET) * 10
        loss += TIMING_WORTH * np.minimum(misses / self.tolerance, 1).mean()
        loss += WINDOW_WORTH * max(0, 1 - detector.holdoff / max(1, delay + self.after))
        return Outcome(float(loss), delay)

    def _improved(self, detector: Detector) -> Detector:
        """Search along one setting at a time."""
        longest, scale = max(3, int(np.quantile(self.gaps, 0.25))), self.gap.bit_length()
        spaced = np.geomspace(max(2, min(longest // 8, self.after)), longest, 24)
        holdoffs = sorted(
            {roundest_threshold(Range(0, longest), int(h), int(1.06 * h)) for h in spaced}
        )

        def along(name: str, values: Sequence[object]) -> list[Detector]:
            return [detector._replace(**{name: value}) for value in values]  # type: ignore[arg-type]

        def streams(name: str, values: Sequence[int | None]) -> list[Detector]:
            return along("stream", [detector.stream._replace(**{name: value}) for value in values])  # type: ignore[arg-type]

        for _ in range(SWEEPS):
            detector = min(
                along("decay", (0, *range(max(1, scale - 2), scale + 3))), key=self.outcome
            )
            detector = min(along("eighths", (4, 2, 3, 5, 6, 1)), key=self.outcome)
            detector = self._middle(along("holdoff", holdoffs))
            detector = self._middle(along("floor", FLOORS))
            detector = min(streams("bits", (5, 6, 7, 8, 9)), key=self.outcome)
            detector = min(streams("zoom", (None, 0, 1)), key=self.outcome)
            detector = min(streams("smoothing", range(5)), key=self.outcome)
            if detector.stream.filter:
                detector = min(streams("lag", range(1, 7)), key=self.outcome)
        return self._middle(along("floor", FLOORS))

    def _middle(self, detectors: list[Detector]) -> Detector:
        """Of those about as good as the best, the one with most room on either side."""
        losses = np.array([self.outcome(detector).loss for detector in detectors])
        good = np.flatnonzero(losses <= 1.02 * losses.min() + 0.5 / len(self.marks))
        return detectors[good[len(good) // 2]]
