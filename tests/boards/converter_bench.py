"""cocotb: a model of each converter, from its data sheet, on a board with no host.

`job.json` has the chip and its channels' codes for each round; `null` unplugs it for one. What the
board logs goes to `heard.bin`, and the pins' state at the end of each round to `shown.json`.
"""

import json
from pathlib import Path

import cocotb
from cocotb.simtime import get_sim_time
from cocotb.triggers import FallingEdge, First, RisingEdge, Timer

from tests.boards.uart_bench import listen


def now():
    return get_sim_time("ns")


class Chip:
    """`codes` are the voltages on its inputs, or None while it is unplugged."""

    def __init__(self, dut):
        self.dut, self.codes = dut, None

    def drive(self, level):
        self.dut.reply.value = 1 if self.codes is None else level  # the FPGA's pull-up

    def sample(self, channel):
        return self.codes[channel] if self.codes else 0


class SpiChip(Chip):
    """The times are in nanoseconds, at 2.7 V."""

    def __init__(self, dut):
        super().__init__(dut)
        self.changed, self.rose, self.deselected = 0, -self.PERIOD, 0
        cocotb.start_soon(self.watch_data())

    async def watch_data(self):
        while True:
            await self.dut.data.value_change
            assert now() - self.rose >= self.HOLD
            self.changed = now()

    async def select(self):
        await FallingEdge(self.dut.select)
        assert now() - self.deselected >= self.DESELECTED

    async def rise(self, least):
        """The bit that the clock's next rising edge takes, which must be this long in coming."""
        since = now()
        await First(RisingEdge(self.dut.clock), RisingEdge(self.dut.select))
        assert not self.dut.select.value, "deselected in the middle of a conversion"
        assert now() - since >= least and now() - self.rose >= self.PERIOD
        assert now() - self.changed >= self.SETUP
        self.rose = now()
        return int(self.dut.data.value)

    async def fall(self, level=None):
        await FallingEdge(self.dut.clock)
        assert now() - self.rose >= self.HALF
        if level is not None:
            cocotb.start_soon(self.put_out(level))

    async def put_out(self, level):
        self.drive(1 - level)  # a master that reads too soon gets the wrong bit
        await Timer(self.OUTPUT_DELAY, "ns")
        self.drive(level)

    async def deselect(self):
        await RisingEdge(self.dut.select)
        self.drive(1)
        self.deselected = now()


class Mcp3208(SpiChip):
    """After a start bit: single-ended, three channel bits, one clock, a null bit and the code."""

    BITS, PERIOD, HALF, DESELECTED, SETUP, HOLD, OUTPUT_DELAY = 12, 1000, 250, 500, 50, 50, 200

    async def serve(self):
        await self.select()
        while not await self.rise(100):
            await self.fall()
        command = []
        for _ in range(5):
            await self.fall()
            command.append(await self.rise(self.HALF))
        assert command[0], "differential"
        code = self.sample(int("".join(map(str, command[1:4])), 2))
        for bit in f"0{code:0{self.BITS}b}":
            await self.fall(int(bit))
            await self.rise(self.HALF)
        await self.deselect()


class Mcp3008(Mcp3208):
    BITS = 10


class Adc128s022(SpiChip):
    """Four zeros and the code of the channel that the last frame chose, on falling edges."""

    PERIOD, LONGEST, HALF, DESELECTED, SETUP, HOLD, OUTPUT_DELAY = 312, 1250, 125, 0, 10, 10, 27
    channel = 1  # as the FPGA's last design may have left it

    async def serve(self):
        await self.select()
        control = []
        for bit in f"{self.sample(self.channel):016b}":
            last = self.rose
            await self.fall(int(bit))
            control.append(await self.rise(self.HALF))
            assert len(control) == 1 or self.rose - last <= self.LONGEST
        self.channel = int("".join(map(str, control[2:5])), 2)
        await self.deselect()


