"""Put rules into a circuit as gates that overrule what it learned."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from hdlgen.circuit import (
    Builder,
    CategoryColumn,
    Circuit,
    Clauses,
    Members,
    Override,
    TextColumn,
    Thresholds,
)
from hdlgen.circuit.blocks import AnyBlock
from hdlgen.circuit.names import PortNamer
from hdlgen.formal.conditions import AllOf, Among, AnyOf, Bound, Condition, Contains, Not, Rule
from hdlgen.formal.fields import Field, Fields
from hdlgen.formal.symbolic import bound_cut

# As in `Clauses`, a literal here is twice a wire's number, plus one if negated.


def with_flags(circuit: Circuit, names: Collection[str]) -> Circuit:
    """The same decisions, with a missing-cell flag on each of these columns."""
    old = circuit.encoding
    namer = PortNamer([], {*old.wires, *circuit.outputs})
    columns = tuple(
        replace(column, flag=namer.extra(f"{column.port}_missing"))
        if column.name in names and not isinstance(column, TextColumn) and not column.flag
        else column
        for column in old.columns
    )
    return circuit.with_encoding(replace(old, columns=columns))


def with_rules(circuit: Circuit, rules: Sequence[Rule]) -> Circuit:
    """Add gates that force each rule's class, on every code with a raw value that meets it."""
    builder, fields = Builder.extending(circuit), Fields(circuit.encoding)
    triggers = []
    for number, rule in enumerate(rules, 1):
        gates = _ConditionGates(builder, fields, f"rule{number}")
        literal = gates.possible(rule.condition, True)
        triggers += builder.add(gates.name, Clauses(((literal & 1,),)), [literal >> 1])
    classes = tuple(rule.allowed[0].low for rule in rules)
    (result,) = builder.add("overruled", Override(classes), [circuit.result, *triggers])
    return builder.finish(circuit.method, result, circuit.output)


class _ConditionGates:
    def __init__(self, builder: Builder, fields: Fields, name: str) -> None:
        self.builder, self.fields, self.name = builder, fields, name

    def possible(self, condition: Condition, truth: bool) -> int:
        """The literal that is 1 where some raw row with these codes gives this truth value."""
        if isinstance(condition, Not):
            return self.possible(condition.part, not truth)
        if isinstance(condition, AllOf | AnyOf):
            parts = [self.possible(part, truth) for part in condition.parts]
            return self._join(parts, every=isinstance(condition, AllOf) == truth)
        field = self.fields[self.fields.place(condition.column)]
        column = field.column
        if isinstance(condition, Contains) and isinstance(column, TextColumn):
            return 2 * (field.wire + column.words.index(condition.word)) + (not truth)
        # A comparison is true only where the flag is down, and false wherever it is up.
        flag = [2 * (field.wire + 1) + truth] * field.flagged
        if isinstance(condition, Bound):
            return self._join([self._side(field, condition, truth), *flag], every=truth)
        if isinstance(condition, Among) and isinstance(column, CategoryColumn):
            codes = tuple(sorted(map(column.categories.index, condition.categories)))
            among = self._add(Members((codes,)), [field.wire])
            return self._join([among + (not truth), *flag], every=truth)
        if field.flagged:
            return flag[0] ^ 1
        return self._add(Members(((field.fill,) * field.sees_missing,)), [field.wire]) + (not truth)

    def _side(self, field: Field, bound: Bound, truth: bool) -> int:
        cut = bound_cut(field, bound)
        if bound.up == truth:
            return self._add(Thresholds((cut.above_code,)), [field.wire])
        return self._add(Thresholds((cut.below_code + 1,)), [field.wire]) ^ 1

    def _join(self, parts: list[int], every: bool) -> int:
        if len(parts) == 1:
            return parts[0]
        flip = int(not every)
        clause = tuple(2 * place + (part & 1 ^ flip) for place, part in enumerate(parts))
        return self._add(Clauses((clause,)), [part >> 1 for part in parts]) ^ flip

    def _add(self, block: AnyBlock, wires: list[int]) -> int:
        name = f"{self.name}_test{len(self.builder.blocks)}"
        return 2 * self.builder.add(name, block, wires)[0]
