"""The yes-or-no questions that rules may ask of a row, and what each costs."""

from typing import Any, NamedTuple

import numpy as np
from numba.core import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from hdlgen.circuit import CategoryColumn, Codes, Encoding, Range
from hdlgen.circuit.cost import roundest_threshold, threshold_cost
from hdlgen.learn.distillation.soft_dataset import Floats, Indices

Words = NDArray[np.uint64]

# Every search scans all the questions, so a wide table gets fewer for each column.
MOST_QUESTIONS = 8_192
MOST_CATEGORIES = 64


class Question(NamedTuple):
    """Whether a port's code equals `code`, or else whether it is at least `code`."""

    port: int
    code: int
    equals: bool = False


class Answers(NamedTuple):
    """The rows' answers, laid out for the compiled search.

    A feature is a run of questions on one port, from `starts[f]` on, of which a row passes the
    first `levels[row, f]`. Features from `graded` on have a single question. `packed` holds each
    question's answers as bits, filled in on first use.

    Literal 2q is question q, and 2q + 1 is its opposite.
    """

    levels: NDArray[np.uint8]
    by_feature: NDArray[np.uint8]  # the same levels, transposed
    starts: Indices
    graded: int
    packed: Words
    is_packed: NDArray[np.bool_]


@intrinsic
def count_ones(context: Any, word: Any) -> Any:
    """The processor's own population count, for compiled code."""
    return types.int64(types.uint64), lambda _, builder, __, args: builder.ctpop(args[0])


def pack(bits: NDArray[np.bool_]) -> Words:
    padded = np.zeros(-(-len(bits) // 64) * 64, np.uint8)
    padded[: len(bits)] = bits
    return np.packbits(padded, bitorder="little").view(np.uint64)


def unpack(words: Words, rows: int) -> NDArray[np.bool_]:
    return np.unpackbits(words.view(np.uint8), count=rows, bitorder="little").view(np.bool_)


class Questions:
    """Every question that tells some of these rows from others."""

    def __init__(self, encoding: Encoding, codes: Codes) -> None:
        self.encoding = encoding
        features = sorted(_features(encoding, codes), key=lambda feature: len(feature) == 1)
        self.items = [question for feature in features for question in feature]
        self.ports = np.array([question.port for question in self.items], np.int64)
        self.costs: Floats = np.array([self._cost(q) for q in self.items], np.float32)
        levels = np.empty((len(features), len(codes)), np.uint8)
        for index, feature in enumerate(features):
            port, code, equals = feature[0]
            edges = [question.code for question in feature]
            levels[index] = (
                codes[:, port] == code
                if equals
                else np.searchsorted(edges, codes[:, port], "right")
            )
        self.answers = Answers(
            np.ascontiguousarray(levels.T),
            levels,
            np.cumsum([0, *map(len, features)]),
            sum(len(feature) > 1 for feature in features),
            np.empty((len(self.items), -(-len(codes) // 64)), np.uint64),
            np.zeros(len(self.items), np.bool_),
        )

    def __len__(self) -> int:
        return len(self.items)

    def _cost(self, question: Question) -> int:
        span = self.encoding.ports[question.port].span
        return span.width - 1 if question.equals else threshold_cost(span, question.code)


def _features(encoding: Encoding, codes: Codes) -> list[list[Question]]:
    wide_ports = sum(port.span.width > 1 for port in encoding.ports)
    most = int(np.clip(MOST_QUESTIONS // max(1, wide_ports), 15, 255))
    features = []
    for wire, (port, column) in enumerate(zip(encoding.ports, encoding.owners, strict=True)):
        values, counts = np.unique(codes[:, wire], return_counts=True)
        if len(values) < 2:
            continue
        if isinstance(column, CategoryColumn) and port.span.width > 1:
            commonest = np.sort(values[np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]])
            features += [[Question(wire, int(code), equals=True)] for code in commonest]
        else:
            features.append(
                [Question(wire, edge) for edge in _edges(port.span, values, counts, most)]
            )
    return features


def _edges(span: Range, values: Indices, counts: Indices, most: int) -> list[int]:
    """The cheapest threshold between neighbouring values, or quantiles where there are too many."""
    if len(values) > most + 1:
        shares = np.cumsum(counts) / counts.sum()
        # Half go by quantile and half by rank, so that thin tails keep some thresholds.
        places = (shares + np.arange(len(values)) / len(values)) / 2
        inner = np.searchsorted(places, np.arange(1, most) / most)
        values = values[np.unique([0, *inner, len(values) - 1])]
    pairs = zip(values[:-1].tolist(), values[1:].tolist(), strict=True)
    return [roundest_threshold(span, below + 1, above) for below, above in pairs]
