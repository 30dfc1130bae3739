"""Rules for a signal circuit. They speak of its features, which exist only once it is learned."""

from collections.abc import Sequence
from typing import Any

from hdlgen.circuit import Circuit
from hdlgen.constraints.guarantees import Guarantees
from hdlgen.constraints.overrides import with_rules
from hdlgen.data.dataset import Dataset
from hdlgen.data.encoders import Edges
from hdlgen.data.signals import Events, Windows
from hdlgen.errors import InputError, listed, option
from hdlgen.formal.conflicts import ConflictChecker
from hdlgen.formal.fields import Fields
from hdlgen.report.detection import SignalScores
from hdlgen.synth.netlist import Netlist, netlist_of


class FeatureRules(Guarantees):
    """Builds rules into whichever circuit has their features, and proves them on its AIG."""

    def __init__(self, training: Dataset, rules: Sequence[str], *others: Any, **named: Any) -> None:
        super().__init__(training, (), *others, **named)  # there is nothing to check them on yet
        self._rules = rules

    @property
    def columns(self) -> set[str]:
        return set()

    @property
    def edges(self) -> Edges:
        return {}

    def apply(self, circuit: Circuit) -> Circuit:
        if not self._rules:
            return circuit
        try:
            rules = self._parse(circuit.encoding)
        except InputError as error:
            raise InputError(
                f"{error}. A signal's {option('rules')} can name the features that are learned "
                f"within the budget, beside the rule: {listed(circuit.encoding.wires, 40)}"
            ) from None
        conflicts = ConflictChecker(rules, Fields(circuit.encoding), self._proof_seconds)
        conflicts.require_consistent()
        conflicts.require_distinguishable()
        self._before_rules[ruled := with_rules(circuit, rules)] = circuit
        return ruled

    def summary(self, netlist: Netlist, scored: Dataset, unrolls: bool = True) -> dict[str, Any]:
        if not self._rules:
            return {}
        assert isinstance(scored, Windows | Events)
        both, without = {}, netlist_of(self._before_rules[netlist.circuit])
        for name, own in (("with", netlist), ("without", without)):
            scores = SignalScores(own.circuit, own.aig, scored).overall()
            both[name] = {key: scores[key] for key in ("accuracy", "balanced_accuracy")}
            both[name]["ands"] = own.aig.ands
        return {"guarantees": self.prove(netlist), "costs": {"rules": both}}
