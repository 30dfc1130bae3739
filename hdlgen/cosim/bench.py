"""The cocotb bench. It runs inside the simulator, so it imports nothing else of hdlgen."""

from pathlib import Path
from typing import Any

import cocotb
from cocotb.triggers import Timer


@cocotb.test()
async def answer_every_vector(dut: Any) -> None:
    """Drive each line of stimuli.txt, a hex word for each bus, and note the settled response."""
    lines = Path("stimuli.txt").read_text().splitlines()
    buses = [dut[f"stimulus{index}"] for index in range(len(lines[0].split()))]
    responses = []
    for line in lines:
        for bus, word in zip(buses, line.split(), strict=True):
            bus.value = int(word, 16)
        await Timer(1, "ns")
        responses.append(str(dut.response.value))
    Path("responses.txt").write_text("\n".join(responses))
