"""cocotb: sends `sent.bin` to a chip's UART pins, and keeps what comes back in `heard.bin`."""

from pathlib import Path

import cocotb
from cocotb.triggers import FallingEdge, Timer

BIT_NS = 1000


async def listen(line, heard):
    while True:
        await FallingEdge(line)
        await Timer(BIT_NS // 2, "ns")
        bits = []
        for _ in range(9):
            await Timer(BIT_NS, "ns")
            bits.append(int(line.value))
        assert bits.pop() == 1, "no stop bit"
        heard.append(sum(bit << place for place, bit in enumerate(bits)))


@cocotb.test()
async def talk(dut):
    heard = bytearray()
    dut.rx.value = 1
    await Timer(25, "us")  # the power-on reset
    cocotb.start_soon(listen(dut.tx, heard))
    for byte in Path("sent.bin").read_bytes():
        for level in (0, *(byte >> place & 1 for place in range(8)), 1):
            dut.rx.value = level
            await Timer(BIT_NS, "ns")
    await Timer(80 * BIT_NS, "ns")
    Path("heard.bin").write_bytes(heard)
