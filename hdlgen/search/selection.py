"""Try families of circuits at several sizes, and keep the best."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from threading import Lock
from typing import Any, NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from hdlgen.circuit import Circuit, Codes
from hdlgen.circuit.cost import Budget, CostModel
from hdlgen.learn.api import Learned, Within
from hdlgen.learn.distillation.distiller import Distiller
from hdlgen.parallel import Job, parallel_map, worker_threads
from hdlgen.progress import log
from hdlgen.search.budget import size_of
from hdlgen.search.families import Family
from hdlgen.search.ranking import TIE, Evaluation, advantages, choose, margins, merits
from hdlgen.synth.netlist import netlist_of
from hdlgen.synth.ports import AigRunner

SMALLEST_SIZE = 12
LARGEST_WITHOUT_BUDGET = 4096


@dataclass(frozen=True, eq=False)
class Candidate:
    """A family's circuit for an estimated size. `within` gives its circuits of other sizes."""

    family: Family
    within: Within
    size: int
    circuit: Circuit
    evaluation: Evaluation
    fills_budget: bool


class Tried(TypedDict):
    """A shortlisted candidate in `summary.json`, scored by simulating its netlist."""

    kind: str
    ands: int
    luts: NotRequired[int]
    validation: float
    expected: float
    chosen: bool


def best_of(families: list[Family], distiller: Distiller, budget: Budget) -> Learned:
    """Train each family at several sizes, choose one circuit, and retrain it on all the rows."""
    families = [f for f in families if budget.gates is None or f.smallest <= budget.gates]
    retraining, candidates = _Retraining(distiller, budget), list[Candidate]()

    def sweep(family: Family) -> list[Candidate]:
        retraining.anticipate(found := _size_sweep(family, distiller, budget))
        return found

    with worker_threads():
        distiller.prepare()
        # The families start together, the slowest first, but are judged in order, as on one core.
        sweeps = {f: Job(partial(sweep, f)) for f in sorted(families, key=lambda f: -f.smallest)}
        for family in families:
            if _is_worth_trying(family, candidates, distiller):
                candidates += sweeps[family].result()
            sweeps[family].cancel()
        shortlist = _shortlist(candidates, distiller, budget)
        sizes = parallel_map(lambda c: _measured_gates(c.circuit, budget), shortlist)
        chosen = _best(shortlist, sizes, distiller, budget)
        if not distiller.is_trial_final:
            log.info("learning the chosen %s from all the training rows", chosen.family.name)
        circuit, within = retraining.result(chosen)
        reference = distiller.reference
    by_size = sorted(shortlist, key=lambda candidate: sizes[shortlist.index(candidate)])
    tried = [_tried(candidate, candidate is chosen, distiller, budget) for candidate in by_size]
    notes = _tried_lines(tried, distiller, budget)
    trials = distiller.trials(chosen.circuit)
    return Learned(circuit, reference, within, notes, {"tried": tried}, trials=lambda _: trials)


@dataclass
class _Retraining:
    """Trains the chosen candidate's family on all the rows. A free thread may start on a guess."""

    distiller: Distiller
    budget: Budget
    seen: list[Candidate] = field(default_factory=list)
    leader: Candidate | None = None
    is_chosen: bool = False
    lock: Lock = field(default_factory=Lock)

    def anticipate(self, found: list[Candidate]) -> None:
        with self.lock:
            if not (self.is_chosen or self.distiller.is_trial_final):
                self.seen += found
                estimates = [candidate.size for candidate in self.seen]
                self._start(_best(self.seen, estimates, self.distiller, self.budget))

    def result(self, chosen: Candidate) -> tuple[Circuit, Within]:
        with self.lock:
            self.is_chosen = True
            self._start(chosen)
        return self.job.result()

    def _start(self, leader: Candidate) -> None:
        if leader is not self.leader:
            if self.leader:
                self.job.cancel()
            self.leader = leader
            self.job: Job[tuple[Circuit, Within]] = Job(partial(self._train, leader))

    def _train(self, chosen: Candidate) -> tuple[Circuit, Within]:
        student = chosen.within if self.distiller.is_trial_final else chosen.family.learn(True)
        max_gates = self.budget.gates

        def within(size: int) -> Circuit:
            # The trial's ratio of estimated to measured size saves the budget search some rounds.
            scaled = chosen.size * size // max(1, max_gates or size)
            with threadpool_limits(1):  # sums split among threads round differently
                return student(scaled if chosen.fills_budget else min(chosen.size, size))

        return within(chosen.size if max_gates is None else max_gates), within


def _best(
    candidates: list[Candidate], sizes: list[int], distiller: Distiller, budget: Budget
) -> Candidate:
    evaluations = [candidate.evaluation for candidate in candidates]
    scores, has_budget = advantages(evaluations, distiller.validation), budget.most is not None
    return candidates[choose(sizes, scores, margins(evaluations, distiller, has_budget))]


def _measured_gates(circuit: Circuit, budget: Budget) -> int:
    """The measured size, on the scale of the estimates."""
    return size_of(netlist_of(circuit), budget.costs) * budget.costs.gates_per_unit


def _is_worth_trying(family: Family, candidates: list[Candidate], distiller: Distiller) -> bool:
    if _is_solved(candidates, distiller):
        return False
    if not (family.is_distilled and distiller.labels_decide):
        return True
    # A student will hardly beat a circuit that is as good as its teacher already.
    return all(c.evaluation.validation < distiller.teacher_score for c in candidates)


