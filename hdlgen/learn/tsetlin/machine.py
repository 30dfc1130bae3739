"""A Tsetlin machine over rows of bits: multi-class or regression, weighted or convolutional."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdlgen.errors import InputError
from hdlgen.learn.tsetlin.feedback import (
    INCLUDED,
    Bank,
    Rules,
    Scratch,
    bank_votes,
    noise_words,
    train_bank,
)
from hdlgen.learn.tsetlin.patches import Geometry
from hdlgen.learn.tsetlin.settings import Settings, require_memory
from hdlgen.learn.tsetlin.simd import WORD, Words, pack, words_for
from hdlgen.progress import track

Integers = NDArray[np.int64]

# A longer epoch is cut into parts of about this many counter visits, a few seconds each, so that
# progress shows and an interrupt is heard.
WORK_AT_ONCE = 1 << 38


class Machine:
    """A bank of clauses for each of some `classes`, or, with None, one bank that learns a value.

    The same seed and rows give the same machine for any number of threads.
    """

    def __init__(
        self, settings: Settings, geometry: Geometry, classes: int | None, seed: int
    ) -> None:
        assert settings.threshold and settings.specificity, "see Settings.suited"
        self.settings, self.geometry, self.classes = settings, geometry, classes
        self.threshold = int(settings.threshold)
        self._require_memory()
        self.epochs = 0
        self._rng = np.random.default_rng(seed)
        self.rules = Rules(
            self.threshold,
            int(settings.literal_budget or 2 * geometry.features),
            bool(settings.weighted),
            bool(settings.boost),
            classes is None,
            noise_words(settings.specificity, geometry.features, self._rng),
            pack(np.ones((1, geometry.features), np.uint8))[0, :-1],
        )
        self.banks = self._fresh_banks()

    def _fresh_banks(self) -> list[Bank]:
        if self.classes and self.settings.clauses % 2:
            raise InputError(
                f"half of a class's clauses vote for it and half against, so their number must be "
                f"even, not {self.settings.clauses}"
            )
        signs = np.resize([1, -1] if self.classes else [1], self.settings.clauses)
        return [Bank.fresh(signs, self.geometry) for _ in range(self.classes or 1)]

    def _require_memory(self) -> None:
        banks = 1 if self.settings.coalesced else self.classes or 1
        clauses, features = int(self.settings.clauses) * banks, self.geometry.features
        counters = 2 * WORD * words_for(features)
        # Counters, their top bits, the literal lists of a convolution, and a clause's other data.
        each = counters + counters // 8 + 8 * features * self.geometry.slides + 256
        what = f"a machine of {clauses:,} clauses over {2 * features:,} literals"
        require_memory(clauses * each, what, "use fewer clauses or fewer inputs")

    def train(
        self, table: Words, targets: Integers, epochs: int, threads: int = 1, balanced: bool = False
    ) -> None:
        """Learn class indices, or values from 0 to T, from rows packed by `geometry.pack`.

        With `balanced`, an epoch shows each class equally often.
        """
        self.epochs += int(epochs)
        scratches = self._scratches()
        parts = 1 + len(table) * self.banks[0].counters.size * self._vectors() // WORK_AT_ONCE
        with _mapper(min(threads, len(self.banks))) as each:
            for _ in track(range(epochs), "Tsetlin epochs"):
                order = self._balanced(targets) if balanced else self._rng.permutation(len(table))
                for rows in track(np.array_split(order, parts), "parts of this epoch"):
                    train = partial(self._train_bank, table, rows, *self._goals(targets[rows]))
                    keys = self._rng.integers(1 << 64, size=len(self.banks), dtype=np.uint64)
                    list(each(train, range(len(self.banks)), keys, scratches))

    def _vectors(self) -> int:
        return 1 + self.geometry.rows * self.geometry.columns // 64

    def _scratches(self) -> list[Scratch]:
        return [Scratch.blank(self.settings.clauses, self.geometry) for _ in self.banks]

    def _balanced(self, targets: Integers) -> Integers:
        present = np.unique(targets)
        members = (self._rng.permutation(np.flatnonzero(targets == label)) for label in present)
        share = -(-len(targets) // len(present))
        return self._rng.permutation(np.concatenate([np.resize(rows, share) for rows in members]))

    def _goals(self, targets: Integers) -> tuple[Integers, Integers]:
        """Each row's target, and the one other class that learns from it."""
        if not self.classes or self.classes == 1:
            return targets, targets
        return targets, (targets + self._rng.integers(1, self.classes, len(targets))) % self.classes

    def _train_bank(
        self,
        table: Words,
        rows: Integers,
        targets: Integers,
        others: Integers,
        index: int,
        key: np.uint64,
        scratch: Scratch,
    ) -> None:
        goals = targets.astype(np.int64)
        if self.classes:
            seen = np.flatnonzero((targets == index) | (others == index))
            rows, goals = rows[seen], np.where(targets[seen] == index, 1, -1) * self.threshold
        train_bank(self.banks[index], self.rules, self.geometry, table, rows, goals, key, scratch)

    def votes(self, table: Words, threads: int = 1) -> Integers:
        """Each bank's vote, by row and bank."""
        votes = np.zeros((len(self.banks), len(table)), np.int64)

        def fill(bank: Bank, scratch: Scratch, row: Integers) -> None:
            bank_votes(bank, self.geometry, table, scratch, row)

        with _mapper(min(threads, len(self.banks))) as each:
            list(each(fill, self.banks, self._scratches(), votes))
        return votes.T

    def predict(self, table: Words, threads: int = 1) -> Integers:
        """The class with most votes, the lowest on a tie; or the vote, clipped to T."""
        votes = self.votes(table, threads)
        return votes.argmax(axis=1) if self.classes else np.minimum(votes[:, 0], self.threshold)

    def counters(self, bank: int) -> NDArray[np.uint8]:
        """A bank's counters by clause and literal. Literal 2i is feature i, 2i + 1 its negation."""
        halves = self.banks[bank].counters.reshape(self.settings.clauses, 2, -1)
        return halves[:, :, : self.geometry.features].swapaxes(1, 2).reshape(len(halves), -1)

    def clauses(self, bank: int) -> list[list[int]]:
        return [np.flatnonzero(row).tolist() for row in self.counters(bank) >= INCLUDED]

    def voters(self) -> list[tuple[list[list[int]], list[int], int]]:
        """For each class, or for the value: the clauses that vote, their weights, and a bias."""
        return [(self.clauses(at), bank.weights.tolist(), 0) for at, bank in enumerate(self.banks)]

    @property
    def lengths(self) -> Integers:
        """The number of literals, by bank and clause."""
        return np.array([bank.lengths for bank in self.banks])


@contextmanager
def _mapper(threads: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """`map`, on this many threads."""
    if threads == 1:
        yield map
    else:
        with ThreadPoolExecutor(threads) as pool:
            yield pool.map
