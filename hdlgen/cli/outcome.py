"""What a command hands back."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Outcome:
    """The result as text for people and as data for `--json`."""

    text: str
    data: dict[str, Any]
    exit_code: int = 0
