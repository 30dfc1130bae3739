"""cocotb: drives the AXI4-Stream core with random stalls and resets. Reads `rows.json`."""

import json
import random
from collections import deque
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge, ReadOnly, RisingEdge


async def drive(dut, cycles, offering, taking, resetting=0.0):
    """Check every transfer against a queue, and return the cycles that each answer took."""
    job, rng = json.loads(Path("rows.json").read_text()), random.Random(1)
    Clock(dut.aclk, 10, "ns").start(start_high=False)
    dut.aresetn.value = dut.s_axis_tvalid.value = dut.m_axis_tready.value = 0
    dut.s_axis_tdata.value = dut.s_axis_tlast.value = 0
    await RisingEdge(dut.aclk)
    under_way, delays, offered, held = deque(), [], None, False
    for cycle in range(cycles + 2 * job["latency"] + 4):
        await FallingEdge(dut.aclk)
        draining = cycle >= cycles
        reset = not draining and rng.random() < resetting
        if offered is None:
            # The data lines carry other rows while nothing is offered.
            (row, answer), last = rng.choice(job["rows"]), rng.getrandbits(1)
            dut.s_axis_tdata.value, dut.s_axis_tlast.value = row, last
            offered = (answer, last) if not draining and rng.random() < offering else None
        dut.aresetn.value = not reset
        dut.s_axis_tvalid.value = offered is not None
        dut.m_axis_tready.value = ready = draining or rng.random() < taking
        await ReadOnly()
        taken, valid = int(dut.s_axis_tready.value), int(dut.m_axis_tvalid.value)
        if reset:
            assert not taken and not valid
            under_way.clear()
        assert valid or reset or not held, "an answer was withdrawn before it was taken"
        if valid:
            assert under_way, "an answer came for no row"
            assert (int(dut.m_axis_tdata.value), int(dut.m_axis_tlast.value)) == under_way[0][0]
            if ready:
                delays.append(cycle - under_way.popleft()[1])
        held = valid and not ready
        if taken and offered is not None:
            under_way.append((offered, cycle))
            offered = None
    assert not under_way, "rows were lost"
    return job["latency"], delays


@cocotb.test()
async def full_rate(dut):
    latency, delays = await drive(dut, 60, 1, 1)
    assert delays == [latency] * 60


@cocotb.test()
@cocotb.parametrize((("offering", "taking"), [(0.5, 0.5), (1, 0.2), (0.2, 0.9)]))
async def random_stalls(dut, offering, taking):
    _, delays = await drive(dut, 300, offering, taking)
    assert len(delays) > 40


@cocotb.test()
async def resets_of_one_cycle(dut):
    _, delays = await drive(dut, 500, 0.9, 0.5, resetting=0.06)
    assert len(delays) > 40
