"""Split off a validation fold, train the teacher, and make the students' training sets."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hdlgen.circuit import Circuit, Codes, Encoding
from hdlgen.data.dataset import Dataset
from hdlgen.data.splits import hold_out
from hdlgen.learn.api import Reference, Trial, encode_without
from hdlgen.learn.distillation.raw_values import RawValues, raw_rows
from hdlgen.learn.distillation.soft_dataset import (
    Indices,
    SoftDataset,
    Teacher,
    distilled_dataset,
    labelled_dataset,
)
from hdlgen.learn.distillation.teachers import MEMBERS, QUICK_MEMBERS, Stacker, TeacherEnsemble
from hdlgen.parallel import Job, locked_property
from hdlgen.progress import log

# A user's own model: from raw cells to class probabilities.
RawTeacher = Callable[[pd.DataFrame], NDArray[Any]]

# With no budget, doubling the gates must gain this much.
KNEE_GAIN = 0.004
VALIDATION_SHARE = 0.2
FEW_VALIDATION_ROWS, MANY_VALIDATION_ROWS, MOST_VALIDATION_ROWS = 40, 1_000, 5_000
FEWEST_LOGIC_ROWS = 200
# A circuit of a few thousand gates learns nothing more from rows beyond these.
MOST_ROWS = 120_000
MOST_TEACHER_ROWS = 60_000
MOST_CELLS_FOR_TREES = 20_000_000
TRIAL_ROWS, FINAL_ROWS, SOFT_VALIDATION_ROWS = 24_000, 64_000, 8_000
LARGE_TABLE_ROWS, MOST_CELLS = 160_000, 130_000_000
SYNTHETIC_FOR_EACH_ROW = 300


@dataclass
class Distiller:
    """The datasets on which students (circuits) are trained and compared, each made on demand.

    Candidates train on `trial`, and are scored on `validation` and `soft_validation`. The chosen
    family trains again on `final`, which has all the rows. The validation fold reaches `trial`
    only through the stacker's few weights. Classes with `floors` on their recall weigh more.
    """

    data: Dataset
    encoding: Encoding
    metric: str
    seed: int
    floors: Mapping[int, float]
    own_teacher: RawTeacher | None = None
    unaffordable: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if len(self.data) > MOST_ROWS:
            log.info("learning from %s of the rows, with all of any rare class", f"{MOST_ROWS:,}")
        self.shares = np.bincount(self.data.targets) / len(self.data)
        self.data = self.data.take(subsample(self.data.targets, MOST_ROWS, self.seed))
        self.codes = self._encode(self.data.features)
        if all(port.span.low >= 0 and port.span.width <= 8 for port in self.encoding.ports):
            self.codes = self.codes.astype(np.uint8)  # so that a dataset on images fits in memory
        share = min(VALIDATION_SHARE, MOST_VALIDATION_ROWS / len(self.data))
        self.training_rows, held = hold_out(self.data, share, self.seed)
        # With a row or two in each class there is nothing to hold back.
        self.validation_rows = held if len(held) else self.training_rows
        # With this many rows, learning again with the validation rows too would gain nothing.
        self.is_trial_final = share < VALIDATION_SHARE / 2
        # A table of bits may hold a Boolean function, which float models often fail to learn.
        # Given enough validation rows, their labels alone score the students there.
        is_bits = all(port.span.width == 1 for port in self.encoding.ports)
        self.is_logic = is_bits and len(self.data) >= FEWEST_LOGIC_ROWS
        self.labels_decide = self.is_logic and len(self.validation_rows) >= MANY_VALIDATION_ROWS

    def prepare(self) -> None:
        """Make the datasets that a search is sure to need, with both teachers trained at once."""
        if not (self.own_teacher or self.labels_decide):
            Job(lambda: self.trial)
            _ = self.teacher
        _ = self.soft_validation
        # A user's model is called from this thread alone, since it may not be thread-safe.
        if self.own_teacher or not self.is_logic:
            _ = self.is_trial_final or self.final, self.trial

    def labelled(self, rows: Indices | None = None) -> SoftDataset:
        """These rows, or all, with their own labels."""
        rows = np.arange(len(self.data)) if rows is None else rows
        targets, output = self.data.targets[rows], self.data.class_output("rules")
        shares = self.shares if self.metric == "accuracy" else None
        return labelled_dataset(self.encoding, output, self.codes[rows], targets, shares)

    @locked_property
    def validation(self) -> SoftDataset:
        return self.labelled(self.validation_rows)

    @locked_property
    def soft_validation(self) -> SoftDataset:
        """New rows near the validation fold, labelled by the teacher that never saw that fold.

        Near its training rows a teacher repeats their noise, which larger circuits copy better.
        """
        if self.labels_decide:
            return self.validation
        is_enough = len(self.validation_rows) >= FEW_VALIDATION_ROWS
        real = self.validation if is_enough else self.labelled()
        synthetic = min(SOFT_VALIDATION_ROWS, SYNTHETIC_FOR_EACH_ROW * len(real))
        return distilled_dataset(real, self._trial_teacher, synthetic, self.seed + 1)

    @locked_property
    def trial(self) -> SoftDataset:
        rows = LARGE_TABLE_ROWS if self.is_trial_final else TRIAL_ROWS
        return self._reweighted(
            self._distilled(self.labelled(self.training_rows), self._trial_teacher, rows)
        )

    @locked_property
    def final(self) -> SoftDataset:
        return self._reweighted(self._distilled(self.labelled(), self.teacher, FINAL_ROWS))

    def plain(self, final: bool) -> SoftDataset:
        """A training set with no teacher, for functions that only a circuit can learn."""
        return self.labelled(None if final else self.training_rows)

    @locked_property
    def teacher(self) -> Teacher:
        """The final teacher, trained on all the rows where that gains anything."""
        if self.own_teacher or self.is_trial_final or self.labels_decide:
            return self._trial_teacher
        return self._stacked(self._ensemble(np.arange(len(self.data)), self._for_teacher))

    @locked_property
    def teacher_score(self) -> float:
        return self.validation.expected_score(
            self._trial_teacher(self.validation.codes).argmax(axis=1)
        )

    @property
    def reference(self) -> Reference:
        """The teacher on raw values, so that whatever the encoding loses shows against it."""
        if ask := self.own_teacher:
            return Reference("the teacher", lambda rows: np.asarray(ask(rows)).argmax(axis=1))
        everyone, teacher = np.arange(len(self.data)), self.teacher
        if self._values.is_coarse:
            teacher = self._stacked(self._ensemble(everyone, self._raw))
        name = f"mix of {', '.join(self._trial_ensemble.members)}"
        return Reference(name, lambda rows: teacher(self._values.unrounded(rows)).argmax(axis=1))

    @locked_property
    def _values(self) -> RawValues:
        return RawValues(self.encoding, self.data.features, self.unaffordable)

    def _for_teacher(self, rows: Indices) -> SoftDataset:
        return self.labelled(rows) if self._values.is_coarse else self._raw(rows)

    def _raw(self, rows: Indices) -> SoftDataset:
        """These rows as the float models learn them, with nothing rounded."""
        if not self._values.rounded:
            return self.labelled(rows)
        codes = self._values.unrounded(self.data.features.iloc[rows])
        return replace(self.labelled(rows), codes=codes)

    def trials(self, student: Circuit | None) -> list[Trial]:
        """To calibrate a final circuit, given its like from `trial`, if one was trained."""
        if self.validation_rows is self.training_rows:
            return []
        held = self.data.take(self.validation_rows)
        if self.is_trial_final:
            # A huge table's rows were sampled in favour of rare classes, which a risk must not be.
            counts = np.bincount(held.targets, minlength=len(self.shares))
            wanted = self.shares * (counts[counts > 0] / self.shares[counts > 0]).min()
            turns = pd.Series(held.targets).groupby(held.targets).cumcount().to_numpy()
            return [Trial(held.take(np.flatnonzero(turns < wanted[held.targets])))]
        if student:
            return [Trial(held, student, self.data.take(self.training_rows))]

        def in_real_shares(rows: pd.DataFrame) -> NDArray[Any]:
            shares = self._trial_teacher(self._encode(rows))
            real = np.pad(self.shares, (0, shares.shape[1] - len(self.shares)))
            shares = shares if self.metric == "accuracy" else shares * real
            return shares / shares.sum(axis=1, keepdims=True)

        return [Trial(held, teacher=in_real_shares)]

    def _encode(self, rows: pd.DataFrame) -> Codes:
        return encode_without(self.encoding, rows, self.unaffordable)

    @locked_property
    def _trial_teacher(self) -> Teacher:
        if ask := self.own_teacher:
            return lambda codes: np.asarray(ask(raw_rows(self.encoding, codes)), np.float32)
        return self._stacked(self._trial_ensemble)

    @locked_property
    def _trial_ensemble(self) -> TeacherEnsemble:
        log.info("training the float teachers")
        return self._ensemble(self.training_rows, self._for_teacher)

    def _ensemble(
        self, rows: Indices, dataset: Callable[[Indices], SoftDataset]
    ) -> TeacherEnsemble:
        kept = subsample(self.data.targets[rows], MOST_TEACHER_ROWS, self.seed)
        is_huge = len(self.data) * self.codes.shape[1] > MOST_CELLS_FOR_TREES
        return TeacherEnsemble(
            dataset(rows[kept]), self.seed, QUICK_MEMBERS if is_huge else MEMBERS
        )

    @locked_property
    def _stacker(self) -> Stacker:
        """Fitted on the validation fold alone, since more folds make it no better."""
        logits = self._trial_ensemble.log_probabilities(
            self._for_teacher(self.validation_rows).codes
        )
        return Stacker.fitted(
            logits, self.data.targets[self.validation_rows], self.validation.weights
        )

    def _stacked(self, ensemble: TeacherEnsemble) -> Teacher:
        stacker = self._stacker
        return lambda codes: stacker.probabilities(ensemble.log_probabilities(codes))

    def _distilled(self, real: SoftDataset, teacher: Teacher, rows: int) -> SoftDataset:
        rows = min(rows, MOST_CELLS // real.codes.shape[1])
        synthetic = min(max(0, rows - len(real)), SYNTHETIC_FOR_EACH_ROW * len(real))
        return distilled_dataset(real, teacher, synthetic, self.seed)

    def _reweighted(self, dataset: SoftDataset) -> SoftDataset:
        """Weigh classes so that the teacher meets the floors, and the gates go where they count."""
        if not self.floors:
            return dataset
        mass = dataset.probabilities * dataset.weights[:, None]
        class_weights = np.ones(mass.shape[1], np.float32)
        for _ in range(20):
            predictions = (mass * class_weights).argmax(axis=1)
            for index, floor in self.floors.items():
                if mass[predictions == index, index].sum() < floor * mass[:, index].sum():
                    class_weights[index] *= 1.2
        mass *= class_weights
        totals = mass.sum(axis=1)
        return replace(dataset, probabilities=mass / totals[:, None], weights=totals / totals.sum())


def subsample(targets: Indices, most: int, seed: int) -> Indices:
    """At most this many rows, taken from the classes in turn so that rare ones keep all theirs."""
    shuffled = np.random.default_rng(seed).permutation(len(targets))
    turns = pd.Series(targets[shuffled]).groupby(targets[shuffled]).cumcount().to_numpy()
    return np.sort(shuffled[np.argsort(turns, kind="stable")[:most]])
