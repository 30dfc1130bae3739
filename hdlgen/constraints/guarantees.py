"""Rules and monotonicity at build time: checked before learning, built in, and proved."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import pandas as pd

from hdlgen.circuit import Builder, Circuit, ClassOutput, Encoding, TextColumn
from hdlgen.circuit.columns import words_of
from hdlgen.circuit.monotone import Monotone
from hdlgen.circuit.names import PortNamer
from hdlgen.constraints.exact_ports import Bounds, needed_edges, with_exact_ports, with_refusals
from hdlgen.constraints.overrides import with_flags, with_rules
from hdlgen.data.dataset import Dataset
from hdlgen.data.encoders import Edges, Ranges, fit_encoding
from hdlgen.errors import InputError, UndecidedError, flag_of, option
from hdlgen.formal.conditions import (
    Bound,
    Rule,
    asked_missing,
    meeting_bounds,
    met_by_missing,
    named_columns,
)
from hdlgen.formal.conflicts import ConflictChecker
from hdlgen.formal.design import Design
from hdlgen.formal.fields import Fields, row_text
from hdlgen.formal.language import parse_monotone, parse_rule
from hdlgen.formal.monotonicity import verify_monotone
from hdlgen.formal.rules import verify_rule
from hdlgen.formal.verdict import Verdict
from hdlgen.learn.api import Learned
from hdlgen.progress import log
from hdlgen.report.performance import performance
from hdlgen.synth.netlist import Netlist, netlist_of
from hdlgen.synth.ports import AigRunner

# Before learning has chosen an encoding, the properties are checked on a fine one.
FINE_BITS = 32
RULES_ALONE = (
    "The training rows that no rule decides are all {}, so the rules are the whole circuit."
)


class Guarantees:
    """A build's rules and monotonicity constraints, validated before any training."""

    def __init__(
        self,
        training: Dataset,
        rules: Sequence[str],
        monotone: Sequence[str],
        proof_seconds: float,
        ranges: Ranges | None = None,
        text: Sequence[str] = (),
    ) -> None:
        self._training, self._ranges, self._text = training, ranges, text
        self._rules, self._monotone, self._proof_seconds = rules, monotone, proof_seconds
        self._rules_by_encoding: dict[Encoding, list[Rule]] = {}
        self._before_rules: dict[Circuit, Circuit] = {}
        self._discarded: Circuit | None = None
        self.directions: tuple[Monotone, ...] = tuple(
            parse_monotone(text, self._fine_encoding, training.output) for text in monotone
        )
        if not isinstance(training.output, ClassOutput) and (monotone or rules):
            name = "monotone" if monotone else "rules"
            raise InputError(
                f"{option(name)} needs classes; check a regression with "
                f"`hdlgen verify {flag_of(name)}`"
            )
        if not rules:
            return
        assert isinstance(training.output, ClassOutput)
        conflicts = ConflictChecker(
            self._parse(self._fine_encoding), Fields(self._fine_encoding), proof_seconds
        )
        conflicts.require_consistent()
        for direction in self.directions:
            conflicts.require_compatible(direction, training.output)

    @property
    def edges(self) -> Edges:
        """What a learner's encoding needs so that the rules' comparisons are exact."""
        return needed_edges(self._bounds, self._training.features, self._ranges or {})

    @property
    def columns(self) -> set[str]:
        """Those that the rules read."""
        rules = self._parse(self._fine_encoding) if self._rules else []
        return set(named_columns(*(rule.condition for rule in rules)))

    def simplified(self, learned: Learned) -> Learned:
        """A constant in place of what was learned, if the rules leave nothing to learn.

        A learned threshold would lie near a rule's, and blur it.
        """
        circuit, output = learned.circuit, self._training.output
        if not self._rules or self.directions or circuit.extra_outputs or circuit.front_end:
            return learned
        assert isinstance(output, ClassOutput)
        ruled = [self.apply(_constant(circuit, index)) for index in (0, 1)]
        codes = ruled[0].encoding.encode(self._training.features)
        left = set(self._training.targets[ruled[0].evaluate(codes) != ruled[1].evaluate(codes)])
        if len(left) != 1:
            return learned
        self._discarded = circuit
        note = RULES_ALONE.format(repr(output.names[index := left.pop()]))
        return replace(
            learned, circuit=_constant(circuit, index), within=None, notes=(note,), files=None
        )

    def apply(self, circuit: Circuit) -> Circuit:
        """The circuit with gates that make it obey the rules."""
        if not self._rules:
            return circuit
        flagged = with_flags(with_exact_ports(circuit, self._bounds), self._needing_flags)
        encoding = flagged.encoding
        if encoding not in self._rules_by_encoding:
            rules = self._rules_by_encoding[encoding] = self._parse(encoding)
            ConflictChecker(rules, Fields(encoding), self._proof_seconds).require_distinguishable()
        rules = self._rules_by_encoding[encoding]
        ruled = with_refusals(with_rules(flagged, rules), rules)
        self._before_rules[ruled] = circuit
        return ruled

    def summary(self, netlist: Netlist, scored: Dataset, unrolls: bool = True) -> dict[str, Any]:
        """The proofs, and what the rules cost against the same circuit without them."""
        if not (self._rules or self.directions):
            return {}
        if not unrolls:
            # The rules' gates are proved behind each answer that the model could give.
            learned, (low, high) = self._before_rules[netlist.circuit], netlist.circuit.output_range
            ruled = (self.apply(_constant(learned, index)) for index in range(low, high + 1))
            return {"guarantees": [self.prove(netlist_of(circuit)) for circuit in ruled][-1]}
        proofs, costs = self.prove(netlist), {}
        if self._rules:
            without = self._discarded or self._before_rules[netlist.circuit]
            costs["rules"] = cost(netlist, netlist_of(without), scored)
        return {"guarantees": proofs, "costs": costs}

    def prove(self, netlist: Netlist) -> list[dict[str, Any]]:
        """Prove each property on the final AIG, or refuse the build."""
        design, seconds = Design(netlist.circuit, netlist.aig), self._proof_seconds
        records = []
        for rule in self._parse(netlist.circuit.encoding):
            verdict = verify_rule(design, rule, seconds)
            records.append(self._proved(verdict, rule.text))
        for direction, text in zip(self.directions, self._monotone, strict=True):
            log.info("proving %s %s", option("monotone"), text)
            verdict = verify_monotone(design, direction, seconds)
            records.append(self._proved(verdict, text))
        return records

    def _proved(self, verdict: Verdict, typed: str) -> dict[str, Any]:
        if verdict.status == "proved":
            return asdict(verdict.record()) | {"typed": typed, "domain": verdict.domain}
        if verdict.vacuous:
            raise InputError(f"the rule {verdict.claim!r}: {verdict.notes[0]}")
        if verdict.status == "unknown":
            raise UndecidedError(
                f"'{verdict.claim}' was not proved in {self._proof_seconds:g} s, so nothing was "
                f"written; raise {option('proof_seconds')} or lower the budget"
            )
        pairs = zip(verdict.counterexample, verdict.predictions, strict=True)
        shown = " but ".join(f"({row_text(row)}) gets {answer}" for row, answer in pairs)
        raise InputError(
            f"'{verdict.claim}' does not hold once the rules overrule what was learned: {shown}. "
            f"Widen or drop a rule, so that it still applies in each {option('monotone')} direction"
        )

    def _parse(self, encoding: Encoding) -> list[Rule]:
        rules = [parse_rule(text, encoding, self._training.output) for text in self._rules]
        for rule in rules:
            if len(rule.allowed) != 1:
                raise InputError(f"the rule {rule.text!r} must name the one class to give")
        return rules

    @cached_property
    def _needing_flags(self) -> set[str]:
        conditions = [rule.condition for rule in self._parse(self._fine_encoding)]
        cells = self._training.features
        with_missing = {name for name in named_columns(*conditions) if cells[name].isna().any()}
        return with_missing | asked_missing(*conditions) | met_by_missing(*conditions)

    @cached_property
    def _bounds(self) -> Bounds:
        bounds: dict[str, list[Bound]] = {}
        for rule in self._parse(self._fine_encoding) if self._rules else ():
            for bound in meeting_bounds(rule.condition):
                bounds.setdefault(bound.column, []).append(bound)
        return bounds

    @cached_property
    def _fine_encoding(self) -> Encoding:
        words = tuple(dict.fromkeys(words_of(" ".join(self._rules) or "any")))

        def any_word(cells: pd.Series, namer: PortNamer) -> TextColumn:
            ports = tuple(namer.extra(f"word{place}") for place in range(len(words)))
            return TextColumn(name=str(cells.name), words=words, word_ports=ports)

        texts: dict[str, Callable[[pd.Series, PortNamer], TextColumn]]
        texts = dict.fromkeys(self._text, any_word)
        return fit_encoding(
            self._training.features, bits=FINE_BITS, ranges=self._ranges, texts=texts
        )


def _constant(like: Circuit, index: int) -> Circuit:
    builder = Builder(like.encoding)
    return builder.finish(like.method, builder.constant(index), like.output)


def cost(final: Netlist, without: Netlist, rows: Dataset) -> dict[str, Any]:
    """The size and accuracy of a circuit with and without a constraint, on the same rows."""
    both: dict[str, Any] = {}
    for name, netlist in (("with", final), ("without", without)):
        answers = AigRunner(netlist.circuit, netlist.aig).on_rows(rows.features)
        scores = performance(rows.targets, answers, rows.output)
        both[name] = {key: scores[key] for key in ("accuracy", "balanced_accuracy")}
        both[name]["ands"] = netlist.aig.ands
    return both