def _size_sweep(family: Family, distiller: Distiller, budget: Budget) -> list[Candidate]:
    """Double the size until the budget is full, or more gates have stopped helping."""
    within, max_gates, costs = family.learn(False), budget.gates, budget.costs
    top = min(family.largest, LARGEST_WITHOUT_BUDGET if max_gates is None else max_gates)
    # Every budget tries the same sizes below it, so a larger one has the smaller one's choices.
    powers = (1 << bits for bits in range((3 * top // 4).bit_length()))
    sizes = {top, *(size for size in powers if size >= max(SMALLEST_SIZE, family.smallest))}
    found: list[Candidate] = []
    for size in sorted(sizes):
        log.info("trying a %s of about %s", family.name, Budget.of_gates(size, costs))
        fills_budget = size == max_gates
        if fills_budget:
            size = _size_that_fills(within, size, budget)
        circuit = within(size)
        evaluation = _evaluate(circuit.evaluate, distiller)
        found.append(Candidate(family, within, size, circuit, evaluation, fills_budget))
        if _is_solved(found, distiller) or _has_stalled(found, distiller, costs):
            break
    return found


def _size_that_fills(within: Within, max_gates: int, budget: Budget) -> int:
    """The estimated size to ask for, so that the measured size comes just under the budget."""
    ratio = max_gates / max(1, _measured_gates(within(max_gates), budget))
    return max_gates if 1 <= ratio < 1.1 or ratio > 8 else int(0.96 * max_gates * min(ratio, 2))


def _evaluate(run: Callable[[Codes], NDArray[Any]], distiller: Distiller) -> Evaluation:
    predictions = run(distiller.validation.codes)
    return Evaluation(
        predictions,
        distiller.validation.expected_score(predictions),
        distiller.soft_validation.expected_score(run(distiller.soft_validation.codes)),
    )


def _is_solved(candidates: list[Candidate], distiller: Distiller) -> bool:
    """Whether some circuit gets every validation row right and is as good as its teacher."""
    soft = distiller.soft_validation
    ceiling = soft.expected_score(soft.probabilities.argmax(axis=1))
    return any(
        c.evaluation.validation > 1 - 1e-5
        and (c.evaluation.expected > ceiling - 2 * TIE or len(distiller.validation) > 1 / TIE)
        for c in candidates
    )


def _has_stalled(found: list[Candidate], distiller: Distiller, costs: CostModel) -> bool:
    """Whether the last two doublings, from a fair size up, gained nothing."""
    # With many classes, the argmax alone is large, and sums can gain nothing until it is paid for.
    classes = len(distiller.validation.output.classes)
    if len(found) < 3 or found[-1].size < max(400, 6 * costs.decision(classes)):
        return False
    scores = advantages([candidate.evaluation for candidate in found], distiller.validation)
    return max(scores[-2:]) < max(scores[:-2]) + TIE / 2


def _shortlist(
    candidates: list[Candidate], distiller: Distiller, budget: Budget
) -> list[Candidate]:
    """Those worth measuring: each family's best, and the curve, or its end if there is a budget."""
    evaluations = [candidate.evaluation for candidate in candidates]
    scores = dict(zip(candidates, advantages(evaluations, distiller.validation), strict=True))
    by_score = sorted(candidates, key=lambda candidate: (-scores[candidate], candidate.size))
    kept = {candidate.family: candidate for candidate in reversed(by_score)}.values()
    curve = [c for c in by_score if all(o.size > c.size for o in by_score[: by_score.index(c)])]
    if budget.gates is not None:
        tie, doubling = margins(evaluations, distiller, has_budget=True)
        found = merits([c.size for c in curve], [scores[c] for c in curve], doubling)
        curve = [c for c, merit in zip(curve, found, strict=True) if merit >= max(found) - tie]
    shortlist = list(dict.fromkeys([*kept, *curve]))
    if budget.gates is None:
        return shortlist
    # The budget search can trim a few gates, but in a tiny budget estimates may be far off.
    sizes = parallel_map(lambda c: _measured_gates(c.circuit, budget), shortlist)
    near = [c for c, size in zip(shortlist, sizes, strict=True) if size <= 1.15 * budget.gates]
    return near or shortlist


def _tried(candidate: Candidate, is_chosen: bool, distiller: Distiller, budget: Budget) -> Tried:
    netlist = netlist_of(candidate.circuit)
    simulated = _evaluate(AigRunner(candidate.circuit, netlist.aig).on_codes, distiller)
    row = Tried(
        kind=candidate.family.name,
        ands=size_of(netlist),
        validation=simulated.validation,
        expected=simulated.expected,
        chosen=is_chosen,
    )
    if budget.costs.lut_inputs:
        row["luts"] = size_of(netlist, budget.costs)
    return row


def _tried_lines(tried: list[Tried], distiller: Distiller, budget: Budget) -> tuple[str, ...]:
    metric, rows = distiller.metric.replace("_", " "), len(distiller.validation)
    reason = "the knee of the curve" if budget.most is None else "no larger one is clearly better"
    low = min(row["expected"] for row in tried)
    reach = max(row["expected"] for row in tried) - low or 1
    lines = [
        f"Tried, with {metric} on {rows:,} validation rows, and as expected on new ones:",
        f"  {'kind':<22}{budget.costs.unit:>7}{'validation':>12}{'expected':>10}",
    ]
    for row in tried:
        bar = "#" * int(np.rint(1 + 19 * (row["expected"] - low) / reach)) * (budget.most is None)
        mark = f"<- chosen: {reason}" * row["chosen"]
        scores = f"{row['validation']:>12.1%}{row['expected']:>10.1%}"
        size = row.get("luts", row["ands"])
        lines.append(f"  {row['kind']:<22}{size:>7,}{scores}  {bar} {mark}".rstrip())
    return tuple(lines)
