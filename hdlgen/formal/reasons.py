"""A minimal sufficient reason: the ranges within which any row gets one row's decision."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hdlgen.circuit import CategoryColumn, NumberColumn, Range
from hdlgen.errors import UndecidedError
from hdlgen.formal.class_change import ClassChange
from hdlgen.formal.fields import MISSING, Field, Levels, cell_text
from hdlgen.formal.values import highest_value, lowest_value, range_text, tidy_number
from hdlgen.logic.building import FALSE

SAMPLES = 128
MOST_CANDIDATES = 1 << 16


@dataclass(frozen=True)
class Allowed:
    """The levels that a reason leaves open to one field. A number has one span at most."""

    spans: tuple[Range, ...]
    missing: bool

    @classmethod
    def only(cls, level: int) -> "Allowed":
        return cls((), True) if level == MISSING else cls((Range(level, level),), False)

    def has(self, code: int) -> bool:
        return any(low <= code <= high for low, high in self.spans)

    def allows_missing(self, field: Field) -> bool:
        return self.missing if field.sees_missing else self.has(field.fill)

    def data(self, field: Field, own: Any) -> dict[str, Any]:
        """For JSON. A number that must be missing has no range, so it lists no categories."""
        missing, column = self.allows_missing(field), field.column
        if not (isinstance(column, NumberColumn) and self.spans):
            return {"categories": self._categories(field), "missing": missing}
        low, high = self._ends(field)
        # The row's own value belongs, even if it is a fraction in a column of whole numbers.
        inside = [] if own is None else [own]
        return {
            "low": None if low is None else tidy_number(min([lowest_value(column, low), *inside])),
            "high": None
            if high is None
            else tidy_number(max([highest_value(column, high), *inside])),
            "missing": missing,
        }

    def text(self, field: Field) -> str:
        name = cell_text(field.name)
        if field.word is not None:
            return f"{name} {'contains' if self.has(1) else 'lacks'} {field.word!r}"
        if not self.spans:
            return f"{name} is missing"
        if not field.number:
            values = " or ".join(map(cell_text, self._categories(field)))
        elif self.spans[0] == field.codes:
            values = "not missing"
        else:
            values = range_text(field.number, *self._ends(field))
        return f"{name} is {values}{', or missing' * self.missing}"

    def _ends(self, field: Field) -> list[int | None]:
        """An end at the edge of the port is open, since values beyond it are saturated."""
        pairs = zip(self.spans[0], field.codes, strict=True)
        return [None if end == edge else end for end, edge in pairs]

    def _categories(self, field: Field) -> list[str]:
        names = field.column.categories if isinstance(field.column, CategoryColumn) else ()
        return [name for code, name in enumerate(names) if self.has(code)]


class Reason:
    """A sufficient reason. `box` maps the position of each field that matters to its levels.

    The box is sufficient at every moment. It is also minimal, and as wide as it goes, if `exact`.
    """

    def __init__(self, change: ClassChange) -> None:
        self._change, self._search = change, change.search
        self._fields, self._rng = change.design.fields, change.search.rng
        self.box = {place: Allowed.only(int(change.levels[place])) for place in change.read}
        self.exact = True
        self._literals = {place: self._literal(place, self.box[place]) for place in self.box}
        self._samples = np.tile(change.levels, (SAMPLES, 1))
        self._last_counterexample: Levels | None = None
        order = self._by_influence()
        self._free(order)
        self.box = {place: self.box[place] for place in reversed(order) if place in self.box}
        for place in list(self.box):
            if self._fields[place].word is None:
                self._widen(place)

    def _by_influence(self) -> list[int]:
        """The fields in rising order of sampled influence on the prediction."""
        change, count = self._change, self._search.batch
        others = change.row.levels(self._search.sample(count))
        kept = self._rng.random(others.shape) < 0.5
        same = change.design.decide(np.where(kept, change.levels, others)) == change.code
        influence = (same - same.mean()) @ kept
        return sorted(self.box, key=lambda place: influence[place])

    def _free(self, places: list[int]) -> None:
        """Drop the fields that don't matter, by bisection, since in an image or text few do."""
        if not self._accept(dict.fromkeys(places), final=len(places) == 1) and len(places) > 1:
            self._free(places[: len(places) // 2])
            self._free(places[len(places) // 2 :])

    def _widen(self, place: int) -> None:
        field = self._fields[place]
        if not field.number:
            for code in range(field.codes.high + 1):
                if not self.box[place].has(code):
                    self._try(place, spans=(*self.box[place].spans, Range(code, code)))
        elif self.box[place].spans or self._find_present_value(place):
            self._stretch(place, "low", field.codes.low)
            self._stretch(place, "high", field.codes.high)
        if field.sees_missing and not self.box[place].missing:
            self._try(place, missing=True)

    def _stretch(self, place: int, end: str, limit: int) -> None:
        span = self.box[place].spans[0]
        start = getattr(span, end)

        def fails(code: int) -> bool:
            return not self._try(place, spans=(span._replace(**{end: code}),))

        if start != limit and fails(limit):
            step = 1 if limit > start else -1
            bisect_left(range(start + step, limit, step), True, key=fails)

    def _find_present_value(self, place: int) -> bool:
        """Find a value that keeps the prediction in place of a missing cell."""
        field, change = self._fields[place], self._change
        stride = 1 + (field.codes.high - field.codes.low) // MOST_CANDIDATES
        codes = np.arange(field.codes.low, field.codes.high + 1, stride)
        while len(codes):
            code = int(codes[np.abs(codes - field.fill).argmin()])
            if self._try(place, spans=(Range(code, code),)):
                return True
            if self._last_counterexample is None:
                return False
            trials = np.tile(self._last_counterexample, (len(codes), 1))
            trials[:, place] = codes
            codes = codes[change.design.decide(trials) == change.code]
        return False

    def _try(self, place: int, **changes: Any) -> bool:
        return self._accept({place: replace(self.box[place], **changes)})

    def _accept(self, changes: dict[int, Allowed | None], final: bool = True) -> bool:
        """Make these changes, where None frees a field, if the box is proved still sufficient."""
        self._last_counterexample = None
        if self._search.seconds_left <= 0:
            self.exact = False
            return False
        change, samples, literals = self._change, self._samples.copy(), dict(self._literals)
        for place, allowed in changes.items():
            field = self._fields[place]
            allowed = allowed or Allowed((field.codes,), field.sees_missing)
            samples[:, place], literals[place] = self._draw(allowed), self._literal(place, allowed)
        if (wrong := change.design.decide(samples) != change.code).any():
            self._last_counterexample = samples[wrong.argmax()]
            return False
        try:
            point = change.solve(*literals.values())
        except UndecidedError:
            self.exact &= not final
            return False
        if point is not None:
            self._last_counterexample = change.row.levels(point)
            return False
        self._samples, self._literals = samples, literals
        for place, allowed in changes.items():
            if allowed:
                self.box[place] = allowed
            else:
                del self.box[place], self._literals[place]
        return True

    def _draw(self, allowed: Allowed) -> Levels:
        """Sample allowed levels. Half are ends, where the prediction is likeliest to differ."""
        spans = np.array([*allowed.spans, *[(MISSING, MISSING)] * allowed.missing])
        lows, highs = spans[self._rng.integers(len(spans), size=SAMPLES)].T
        kinds = self._rng.integers(4, size=SAMPLES)
        return np.select(
            [kinds == 0, kinds == 1], [lows, highs], self._rng.integers(lows, highs + 1)
        )

    def _literal(self, place: int, allowed: Allowed) -> int:
        cell, logic = self._change.row.cells[place], self._search.logic
        inside = logic.any_of(cell.word.within(*span) for span in allowed.spans)
        return logic.either(cell.present(inside), cell.missing if allowed.missing else FALSE)
