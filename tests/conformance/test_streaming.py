"""Streaming blocks mean the same in plain Python, the compiled model, Amaranth and the AIG."""

import random
from functools import cache
from typing import get_args

import msgspec
import numpy as np
import pytest
from amaranth.sim import Simulator

from hdlgen.circuit import (
    Accumulator,
    Average,
    BitFields,
    ClassOutput,
    Counter,
    Delay,
    Feature,
    FrontEndBuilder,
    Magnitudes,
    Peak,
    Requantise,
    Thresholds,
    Trigger,
    WeightedSums,
    WindowCounter,
    front_end,
)
from hdlgen.circuit.blocks.streaming import Register, StreamingBlock
from hdlgen.circuit.model_file import from_json, to_json
from hdlgen.errors import InputError
from hdlgen.gateware.signal import FeatureExtractor
from hdlgen.synth.netlist import netlist_of
from hdlgen.synth.playing import Playback, SignalRunner
from tests.conformance.meanings import meaning
from tests.samples import encoding_of, movement, pulses

TIMERS = [
    WindowCounter(1),
    WindowCounter(8),
    WindowCounter(11),
    Trigger(1, 1, 1),
    Trigger(5, 7, 20, delay=2),
]
CHANNELS = {"a": (-16, 15), "b": (0, 7)}
SAMPLES = 200

every_timer = pytest.mark.parametrize(
    "timer", TIMERS, ids=lambda t: f"{type(t).__name__}{t.length}"
)


@cache
def circuit_with(timer):
    """Registers of every kind, with random settings. Each is a feature, and the label reads all."""
    rng, front = random.Random(repr(timer)), FrontEndBuilder(encoding_of(CHANNELS))
    bits = front.add("tests", Thresholds((0, 9, 2)), [0, 0, 1])
    is_triggered = isinstance(timer, Trigger)
    timed = front.add("timer", timer, bits[1:2] if is_triggered else [])
    bits += timed[1:]
    uneven = front.add("uneven", Requantise((0, 1, 0), (-5, -7, 3), (11, -2, 6)), [0, 0, 1])
    sizes = front.add("sizes", Magnitudes(), [0, 1, *uneven])
    words = [0, 1, timed[0], *uneven, *sizes]

    def add(kind, wire, *settings, **named):
        start = rng.randrange(timer.length)
        during = rng.choice(
            [None, (0, timer.length), (start, rng.randint(start + 1, timer.length))]
        )
        block = kind(*settings, during=during, kept=is_triggered and rng.random() < 0.4, **named)
        wires = front.add("register", block, [wire, *rng.sample(bits, rng.randrange(2))])
        for register in wires[: block.registers]:
            front.add_feature("feature", Feature(register, rng.choice([0, 0, 0, 1])))
        return wires

    for _ in range(3):
        wire = rng.choice(words)
        add(Delay, wire, rng.randint(1, 2), rng.randint(*front.ranges[wire]))
        wire = rng.choice(words)
        words.append(add(Average, wire, rng.randint(1, 3), rng.randint(*front.ranges[wire]))[1])
        add(Counter, rng.choice(bits), rng.choice([1, 2, 5, 7, timer.length, 40]))
        add(
            Accumulator, rng.choice(words), rng.choice([0, -3, -32, -999]), rng.choice([5, 31, 999])
        )
        add(Peak, rng.choice(words), lowest=rng.random() < 0.5)
        add(Peak, rng.choice(sizes[:3]), decay=rng.randint(1, 3))
    builder = front.finish()
    taps = [(w, bit) for w, span in enumerate(builder.ranges) for bit in range(span.width)]
    fields = BitFields(tuple(bit for _, bit in taps), (1,) * len(taps))
    ones = builder.add("bits", fields, [wire for wire, _ in taps])
    total = builder.add("total", WeightedSums.dense([[1] * len(ones)], [0]), ones)
    (label,) = builder.add("checksum", BitFields((0,), (4,)), total)
    return builder.finish("signal", label, ClassOutput(tuple(range(16))))


def samples_for(seed):
    """Noise, and stretches at each extreme, which drive the registers to their limits."""
    rng, (lows, highs) = np.random.default_rng(seed), np.array([*CHANNELS.values()]).T
    samples = rng.integers(lows, highs + 1, (SAMPLES, 2))
    samples[40:70], samples[100:130] = lows, highs
    return samples


def first_state(block, span):
    match block:
        case Delay():
            return [block.start] * block.length
        case Average():
            return [block.start * 2**block.shift]
        case Peak():
            return [span.high if block.lowest else span.low]
    return [0]


