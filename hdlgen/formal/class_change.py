"""The SAT query behind explanations: which rows get another prediction than a given one?"""

from hdlgen.formal.design import Design
from hdlgen.formal.fields import Levels
from hdlgen.formal.search import Points, Search
from hdlgen.formal.symbolic import SymbolicRow
from hdlgen.logic.building import negate
from hdlgen.synth.ports import unread_columns

# One hard call may take this share of the time left, so that the easy ones after it still run.
SHARE_OF_TIME = 0.2


class ClassChange:
    """A symbolic `row`, and the literal `differs`: its prediction is not that of `levels`."""

    def __init__(self, design: Design, levels: Levels, seconds: float) -> None:
        self.design, self.levels, self.search = design, levels, Search(seconds)
        self.code = int(design.decide(levels[None])[0])
        self.row = SymbolicRow(self.search, design.fields)
        output = design.output(self.search.logic, self.row.port_bits())
        self.differs = negate(output.equals(self.code))
        unread = set(unread_columns(design.circuit, design.main_aig))
        self.read = [at for at, field in enumerate(design.fields) if field.name not in unread]

    def solve(self, *literals: int) -> Points | None:
        """A row for which these literals hold and the prediction differs; None if there is none."""
        seconds = max(self.search.seconds_left * SHARE_OF_TIME, 1.0)
        return self.search.solve(self.differs, *literals, seconds=seconds)
