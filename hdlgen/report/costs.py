"""What a build's constraints cost, and how sure its floors are, in words."""

import math
from typing import Any

_NAMES = {"rules": "the rules", "monotone": "monotonicity"}


def cost_lines(summary: dict[str, Any]) -> list[str]:
    return [
        f"Cost of {_NAMES[kind]} on the {summary['scored_on']}: "
        f"accuracy {_change(both, 'accuracy', '.1%')}, "
        f"balanced accuracy {_change(both, 'balanced_accuracy', '.1%')}, "
        f"ANDs {_change(both, 'ands', ',')}"
        for kind, both in summary.get("costs", {}).items()
    ]


def _change(both: dict[str, Any], key: str, style: str) -> str:
    return f"from {both['without'][key]:{style}} to {both['with'][key]:{style}}"


def price_lines(summary: dict[str, Any]) -> list[str]:
    if "priced_columns" not in summary:
        return []
    allowed = "" if summary["max_cost"] is None else f" of {summary['max_cost']:g} allowed"
    prices = ", ".join(f"{name} {price:g}" for name, price in summary["priced_columns"].items())
    return [f"Its measurements cost {summary['cost']:g}{allowed}{f': {prices}' * bool(prices)}"]


def floor_lines(summary: dict[str, Any]) -> list[str]:
    lines = []
    for name, found in summary.get("min_recall", {}).items():
        line = (
            f"Recall of {name!r}, to be at least {found['floor']:.1%}: "
            f"{found['validation_recall']:.1%} on {found['validation_rows']:,} "
            f"{found.get('judged_on', 'validation rows')}"
        )
        if found["recall"] is not None:
            line += f", {found['recall']:.1%} on the {summary['scored_on']}"
        if "confidence" in found:
            line += f". The floor holds on new rows with a probability of about {sureness(found)}%"
        lines.append(line)
    return lines


def sureness(floor: dict[str, Any]) -> int:
    """The percent chance that a floor holds, rounded down, and never a certainty."""
    return math.floor(100 * min(floor["confidence"], 0.99))
