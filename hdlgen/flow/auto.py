"""The methods `auto` and `rules`: try kinds of circuit at several sizes, and keep the best."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from hdlgen.circuit import Circuit, ClassOutput, Codes
from hdlgen.circuit.learned import Learned
from hdlgen.circuit.monotone import Monotone
from hdlgen.data.dataset import Dataset
from hdlgen.data.encoders import Ranges, fit_encoding, text_column
from hdlgen.errors import InputError
from hdlgen.flow.budget import netlist_of
from hdlgen.flow.choosing import TIE, Marks, advantages, choose, tie_margin
from hdlgen.flow.families import Family, Within, network_family, rule_families
from hdlgen.flow.options import METRICS
from hdlgen.flow.recall import recall_floors
from hdlgen.learn.course import Course, RawTeacher
from hdlgen.progress import log
from hdlgen.synth.ports import AigRunner

# Unused low bits cost no gates, and the extra ones place thresholds in a skewed column.
PORT_BITS = 10
# The most tests in one rule. Longer rules spare adders, and shorter ones are easier to read.
READABLE_TESTS, EFFICIENT_TESTS = 3, 8
SMALLEST_RUNG = 12
LARGEST_WITHOUT_BUDGET = 4096


@dataclass(frozen=True, eq=False)
class Candidate:
    """A family's circuit for an estimated size. `fills_budget` marks its largest that fits."""

    family: Family
    size: int
    circuit: Circuit
    marks: Marks
    fills_budget: bool = False


def learn_rules(
    data: Dataset,
    *,
    seed: int,
    max_gates: int | None = None,
    metric: str = METRICS[0],
    min_recall: Mapping[str, float] | None = None,
    ranges: Ranges | None = None,
    text: Sequence[str] = (),
    monotone: Sequence[Monotone] = (),
    teacher: RawTeacher | None = None,
    max_tests: int | None = None,
) -> Learned:
    """The best scorecard or decision tree, with rules short enough to read."""
    course = _course(data, seed, metric, min_recall, ranges, text, teacher)
    return _best_of(rule_families(course, monotone, max_tests, READABLE_TESTS), course, max_gates)


def learn_auto(
    data: Dataset,
    *,
    seed: int,
    max_gates: int | None = None,
    metric: str = METRICS[0],
    min_recall: Mapping[str, float] | None = None,
    ranges: Ranges | None = None,
    text: Sequence[str] = (),
    monotone: Sequence[Monotone] = (),
    teacher: RawTeacher | None = None,
    max_tests: int | None = None,
) -> Learned:
    """The best circuit of any kind that suits the data."""
    if max_tests is not None and not isinstance(data.output, ClassOutput):
        raise InputError(
            "--max-tests needs classes; for regression use --method tsetlin --literal-budget N"
        )
    # Measured: Tsetlin machines win on text, and lose on other tables. Only they learn values.
    suits_tsetlin = not isinstance(data.output, ClassOutput) or (text and not teacher)
    if suits_tsetlin and not monotone and max_tests is None:
        from hdlgen.learn.tsetlin import learn_tsetlin

        learned = learn_tsetlin(
            data, seed=seed, ranges=ranges, text=text, metric=metric, max_gates=max_gates
        )
        why = "Tried only a Tsetlin machine, which suits text and regression best."
        return replace(learned, notes=(why, *learned.notes))
    course = _course(data, seed, metric, min_recall, ranges, text, teacher)
    families = rule_families(course, monotone, max_tests, EFFICIENT_TESTS)
    if not monotone:
        families.append(network_family(course, max_gates or LARGEST_WITHOUT_BUDGET))
    return _best_of(families, course, max_gates)


def _course(
    data: Dataset,
    seed: int,
    metric: str,
    min_recall: Mapping[str, float] | None,
    ranges: Ranges | None,
    text: Sequence[str],
    teacher: RawTeacher | None,
) -> Course:
    floors = recall_floors(data.class_output("rules"), min_recall or {})
    texts = dict.fromkeys([text] if isinstance(text, str) else text, partial(text_column, 1000))
    encoding = fit_encoding(
        data.features, bits=PORT_BITS, ranges=ranges, texts=texts, image=data.image
    )
    return Course(data, encoding, metric, seed, floors, teacher)


def _best_of(families: list[Family], course: Course, max_gates: int | None) -> Learned:
    # Sums split among threads round differently, and a build must repeat exactly.
    with threadpool_limits(1):
        candidates: list[Candidate] = []
        trials = {}
        for family in families:
            if _is_worth_trying(family, candidates, course, max_gates):
                trials[family] = family.learn(False)
                candidates += _climb(family, trials[family], course, max_gates)
        shortlist = _shortlist(candidates, course, max_gates)
        sizes = [netlist_of(candidate.circuit).aig.ands for candidate in shortlist]
        marks = [candidate.marks for candidate in shortlist]
        scores, tie = advantages(marks, course.validation), tie_margin(marks, course)
        chosen = shortlist[choose(sizes, scores, max_gates is not None, tie)]
        if course.is_trial_final:
            sized = trials[chosen.family]
        else:
            log.info("learning the chosen %s from all the training rows", chosen.family.name)
            sized = chosen.family.learn(True)
        reference = course.reference

    def within(ands: int) -> Circuit:
        # What the trial showed of estimates and measured sizes saves the budget search some rounds.
        size = chosen.size * ands // max(1, max_gates or ands)
        with threadpool_limits(1):
            return sized(size if chosen.fills_budget else min(chosen.size, ands))

    tried = sorted(
        (_measured(c, course) | {"chosen": c is chosen} for c in shortlist),
        key=lambda row: row["ands"],
    )
    return Learned(
        within(chosen.size if max_gates is None else max_gates),
        reference,
        within,
        notes=_tried_lines(tried, course, max_gates),
        details={"tried": tried},
    )


