"""cocotb: an MCP3208 with its data sheet's timing, at 2.7 V. Reads `rows.json`."""

import json
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles, FallingEdge, First, RisingEdge, Timer

# Nanoseconds: the clock's period and each half; select to first edge; deselected; data in; out.
PERIOD, HALF, SELECT_SETUP, DESELECTED, SETUP, HOLD, OUTPUT_DELAY = 1000, 250, 100, 500, 50, 50, 200


def now():
    return get_sim_time("ns")


class Chip:
    def __init__(self, dut):
        self.dut, self.deselected, self.din_changed, self.rose = dut, 0, 0, -PERIOD
        cocotb.start_soon(self.watch_din())

    async def watch_din(self):
        while True:
            await self.dut.din.value_change
            assert now() - self.rose >= HOLD
            self.din_changed = now()

    async def clock(self, since, least):
        """Wait out one pulse of the clock, and return the bit that its rising edge took."""
        await First(RisingEdge(self.dut.sclk), RisingEdge(self.dut.cs_n))
        assert not self.dut.cs_n.value, "deselected in the middle of a conversion"
        assert now() - since >= least and now() - self.rose >= PERIOD
        assert now() - self.din_changed >= SETUP
        self.rose, bit = now(), int(self.dut.din.value)
        await FallingEdge(self.dut.sclk)
        assert now() - self.rose >= HALF
        return bit

    async def convert(self, codes):
        """Serve one conversion, and return its channel."""
        await FallingEdge(self.dut.cs_n)
        assert now() - self.deselected >= DESELECTED and not self.dut.sclk.value
        bit = await self.clock(now(), SELECT_SETUP)
        while not bit:
            bit = await self.clock(now(), HALF)
        single, *address, _ = [await self.clock(now(), HALF) for _ in range(5)]
        assert single
        channel = int("".join(map(str, address)), 2)
        for bit in f"0{codes[channel]:012b}":
            fell, self.dut.dout.value = now(), "X"
            await Timer(OUTPUT_DELAY, "ns")
            self.dut.dout.value = int(bit)
            await self.clock(fell, HALF)
        self.dut.dout.value = "Z"
        if not self.dut.cs_n.value:
            await RisingEdge(self.dut.cs_n)
        self.deselected = now()
        return channel


@cocotb.test(timeout_time=10, timeout_unit="ms")
async def voltages_become_classes(dut):
    job = json.loads(Path("rows.json").read_text())
    Clock(dut.clk, job["period_ps"], "ps", impl="gpi").start(start_high=False)
    dut.rst.value, dut.dout.value = 1, "Z"
    await ClockCycles(dut.clk, 3)
    dut.rst.value = 0
    chip, shown = Chip(dut), (0, 0)
    for codes, label in job["rows"]:
        for channel in range(len(codes)):
            assert (int(dut.valid.value), int(dut.label.value)) == shown
            assert await chip.convert(codes) == channel
        await ClockCycles(dut.clk, 6)
        shown = (1, label)
    assert (int(dut.valid.value), int(dut.label.value)) == shown