class Ads1115(Chip):
    """In fast mode, at address 0x48, with its slowest oscillator."""

    LOW, HIGH, AROUND_START, FREE, SETUP, OUTPUT_DELAY = 1300, 600, 600, 1300, 100, 900
    CONVERSION = 25_000 + 1e9 / (860 * 0.9)
    pointer = result = stopped = 0
    pending = None

    async def bit(self, level=1):
        """One clock, in which the chip puts out a level. Gives the line's, or None after a stop."""
        dut, fell = self.dut, now()
        await Timer(self.OUTPUT_DELAY, "ns")
        self.drive(level)
        changed = now()
        while not dut.clock.value:
            if await First(RisingEdge(dut.clock), edge := dut.data.value_change) is edge:
                changed = now()
        assert now() - fell >= self.LOW and now() - changed >= self.SETUP
        rose, seen = now(), int(dut.data.value) & level
        await First(FallingEdge(dut.clock), dut.data.value_change)
        assert now() - rose >= self.HIGH
        if dut.clock.value:
            assert dut.data.value, "a start in the middle of a transfer"
            self.stopped = now()
            return None
        return seen

    async def take_byte(self):
        if (first := await self.bit()) is None:
            return None
        byte = first
        for _ in range(7):
            byte = byte << 1 | await self.bit()
        assert await self.bit(0) == 0 and self.dut.data.value, "the master held the acknowledge"
        return byte

    async def serve(self):
        await FallingEdge(self.dut.data)
        started = now()
        assert self.dut.clock.value and started - self.stopped >= self.FREE
        await FallingEdge(self.dut.clock)
        assert now() - started >= self.AROUND_START
        address = await self.take_byte()
        assert address >> 1 == 0x48
        await (self.read() if address & 1 else self.write())

    async def write(self):
        self.pointer, written = await self.take_byte(), []
        while (byte := await self.take_byte()) is not None:
            written.append(byte)
        if written:
            config = int.from_bytes(bytes(written))
            fields = (
                config >> 15,
                config >> 14 & 1,
                config >> 9 & 7,
                config >> 8 & 1,
                config >> 5 & 7,
            )
            assert (self.pointer, len(written)) == (1, 2)
            assert fields == (1, 1, 1, 1, 7), (
                "start, against ground, 4.096 V, single shot, 860 a second"
            )
            self.pending = now() + self.CONVERSION, self.sample(config >> 12 & 3)

    async def read(self):
        assert self.pointer == 0
        if self.pending and now() >= self.pending[0]:
            self.result = self.pending[1]
        for byte, acknowledge in zip(self.result.to_bytes(2, signed=True), (0, 1), strict=True):
            for bit in f"{byte:08b}":
                await self.bit(int(bit))
            assert await self.bit() == acknowledge
        assert await self.bit() is None


CHIPS = {"mcp3208": Mcp3208, "mcp3008": Mcp3008, "adc128s022": Adc128s022, "ads1115": Ads1115}


async def serve_for_ever(chip):
    while True:
        await chip.serve()


@cocotb.test(timeout_time=100, timeout_unit="ms")
async def voltages_become_decisions(dut):
    job, heard, shown, starts = json.loads(Path("job.json").read_text()), bytearray(), [], []
    dut.reply.value = 1
    await Timer(1, "us")
    chip = CHIPS[job["chip"]](dut)
    cocotb.start_soon(serve_for_ever(chip))
    cocotb.start_soon(listen(dut.tx, heard))
    for chip.codes in job["rounds"]:
        await First(FallingEdge(dut.select), FallingEdge(dut.data))
        starts.append(now())
        await Timer(job["period_ns"] - 100, "ns")
        shown.append([int(dut.valid.value), int(dut.toggle.value), int(dut.label.value)])
    assert abs(starts[-1] - starts[0] - job["period_ns"] * (len(starts) - 1)) < 10 * len(starts)
    await Timer(400, "us")
    Path("heard.bin").write_bytes(heard)
    Path("shown.json").write_text(json.dumps(shown))
