"""Verdicts and explanations in words."""

from typing import TYPE_CHECKING

from hdlgen.errors import option
from hdlgen.formal.fields import cell_text, row_text
from hdlgen.formal.verdict import Verdict

if TYPE_CHECKING:
    from hdlgen.formal.explain import Explanation

MOST_DOMAIN_LINES = 40
COVERED = "Proved for every combination of these inputs (numbers beyond them are saturated):"


def domain_lines(domain: dict[str, str]) -> list[str]:
    lines = [f"  {name}: {values}" for name, values in domain.items()]
    if len(lines) > MOST_DOMAIN_LINES:
        rest = len(lines) - MOST_DOMAIN_LINES
        lines[MOST_DOMAIN_LINES:] = [f"  and {rest:,} more columns, which --json lists"]
    return lines


def verdicts_text(verdicts: list[Verdict]) -> str:
    """Proofs mostly share their domain, which is then printed once."""
    shared = next((v.domain for v in verdicts if v.domain and v.status == "proved"), {})
    parts = []
    for verdict in verdicts:
        own = {name: text for name, text in verdict.domain.items() if text != shared.get(name)}
        differs = own and verdict.status == "proved"
        extra = ["  Unlike the list below, this covers", *domain_lines(own)] if differs else []
        parts.append([*_verdict_lines(verdict), *extra])
    parts += [[COVERED, *domain_lines(shared)]] if shared else []
    return "\n\n".join("\n".join(lines) for lines in parts)


def _verdict_lines(verdict: Verdict) -> list[str]:
    lines = [f"{'vacuous' if verdict.vacuous else verdict.status}: {verdict.claim}"]
    if verdict.counterexample:
        first, *others = verdict.counterexample
        answers = list(map(cell_text, verdict.predictions))
        lines += ["  Counterexample, confirmed by simulation:", f"    {row_text(first)}"]
        lines.append(f"    gets {answers[0]}")
        for row in others:
            moved = row_text({name: cell for name, cell in row.items() if cell != first[name]})
            lines[-1] += f", but with {moved} it gets {answers[1]}"
        if verdict.kind == "equals":
            lines[-1] += f" here, and {answers[1]} from the other build"
    return lines + [f"  {note}" for note in verdict.notes]


def explanation_text(found: "Explanation", title: str) -> str:
    parts = [
        [f"{title}: {cell_text(found.prediction)}", *(f"  {note}" for note in found.notes)],
        _reason_lines(found),
        _change_lines(found),
        _controlling_lines(found),
    ]
    return "\n\n".join("\n".join(lines) for lines in parts)


def _reason_lines(found: "Explanation") -> list[str]:
    if not found.reason_text:
        return ["Every possible row gets this decision (proved)."]
    return [
        "Any row gets this decision, whatever else it holds, if (proved):",
        *(f"  {line}" for line in found.reason_text),
        "No condition can be dropped or widened."
        if found.reason_is_minimal
        else f"Whether a condition can be dropped or widened is unknown: {_more_time()}.",
    ]


def _change_lines(found: "Explanation") -> list[str]:
    change, exact = found.nearest_change, found.change_is_nearest
    if change is None:
        return ["No change alters it." if exact else f"No change was found: {_more_time()}."]
    return [
        f"{'The nearest' if exact else 'A'} change that gives {cell_text(change['prediction'])}:",
        *(
            f"  {cell_text(name)} from {cell_text(move['from'])} to {cell_text(move['to'])}"
            for name, move in change["changes"].items()
        ),
        *([] if exact else [f"Whether there is a nearer one is unknown: {_more_time()}."]),
    ]


def _controlling_lines(found: "Explanation") -> list[str]:
    if not found.controlling_inputs:
        return ["Controlling inputs: none; no flip of one input bit changes the decision."]
    return [
        "Controlling inputs, the bits whose flip alone changes the decision:",
        *(f"  {name}: {', '.join(bits)}" for name, bits in found.controlling_inputs.items()),
    ]


def _more_time() -> str:
    return f"the solver ran out of time, and {option('seconds')} allows longer"
