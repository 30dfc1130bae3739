"""`--rule` and `--monotone` at build time: checked before learning, built in, and proved."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import pandas as pd

from hdlgen.circuit import Circuit, ClassOutput, Encoding, TextColumn
from hdlgen.circuit.columns import words_of
from hdlgen.circuit.monotone import Monotone
from hdlgen.circuit.names import PortNamer
from hdlgen.data.dataset import Dataset
from hdlgen.data.encoders import fit_encoding
from hdlgen.errors import InputError, UndecidedError
from hdlgen.flow.budget import netlist_of
from hdlgen.flow.options import BuildOptions
from hdlgen.flow.overrides import with_flags, with_rules
from hdlgen.formal.clashes import Clashes
from hdlgen.formal.conditions import Rule, asked_missing, named_columns
from hdlgen.formal.fields import Fields, row_text
from hdlgen.formal.language import parse_monotone, parse_rule
from hdlgen.formal.monotonicity import verify_monotone
from hdlgen.formal.rules import verify_rule
from hdlgen.formal.subject import Subject
from hdlgen.formal.verdict import Verdict
from hdlgen.progress import log
from hdlgen.report.performance import performance
from hdlgen.synth.netlist import Netlist
from hdlgen.synth.ports import AigRunner

# Before learning has chosen an encoding, the properties are checked on a fine one.
FINE_BITS = 32


class Guarantees:
    """Making one checks the properties against the table, so that mistakes cost no training."""

    def __init__(self, options: BuildOptions, training: Dataset) -> None:
        self._options, self._training = options, training
        self._rules_by_encoding: dict[Encoding, list[Rule]] = {}
        self._before_rules: dict[Circuit, Circuit] = {}
        self.directions: tuple[Monotone, ...] = tuple(
            parse_monotone(text, self._fine_encoding, training.output) for text in options.monotone
        )
        if self.directions and not isinstance(training.output, ClassOutput):
            raise InputError(
                "--monotone needs classes; check a regression with `hdlgen verify --monotone`"
            )
        if not options.rules:
            return
        if not isinstance(training.output, ClassOutput):
            raise InputError("--rule needs classes; check a regression with `hdlgen verify --rule`")
        rules = self._parse(self._fine_encoding)
        clashes = Clashes(rules, Fields(self._fine_encoding), options.proof_seconds)
        clashes.require_consistent()
        for direction in self.directions:
            clashes.require_compatible(direction, training.output)

    def learning_options(self) -> BuildOptions:
        """The directions become a setting, which a method must take or refuse."""
        setting = {"monotone": self.directions} if self.directions else {}
        return replace(self._options, settings={**self._options.settings, **setting})

    def apply(self, circuit: Circuit) -> Circuit:
        """The circuit with gates that make it obey the rules."""
        if not self._options.rules:
            return circuit
        flagged = with_flags(circuit, self._needing_flags)
        encoding = flagged.encoding
        if encoding not in self._rules_by_encoding:
            rules = self._rules_by_encoding[encoding] = self._parse(encoding)
            Clashes(rules, Fields(encoding), self._options.proof_seconds).require_distinguishable()
        ruled = with_rules(flagged, self._rules_by_encoding[encoding])
        self._before_rules[ruled] = circuit
        return ruled

    def summary(self, netlist: Netlist, scored: Dataset) -> dict[str, Any]:
        """The proofs, and what the rules cost against the same circuit without them."""
        if not (self._options.rules or self.directions):
            return {}
        proofs, costs = self.prove(netlist), {}
        if self._options.rules:
            costs["rules"] = cost(netlist, netlist_of(self._before_rules[netlist.circuit]), scored)
        return {"guarantees": proofs, "costs": costs}

    def prove(self, netlist: Netlist) -> list[dict[str, Any]]:
        """Prove each property on the final AIG, or refuse the build."""
        subject, seconds = Subject(netlist.circuit, netlist.aig), self._options.proof_seconds
        records = []
        for rule in self._parse(netlist.circuit.encoding):
            verdict = verify_rule(subject, rule, seconds)
            records.append(self._proved(verdict, rule.text))
        for direction, text in zip(self.directions, self._options.monotone, strict=True):
            log.info("proving --monotone %s", text)
            verdict = verify_monotone(subject, direction, seconds)
            records.append(self._proved(verdict, text))
        return records

    def _proved(self, verdict: Verdict, typed: str) -> dict[str, Any]:
        if verdict.status == "proved":
            return asdict(verdict.record()) | {"typed": typed, "domain": verdict.domain}
        if verdict.vacuous:
            raise InputError(f"the rule {verdict.claim!r}: {verdict.notes[0]}")
        if verdict.status == "unknown":
            raise UndecidedError(
                f"'{verdict.claim}' was not proved in {self._options.proof_seconds:g} s, so "
                "nothing was written; raise --proof-seconds or lower --max-gates"
            )
        pairs = zip(verdict.counterexample, verdict.predictions, strict=True)
        shown = " but ".join(f"({row_text(row)}) gets {answer}" for row, answer in pairs)
        raise InputError(
            f"'{verdict.claim}' does not hold once the rules overrule what was learned: {shown}. "
            "Widen or drop a rule, so that it goes on applying in each --monotone direction"
        )

    def _parse(self, encoding: Encoding) -> list[Rule]:
        rules = [parse_rule(text, encoding, self._training.output) for text in self._options.rules]
        for rule in rules:
            if len(rule.allowed) != 1:
                raise InputError(f"--rule {rule.text!r} must name the one class to give")
        return rules

    @cached_property
    def _needing_flags(self) -> set[str]:
        conditions = [rule.condition for rule in self._parse(self._fine_encoding)]
        cells = self._training.features
        gappy = {name for name in named_columns(*conditions) if cells[name].isna().any()}
        return gappy | asked_missing(*conditions)

    @cached_property
    def _fine_encoding(self) -> Encoding:
        words = tuple(dict.fromkeys(words_of(" ".join(self._options.rules) or "any")))

        def any_word(cells: pd.Series, namer: PortNamer) -> TextColumn:
            ports = tuple(namer.extra(f"word{place}") for place in range(len(words)))
            return TextColumn(name=str(cells.name), words=words, word_ports=ports)

        texts: dict[str, Callable[[pd.Series, PortNamer], TextColumn]]
        texts = dict.fromkeys(self._options.settings.get("text", ()), any_word)
        ranges = self._options.settings.get("ranges")
        return fit_encoding(self._training.features, bits=FINE_BITS, ranges=ranges, texts=texts)


def cost(final: Netlist, without: Netlist, rows: Dataset) -> dict[str, Any]:
    """What a guarantee took: both AIGs simulated on the same rows."""
    both: dict[str, Any] = {}
    for name, netlist in (("with", final), ("without", without)):
        answers = AigRunner(netlist.circuit, netlist.aig).on_rows(rows.features)
        scores = performance(rows.targets, answers, rows.output)
        both[name] = {key: scores[key] for key in ("accuracy", "balanced_accuracy")}
        both[name]["ands"] = netlist.aig.ands
    return both