def _is_worth_trying(
    family: Family, candidates: list[Candidate], course: Course, max_gates: int | None
) -> bool:
    if (max_gates is not None and family.smallest > max_gates) or _is_solved(candidates, course):
        return False
    if not (family.is_taught and course.labels_decide):
        return True
    # A pupil will hardly beat a circuit that is as good as its teacher already.
    return all(c.marks.validation < course.teacher_validation for c in candidates)


def _climb(
    family: Family, within: Within, course: Course, max_gates: int | None
) -> Iterator[Candidate]:
    """Double the size until the budget is full, or more gates have stopped helping."""
    top = min(family.largest, LARGEST_WITHOUT_BUDGET if max_gates is None else max_gates)
    halves = (top >> halvings for halvings in range(top.bit_length()))
    rungs = {top, *(size for size in halves if size >= max(SMALLEST_RUNG, family.smallest))}
    found: list[Candidate] = []
    for size in sorted(rungs):
        log.info("trying a %s of about %s ANDs", family.name, f"{size:,}")
        fills_budget = size == max_gates
        if fills_budget:
            size = _size_that_fills(within, size)
        circuit = within(size)
        found.append(
            Candidate(family, size, circuit, _marks(circuit.evaluate, course), fills_budget)
        )
        yield found[-1]
        if _is_solved(found, course) or _has_stalled(found, course):
            return


def _size_that_fills(within: Within, max_gates: int) -> int:
    """The estimated size to ask for, so that the measured size comes just under the budget."""
    ratio = max_gates / max(1, netlist_of(within(max_gates)).aig.ands)
    return max_gates if 1 <= ratio < 1.1 or ratio > 8 else int(0.96 * max_gates * min(ratio, 2))


def _marks(run: Callable[[Codes], NDArray[Any]], course: Course) -> Marks:
    answers = run(course.validation.codes)
    return Marks(
        answers,
        course.validation.expected_score(answers),
        course.exam.expected_score(run(course.exam.codes)),
    )


def _is_solved(candidates: list[Candidate], course: Course) -> bool:
    """Whether some circuit gets every validation row right and is as good as its teacher."""
    ceiling = course.exam.expected_score(course.exam.probabilities.argmax(axis=1))
    return any(
        c.marks.validation > 1 - 1e-5
        and (c.marks.exam > ceiling - 2 * TIE or len(course.validation) > 1 / TIE)
        for c in candidates
    )


def _has_stalled(found: list[Candidate], course: Course) -> bool:
    """Whether the last two doublings, from a fair size up, gained nothing."""
    if len(found) < 3 or found[-1].size < 400:
        return False
    scores = advantages([candidate.marks for candidate in found], course.validation)
    return max(scores[-2:]) < max(scores[:-2]) + TIE / 2


def _shortlist(
    candidates: list[Candidate], course: Course, max_gates: int | None
) -> list[Candidate]:
    """Those worth measuring: each family's best, and the curve, or its end if there is a budget."""
    marks = [candidate.marks for candidate in candidates]
    scores = dict(zip(candidates, advantages(marks, course.validation), strict=True))
    by_score = sorted(candidates, key=lambda candidate: (-scores[candidate], candidate.size))
    kept = {candidate.family: candidate for candidate in reversed(by_score)}.values()
    curve = [c for c in by_score if all(o.size > c.size for o in by_score[: by_score.index(c)])]
    if max_gates is not None:
        curve = [c for c in curve if scores[c] >= scores[by_score[0]] - tie_margin(marks, course)]
    shortlist = list(dict.fromkeys([*kept, *curve]))
    if max_gates is None:
        return shortlist
    # The budget search can trim a few gates, but in a tiny budget estimates may be far off.
    near = [c for c in shortlist if netlist_of(c.circuit).aig.ands <= 1.15 * max_gates]
    return near or shortlist


def _measured(candidate: Candidate, course: Course) -> dict[str, Any]:
    aig = netlist_of(candidate.circuit).aig
    marks = _marks(AigRunner(candidate.circuit, aig).on_codes, course)
    return {
        "kind": candidate.family.name,
        "ands": aig.ands,
        "validation": marks.validation,
        "expected": marks.exam,
    }


def _tried_lines(
    tried: list[dict[str, Any]], course: Course, max_gates: int | None
) -> tuple[str, ...]:
    metric, rows = course.metric.replace("_", " "), len(course.validation)
    reason = "the knee of the curve" if max_gates is None else "the best, or the smallest as good"
    low = min(row["expected"] for row in tried)
    reach = max(row["expected"] for row in tried) - low or 1
    lines = [
        f"Tried, with {metric} on {rows:,} validation rows, and as expected on new ones:",
        f"  {'kind':<22}{'ANDs':>7}{'validation':>12}{'expected':>10}",
    ]
    for row in tried:
        bar = "#" * int(np.rint(1 + 19 * (row["expected"] - low) / reach)) * (max_gates is None)
        mark = f"<- chosen: {reason}" * row["chosen"]
        scores = f"{row['validation']:>12.1%}{row['expected']:>10.1%}"
        lines.append(f"  {row['kind']:<22}{row['ands']:>7,}{scores}  {bar} {mark}".rstrip())
    return tuple(lines)
