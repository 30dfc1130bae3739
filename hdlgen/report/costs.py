"""What a build's guarantees cost, in words."""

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