def next_state(block, state, x):
    match block:
        case Delay():
            return [x, *state[:-1]]
        case Average():
            return [state[0] + x - state[0] // 2**block.shift]
        case Counter():
            return [min(state[0] + x, block.high)]
        case Accumulator():
            return [sorted([block.low, state[0] + x, block.high])[1]]
    fallen = state[0] - (state[0] // 2**block.decay if block.decay else 0)
    return [min(x, fallen) if block.lowest else max(x, fallen)]


def played(front, samples):
    """Every wire at each sample, the (last sample, features) of each window, and the triggers."""
    timer, traces, windows, triggers = front.timer, [], [], []
    registers = {
        b: w
        for b, w in zip(front.blocks, front.block_wires, strict=True)
        if isinstance(b, Register)
    }
    firsts = {block: first_state(block, front.ranges[block.inputs[0]]) for block in registers}
    states, position = dict(firsts), timer.longest if front.is_triggered else 0
    for at, sample in enumerate(samples.tolist()):
        wires, is_last, fires = sample, position == timer.length - 1, False
        for block in front.blocks:
            inputs = [wires[wire] for wire in block.inputs]
            if isinstance(block, WindowCounter):
                wires += [position, is_last]
            elif isinstance(block, Trigger):
                fires = inputs[0] and position >= block.holdoff
                wires += [
                    position,
                    is_last,
                    fires,
                    position + 1 == block.delay if block.delay else fires,
                ]
                triggers += [at] * wires[-1]
            elif isinstance(block, Magnitudes):
                wires += [x if x >= 0 else -x - 1 for x in inputs]
            elif block in registers:
                wires += states[block]
                if isinstance(block, Average):
                    wires.append(inputs[0] - wires[-1] // 2**block.shift)
                if all(inputs[1:]) and (not block.during or position in range(*block.during)):
                    states[block] = next_state(block, states[block], inputs[0])
            else:
                wires += meaning(block, tuple(inputs))
        traces.append(list(map(int, wires)))
        if is_last:
            held = {w: x for b in registers for w, x in zip(registers[b], states[b], strict=False)}
            windows.append((at, [held[f.wire] // 2**f.shift for f in front.features]))
            states |= {block: first for block, first in firsts.items() if not block.kept}
        if front.is_triggered:
            position = 0 if fires else min(position + 1, timer.longest)
        else:
            position = (position + 1) % timer.length
    return traces, windows, triggers


def test_every_kind_is_tried():
    tried = {type(block) for timer in TIMERS for block in circuit_with(timer).front_end.blocks}
    assert tried >= set(get_args(StreamingBlock))


@every_timer
def test_the_model_in_chunks_and_its_ranges(timer, monkeypatch):
    monkeypatch.setattr(front_end, "VALUES_AT_ONCE", 1)
    front, samples = circuit_with(timer).front_end, np.vstack([samples_for(0), samples_for(1)])
    traces, windows, triggers = played(front, samples)
    assert front.trace(samples).T.tolist() == traces
    run = front.run(samples)
    assert list(zip(run.ends.tolist(), run.codes.tolist(), strict=True)) == windows
    assert run.triggers.tolist() == triggers
    assert len(windows) > 10
    for span, values in zip(front.ranges, zip(*traces, strict=True), strict=True):
        assert span.low <= min(values) <= max(values) <= span.high


@pytest.mark.slow
@every_timer
def test_amaranth_with_idle_cycles(timer):
    front, samples, rng = circuit_with(timer).front_end, samples_for(2), random.Random(0)
    extractor, windows, triggers = FeatureExtractor(front), [], []

    async def bench(ctx):
        taken = 0
        while taken < len(samples):
            is_valid = rng.random() < 0.8
            ctx.set(extractor.valid, is_valid)
            offered = samples[taken] if is_valid else rng.choice(samples)
            for port, code in zip(extractor.samples, offered.tolist(), strict=True):
                ctx.set(port, code)
            taken += is_valid and ctx.get(extractor.ready)
            await ctx.tick()
            if ctx.get(extractor.done):
                windows.append((taken - 1, list(map(ctx.get, extractor.features))))
            if front.is_triggered and ctx.get(extractor.triggered):
                triggers.append(taken - 1)

    simulator = Simulator(extractor)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    assert (windows, triggers) == played(front, samples)[1:]


@pytest.mark.slow
@pytest.mark.parametrize("timer", [TIMERS[2], TIMERS[4]], ids=["window", "trigger"])
def test_the_aig_and_its_estimated_size(timer):
    circuit = circuit_with(timer)
    aig, starts = netlist_of(circuit).aig, SAMPLES * np.arange(8)
    samples = np.vstack([samples_for(seed) for seed in range(8)])
    playback = Playback(samples, np.column_stack([starts, starts + SAMPLES]))
    assert SignalRunner(circuit, aig).mismatches(playback) == 0
    assert 0.9 * aig.size < circuit.estimate_ands() < 1.6 * aig.size


@pytest.mark.slow
def test_a_counter_costs_ten_gates_a_bit():
    front = FrontEndBuilder(encoding_of({"x": (0, 1)}))
    front.add("window", WindowCounter(64))
    (count,) = front.add("count", Counter(63), [0])
    front.add_feature("count", Feature(count))
    circuit = front.finish().finish("signal", 0, ClassOutput(tuple(range(64))))
    position, handshake, saturation = 9 * 6, 8, 7
    assert netlist_of(circuit).aig.size <= 10 * 6 + position + handshake + saturation


@every_timer
def test_it_is_saved_in_format_2(timer):
    text = to_json(circuit_with(timer))
    assert b'"format_version": 2' in text
    assert from_json(text) == circuit_with(timer)


@pytest.mark.parametrize(
    ("circuit", "name", "changes", "message"),
    [
        (movement(), "crossings", {"kept": True}, "windows must be independent"),
        (movement(), "activity", {"during": (0, 13)}, "past the window's end"),
        (movement(), "activity", {"during": (3, 3)}, "is empty"),
        (movement(), "activity", {"high": 2**70}, "over 62 bits"),
        (movement(), "activity", {"high": 255}, "ranges of the front end's features"),
        (movement(), "was_over", {"start": 2}, "starts out of range"),
        (movement(), "crossings", {"inputs": (0,)}, "must be bits"),
        (pulses(), "envelope", {"kept": False}, "must follow the window or trigger"),
        (pulses(), "envelope", {"inputs": (0,)}, "can decay"),
        (pulses(), "trigger", {"holdoff": 5}, "length <= holdoff"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_front_end_that_could_leak_or_overflow_is_refused(circuit, name, changes, message):
    front, replace = circuit.front_end, msgspec.structs.replace
    blocks = [replace(b, **changes) if b.name == name else b for b in front.blocks]
    with pytest.raises(InputError, match=message):
        circuit.replace(front_end=type(front)(front.channels, tuple(blocks), front.features))
