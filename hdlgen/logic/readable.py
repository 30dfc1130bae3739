"""Print an AIG as Boolean equations, or as a Graphviz drawing."""

import json

import numpy as np

from hdlgen.logic.aig import Aig

MOST_TERMS = 6


def equations(aig: Aig) -> list[str]:
    """Factored ANDs and ORs. A gate gets a name, such as `_3`, if it is shared or grows long."""
    needed = aig.cone(aig.outputs)
    read = [*aig.gates[needed[aig.first_gate :]].ravel(), *aig.outputs]
    readers = np.bincount(np.array(read, np.int64) >> 1, minlength=len(needed))
    # Each literal's text, the operator on top of it, and how many terms it has.
    forms = [("0", "", 1), ("1", "", 1)]
    forms += [(sign + name, "", 1) for name in aig.input_names for sign in ("", "!")]
    lines: list[str] = []
    for node, pair in enumerate(aig.gates.tolist(), aig.first_gate):
        terms = sum(forms[literal][2] for literal in pair)
        both = " & ".join(_within(forms[literal], "&") for literal in pair)
        either = " | ".join(_within(forms[literal ^ 1], "|") for literal in pair)
        if needed[node] and (readers[node] > 1 or terms > MOST_TERMS):
            name, positive = f"_{len(lines) + 1}", both.count("!") <= either.count("!")
            lines.append(f"{name} = {both if positive else either}")
            forms += [(name, "", 1), (f"!{name}", "", 1)][:: 1 if positive else -1]
        else:
            forms += [(both, "&", terms), (either, "|", terms)] if needed[node] else forms[:2]
    outputs = zip(aig.output_names, aig.outputs, strict=True)
    return lines + [f"{name} = {forms[literal][0]}" for name, literal in outputs]


def _within(form: tuple[str, str, int], operator: str) -> str:
    return form[0] if form[1] in ("", operator) else f"({form[0]})"


def to_dot(aig: Aig) -> str:
    """Inputs on the left and outputs on the right. A dashed line with a circle negates."""
    needed = aig.cone(aig.outputs)
    lines = ["digraph circuit {", "rankdir=LR", 'node [fontname="Helvetica", fontsize=11]']
    sources = [(node, name) for node, name in enumerate(["0", *aig.input_names]) if needed[node]]
    lines += [f"n{node} [label={json.dumps(name)}, shape=box]" for node, name in sources]
    lines.append(f"{{rank=source; {'; '.join(f'n{node}' for node, _ in sources)}}}")
    for node, pair in enumerate(aig.gates.tolist(), aig.first_gate):
        if needed[node]:
            lines.append(f'n{node} [label="&", shape=circle, width=0.3, fixedsize=true]')
            lines += [_edge(literal, f"n{node}") for literal in pair]
    for place, (name, literal) in enumerate(zip(aig.output_names, aig.outputs, strict=True)):
        lines.append(f"o{place} [label={json.dumps(name)}, shape=box, style=bold]")
        lines.append(_edge(literal, f"o{place}"))
    return "\n".join([*lines, "}", ""])


def _edge(literal: int, target: str) -> str:
    return f"n{literal >> 1} -> {target}{' [style=dashed, arrowhead=odot]' * (literal & 1)}"
