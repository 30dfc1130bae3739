"""The analogue-to-digital converters that a board can read, each as the waveform on its pins.

Nothing here loads Amaranth. `sequencer.py` plays a waveform.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import NamedTuple

# The pins follow a step by two cycles, and the input takes two more to be synchronised.
LEAST_TICK = 3


class Step(NamedTuple):
    """The levels of the three output pins for one tick, and what to do with the input at its end.

    `read` takes the input as the code's next bit. With `check` it must be low, which shows that a
    chip is there. `wait` stretches the step to the converter's `wait_seconds`.
    """

    select: int
    clock: int
    data: int
    read: bool = False
    check: bool = False
    wait: bool = False


@dataclass(frozen=True)
class Converter:
    """`steps` gives the waveform that reads one of so many channels, most significant bit first."""

    name: str
    bus: str
    bits: int
    channels: int
    tick_seconds: float
    steps: Callable[[int, int], Iterator[Step]]
    signed: bool = False
    wait_seconds: float = 0.0
    full_scale: str = "VREF"

    @property
    def codes(self) -> range:
        return (
            range(-(1 << self.bits - 1), 1 << self.bits - 1)
            if self.signed
            else range(1 << self.bits)
        )

    def cycles(self, wait: bool, clock_hz: float) -> int:
        """The length of a step."""
        seconds = self.wait_seconds if wait else self.tick_seconds
        return max(LEAST_TICK, ceil(round(seconds * clock_hz, 6)))

    def scan(self, channels: int) -> list[Step]:
        """The waveform that reads the first channels in turn. The pins then rest at its end."""
        return [step for channel in range(channels) for step in self.steps(channel, channels)]


def _bits(number: int, width: int) -> list[int]:
    return [number >> place & 1 for place in reversed(range(width))]


def _mcp3x08(width: int, channel: int, _: int) -> Iterator[Step]:
    """SPI mode 0: start, single-ended, the channel, a clock to sample, a null bit, the result."""
    sent = [1, 1, *_bits(channel, 3), *[0] * (2 + width)]
    for clock, bit in enumerate(sent):
        yield from (Step(0, 0, bit), Step(0, 1, bit, read=clock > 6, check=clock == 6))
    yield from (Step(0, 0, 0), Step(1, 0, 0), Step(1, 0, 0))


def _adc128s022(channel: int, channels: int) -> Iterator[Step]:
    """SPI mode 3: four zeros and the result come out, while the next channel's number goes in."""
    frames = [(channel + 1) % channels]
    # Only a power cycle resets the chip's channel, so a first frame is spent on choosing channel 0.
    for index, chosen in enumerate([0, *frames] if channel == 0 else frames):
        counts = channel > 0 or index > 0
        yield Step(0, 1, 0)
        for clock, bit in enumerate(_bits(chosen << 11, 16)):
            yield Step(0, 0, bit)
            yield Step(0, 1, bit, read=counts and clock > 3, check=clock == 3)
        yield Step(1, 1, 0)


def _i2c_bit(level: int, read: bool = False, check: bool = False) -> Iterator[Step]:
    """The data line changes only in the middle of the clock's low time."""
    yield from (Step(1, 0, level), Step(1, 1, level, read, check), Step(1, 0, level))


def _i2c_transfer(sent: list[int], received: int = 0) -> Iterator[Step]:
    """A start, bytes that the chip acknowledges, bytes from the chip, and a stop."""
    yield from (Step(1, 1, 1), Step(1, 1, 0), Step(1, 0, 0))
    for byte in sent:
        for bit in _bits(byte, 8):
            yield from _i2c_bit(bit)
        yield from _i2c_bit(1, check=True)
    for left in reversed(range(received)):
        for _ in range(8):
            yield from _i2c_bit(1, read=True)
        yield from _i2c_bit(0 if left else 1)
    yield from (Step(1, 0, 0), Step(1, 1, 0), Step(1, 1, 1))


def _ads1115(channel: int, _: int) -> Iterator[Step]:
    """One conversion against ground, at the address that ADDR gives when it is grounded."""
    address, result, config = 0x48 << 1, 0, 1
    # Start now; the channel; ±4.096 V; single shot; 860 samples a second; no comparator.
    setting = 1 << 15 | (4 + channel) << 12 | 1 << 9 | 1 << 8 | 7 << 5 | 3
    yield from _i2c_transfer([address, config, *setting.to_bytes(2)])
    yield Step(1, 1, 1, wait=True)
    yield from _i2c_transfer([address, result])
    yield from _i2c_transfer([address | 1], received=2)


# A 1 MHz clock is the Microchip parts' limit at 2.7 V, and within the 0.8 to 3.2 MHz of the
# ADC128S022. The ADS1115 wakes in 25 µs, and its own clock may be a tenth slow.
CONVERTERS = {
    converter.name: converter
    for converter in (
        Converter("mcp3208", "spi", 12, 8, 0.5e-6, partial(_mcp3x08, 12)),
        Converter("mcp3008", "spi", 10, 8, 0.5e-6, partial(_mcp3x08, 10)),
        Converter("adc128s022", "spi", 12, 8, 0.25e-6, _adc128s022, full_scale="VA"),
        Converter("ads1115", "i2c", 16, 4, 1.25e-6, _ads1115, True, 1.35e-3, "4.096 V"),
    )
}
