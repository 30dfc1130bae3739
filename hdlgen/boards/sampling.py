"""How a converter's codes become a circuit's samples, and whether the two belong together."""

from dataclasses import dataclass
from typing import Any

from hdlgen.boards.converters import Converter
from hdlgen.circuit import Circuit, NumberColumn, Range
from hdlgen.errors import InputError, option

# A recording's own rate is rarely exact, and a filter's response hardly moves within this.
RATE_TOLERANCE = 0.02


@dataclass(frozen=True)
class Sampling:
    """Channel k feeds column k with `(code - offset) >> shift`, saturated to the column's range."""

    converter: Converter
    columns: tuple[NumberColumn, ...]
    rate: float
    offset: int = 0
    shift: int = 0

    def unsaturated(self, code: Any) -> Any:
        """The sample for a code, which may be a number or an Amaranth value."""
        moved = code - self.offset if self.offset else code
        return moved >> self.shift if self.shift >= 0 else moved << -self.shift

    @property
    def reach(self) -> Range:
        """The samples that the converter can give. The last code stands for all up to the next."""
        codes = self.converter.codes
        last = max(self.unsaturated(codes[-1]), self.unsaturated(codes.stop) - 1)
        return Range(self.unsaturated(codes[0]), last)

    def period(self, clock_hz: float) -> int:
        """The clock's cycles from one sample to the next."""
        return round(clock_hz / self.rate)

    def require_time(self, clock_hz: float, circuit_cycles: int) -> None:
        converter, count = self.converter, len(self.columns)
        scan = sum(converter.cycles(step.wait, clock_hz) for step in converter.scan(count))
        if (least := scan + circuit_cycles + 4) > self.period(clock_hz):
            raise InputError(
                f"{option('rate')} {self.rate:g} is too fast: with {count} of the "
                f"{converter.name}'s channels, the most is {clock_hz // least:.0f}"
            )

    def formula(self, column: NumberColumn) -> str:
        text = f"code {'-+'[self.offset < 0]} {abs(self.offset)}" if self.offset else "code"
        if self.shift:
            text = f"({text})" if self.offset else text
            factor = 1 << abs(self.shift)
            text = f"floor({text} / {factor})" if self.shift > 0 else f"{text} * {factor}"
        if self.reach.low < column.low or self.reach.high > column.high:
            return f"{text}, limited to {column.low}..{column.high}"
        return text


def plan_sampling(
    circuit: Circuit, converter: Converter, rate: float, offset: int | None, shift: int | None
) -> Sampling:
    """With no offset or shift given, the training samples must be the converter's own codes."""
    if abs(shift or 0) >= converter.bits or abs(offset or 0) > 1 << converter.bits:
        raise InputError(
            f"the {converter.name} has {converter.bits} bits, so {option('adc_shift')} must be "
            f"within ±{converter.bits - 1} and {option('adc_offset')} within ±{1 << converter.bits}"
        )
    sampling = Sampling(converter, _columns(circuit, converter), rate, offset or 0, shift or 0)
    trained = Range.union([column.domain.full for column in sampling.columns])
    seen = Range.union([Range(*map(int, column.seen)) for column in sampling.columns])
    if offset is None and shift is None:
        _require_same_codes(converter, trained, seen)
    elif Range.union([seen, sampling.reach]) != sampling.reach:
        raise InputError(
            f"the training samples run from {seen.low} to {seen.high}, but with that "
            f"{option('adc_offset')} and {option('adc_shift')} the {converter.name} gives only "
            f"{sampling.reach.low} to {sampling.reach.high}"
        )
    recorded = circuit.front_end and circuit.front_end.rate
    if recorded and abs(rate / recorded - 1) > RATE_TOLERANCE:
        raise InputError(
            f"{option('rate')} {rate:g} is not the recording's {recorded:g} samples a second, "
            "and the circuit counts time in samples; use that rate, or resample and build again"
        )
    return sampling


def _columns(circuit: Circuit, converter: Converter) -> tuple[NumberColumn, ...]:
    encoding = circuit.front_end.channels if circuit.front_end else circuit.encoding
    if len(encoding.columns) > converter.channels:
        raise InputError(
            f"the circuit has {len(encoding.columns)} columns and the {converter.name} "
            f"{converter.channels} channels; choose the columns with `hdlgen build --features`"
        )
    columns = []
    for column in encoding.columns:
        if not (isinstance(column, NumberColumn) and column.unscaled):
            raise InputError(
                f"column {column.name!r} needs scaling or coding on its way to its port, and there "
                "is no host to do it; train on the converter's codes, which are whole numbers"
            )
        columns.append(column)
    return tuple(columns)


def _require_same_codes(converter: Converter, trained: Range, seen: Range) -> None:
    # Read against ground, a signed converter gives few negative codes, or none.
    width = converter.bits - (converter.signed and not trained.signed)
    is_wrong_sign = trained.signed and not converter.signed
    if trained.width == width and not is_wrong_sign:
        return
    same_scale = [option("adc_offset", 1 << converter.bits - 1)] * is_wrong_sign
    same_range = [*same_scale, option("adc_shift", width - trained.width)]
    remedies = []
    if trained.width <= width:
        flags = " ".join(same_scale) or option("adc_shift", 0)
        remedies.append(f"{flags} if one code is one unit of the samples")
    if trained.width != width:
        remedies.append(f"{' '.join(same_range)} if both cover the same voltages")
    signs = "unsigned", "signed"
    raise InputError(
        f"the {converter.name} gives {signs[converter.signed]} {converter.bits}-bit codes, but the "
        f"circuit takes {signs[trained.signed]} {trained.width}-bit samples (trained on {seen.low} "
        f"to {seen.high}). Train on the converter's codes, or say how they map: "
        + ", or ".join(remedies)
    )
