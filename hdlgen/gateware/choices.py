"""Components that choose among their inputs."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from amaranth import Module, Mux, Value

from hdlgen import circuit
from hdlgen.circuit import Range
from hdlgen.gateware.base import BlockComponent, balanced, constant, named
from hdlgen.gateware.compressor import Word, compress, heap


class _Contender(NamedTuple):
    value: Value
    values: Range
    score: Value
    scores: Range


def _winner(m: Module, name: str, entrants: Sequence[_Contender]) -> Value:
    """The value with the highest score, by a comparator tree. The earlier wins a tie."""
    matches = count()

    def compare(early: _Contender, late: _Contender) -> _Contender:
        match = f"{name}{next(matches)}"
        late_wins = named(m, f"{match}_late_wins", late.score > early.score)
        values = Range.union([early.values, late.values])
        scores = Range(*map(max, early.scores, late.scores))
        value = named(m, f"{match}_value", Mux(late_wins, late.value, early.value), values)
        score = named(m, f"{match}_score", Mux(late_wins, late.score, early.score), scores)
        return _Contender(value, values, score, scores)

    return balanced(entrants, compare).value


class Argmax(BlockComponent[circuit.Argmax]):
    """The index of the largest input, the lowest on a tie."""

    def compute(self, m: Module) -> list[Value]:
        entrants = [
            _Contender(constant(index, self.output_ranges[0]), Range(index, index), score, span)
            for index, (score, span) in enumerate(zip(self.inputs, self.input_ranges, strict=True))
        ]
        return [_winner(m, "match", entrants)]


class WinnerTakesAll(BlockComponent[circuit.WinnerTakesAll]):
    """From (value, certainty) pairs, the most certain value, the first on a tie."""

    def compute(self, m: Module) -> list[Value]:
        outputs = []
        for index, group in enumerate(self.block.groups(len(self.inputs))):
            words, spans = self.inputs[group], self.input_ranges[group]
            entrants = list(map(_Contender, words[::2], spans[::2], words[1::2], spans[1::2]))
            outputs.append(_winner(m, f"group{index}_match", entrants))
        return outputs


class MajorityVote(BlockComponent[circuit.MajorityVote]):
    """From (p0, p1) pairs, whether the p1 outweigh the p0: the sign of one accumulator."""

    def compute(self, m: Module) -> list[Value]:
        heaps = []
        for group in self.block.groups(len(self.inputs)):
            words = list(map(Word, self.inputs[group], self.input_ranges[group]))
            reach = sum(max(map(abs, word.span)) for word in words) + 1
            addends = [(word, 0, 1 if index % 2 else -1) for index, word in enumerate(words)]
            heaps.append(heap(addends, self.block.tie - 1, Range(-reach, reach).width))
        return [~margin[-1] for margin in compress(m, "vote", heaps)]


class PriorityOverride(BlockComponent[circuit.Override]):
    """Input 0, unless one of the later inputs forces its own value."""

    def compute(self, m: Module) -> list[Value]:
        chosen, span = self.inputs[0], self.output_ranges[0]
        for index, value in reversed(list(enumerate(self.block.values, 1))):
            forced = Mux(self.inputs[index], constant(value, span), chosen)
            chosen = named(m, f"after{index}", forced, span)
        return [chosen]
