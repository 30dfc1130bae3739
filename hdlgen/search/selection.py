"""Try families of circuits at several sizes, and keep the best."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from hdlgen.circuit import Circuit, Codes
from hdlgen.learn.api import Learned
from hdlgen.learn.distillation.distiller import Distiller
from hdlgen.progress import log
from hdlgen.search.families import Family, Within
from hdlgen.search.ranking import TIE, Marks, advantages, choose, tie_margin
from hdlgen.synth.netlist import netlist_of
from hdlgen.synth.ports import AigRunner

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


def best_of(families: list[Family], distiller: Distiller, max_gates: int | None) -> Learned:
    # Sums split among threads round differently, and a build must repeat exactly.
    with threadpool_limits(1):
        candidates: list[Candidate] = []
        trials = {}
        for family in families:
            if _is_worth_trying(family, candidates, distiller, max_gates):
                trials[family] = family.learn(False)
                candidates += _climb(family, trials[family], distiller, max_gates)
        shortlist = _shortlist(candidates, distiller, max_gates)
        sizes = [netlist_of(candidate.circuit).aig.ands for candidate in shortlist]
        marks = [candidate.marks for candidate in shortlist]
        scores, tie = advantages(marks, distiller.validation), tie_margin(marks, distiller)
        chosen = shortlist[choose(sizes, scores, max_gates is not None, tie)]
        if distiller.is_trial_final:
            sized = trials[chosen.family]
        else:
            log.info("learning the chosen %s from all the training rows", chosen.family.name)
            sized = chosen.family.learn(True)
        reference = distiller.reference

    def within(ands: int) -> Circuit:
        # What the trial showed of estimates and measured sizes saves the budget search some rounds.
        size = chosen.size * ands // max(1, max_gates or ands)
        with threadpool_limits(1):
            return sized(size if chosen.fills_budget else min(chosen.size, ands))

    tried = sorted(
        (_measured(c, distiller) | {"chosen": c is chosen} for c in shortlist),
        key=lambda row: row["ands"],
    )
    return Learned(
        within(chosen.size if max_gates is None else max_gates),
        reference,
        within,
        notes=_tried_lines(tried, distiller, max_gates),
        details={"tried": tried},
    )


def _is_worth_trying(
    family: Family, candidates: list[Candidate], distiller: Distiller, max_gates: int | None
) -> bool:
    if (max_gates is not None and family.smallest > max_gates) or _is_solved(candidates, distiller):
        return False
    if not (family.is_taught and distiller.labels_decide):
        return True
    # A pupil will hardly beat a circuit that is as good as its teacher already.
    return all(c.marks.validation < distiller.teacher_validation for c in candidates)


def _climb(
    family: Family, within: Within, distiller: Distiller, max_gates: int | None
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
            Candidate(family, size, circuit, _marks(circuit.evaluate, distiller), fills_budget)
        )
        yield found[-1]
        if _is_solved(found, distiller) or _has_stalled(found, distiller):
            return


def _size_that_fills(within: Within, max_gates: int) -> int:
    """The estimated size to ask for, so that the measured size comes just under the budget."""
    ratio = max_gates / max(1, netlist_of(within(max_gates)).aig.ands)
    return max_gates if 1 <= ratio < 1.1 or ratio > 8 else int(0.96 * max_gates * min(ratio, 2))


def _marks(run: Callable[[Codes], NDArray[Any]], distiller: Distiller) -> Marks:
    answers = run(distiller.validation.codes)
    return Marks(
        answers,
        distiller.validation.expected_score(answers),
        distiller.exam.expected_score(run(distiller.exam.codes)),
    )


def _is_solved(candidates: list[Candidate], distiller: Distiller) -> bool:
    """Whether some circuit gets every validation row right and is as good as its teacher."""
    ceiling = distiller.exam.expected_score(distiller.exam.probabilities.argmax(axis=1))
    return any(
        c.marks.validation > 1 - 1e-5
        and (c.marks.exam > ceiling - 2 * TIE or len(distiller.validation) > 1 / TIE)
        for c in candidates
    )


def _has_stalled(found: list[Candidate], distiller: Distiller) -> bool:
    """Whether the last two doublings, from a fair size up, gained nothing."""
    if len(found) < 3 or found[-1].size < 400:
        return False
    scores = advantages([candidate.marks for candidate in found], distiller.validation)
    return max(scores[-2:]) < max(scores[:-2]) + TIE / 2


def _shortlist(
    candidates: list[Candidate], distiller: Distiller, max_gates: int | None
) -> list[Candidate]:
    """Those worth measuring: each family's best, and the curve, or its end if there is a budget."""
    marks = [candidate.marks for candidate in candidates]
    scores = dict(zip(candidates, advantages(marks, distiller.validation), strict=True))
    by_score = sorted(candidates, key=lambda candidate: (-scores[candidate], candidate.size))
    kept = {candidate.family: candidate for candidate in reversed(by_score)}.values()
    curve = [c for c in by_score if all(o.size > c.size for o in by_score[: by_score.index(c)])]
    if max_gates is not None:
        curve = [
            c for c in curve if scores[c] >= scores[by_score[0]] - tie_margin(marks, distiller)
        ]
    shortlist = list(dict.fromkeys([*kept, *curve]))
    if max_gates is None:
        return shortlist
    # The budget search can trim a few gates, but in a tiny budget estimates may be far off.
    near = [c for c in shortlist if netlist_of(c.circuit).aig.ands <= 1.15 * max_gates]
    return near or shortlist


def _measured(candidate: Candidate, distiller: Distiller) -> dict[str, Any]:
    aig = netlist_of(candidate.circuit).aig
    marks = _marks(AigRunner(candidate.circuit, aig).on_codes, distiller)
    return {
        "kind": candidate.family.name,
        "ands": aig.ands,
        "validation": marks.validation,
        "expected": marks.exam,
    }


def _tried_lines(
    tried: list[dict[str, Any]], distiller: Distiller, max_gates: int | None
) -> tuple[str, ...]:
    metric, rows = distiller.metric.replace("_", " "), len(distiller.validation)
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
