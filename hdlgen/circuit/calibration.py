"""What a model stores to turn its votes, leaves or score into probabilities. It takes no gates."""

import math
from itertools import pairwise

import msgspec

from hdlgen.errors import InputError


class _Calibration(
    msgspec.Struct, frozen=True, kw_only=True, tag_field="kind", forbid_unknown_fields=True
):
    # Of two classes, the one whose probability is called the risk.
    positive: int


class VoteLink(_Calibration, frozen=True, kw_only=True, tag="votes"):
    """The softmax of `slope * votes + biases`, with a vote and a bias for each class."""

    slope: float
    biases: tuple[float, ...]

    def __post_init__(self) -> None:
        _require(all(map(math.isfinite, (self.slope, *self.biases))))


class LeafTable(_Calibration, frozen=True, kw_only=True, tag="leaves"):
    """Each class's probability at each leaf: below and then above each split, in their order.

    In a circuit that is not a tree, each answer counts as a leaf.
    """

    probabilities: tuple[tuple[float, ...], ...]

    def __post_init__(self) -> None:
        _require(len({len(leaf) for leaf in self.probabilities}) == 1)
        _require(all(min(leaf, default=-1) >= 0 and sum(leaf) > 0 for leaf in self.probabilities))


class RiskTable(_Calibration, frozen=True, kw_only=True, tag="risk_table"):
    """For each total that the output `score` can have: the risk, and its 95 % interval.

    `rows` counts the training rows with each total.
    """

    totals: tuple[int, ...]
    risks: tuple[float, ...]
    lows: tuple[float, ...]
    highs: tuple[float, ...]
    rows: tuple[int, ...]

    def __post_init__(self) -> None:
        columns = (self.totals, self.risks, self.lows, self.highs, self.rows)
        _require(len(self.totals) > 0 and len(set(map(len, columns))) == 1)
        _require(all(low < high for low, high in pairwise(self.totals)))
        _require(all(0 <= risk <= 1 for risk in (*self.risks, *self.lows, *self.highs)))


Calibration = VoteLink | LeafTable | RiskTable


def _require(is_sound: bool) -> None:
    if not is_sound:
        raise InputError("the calibration does not give probabilities")
