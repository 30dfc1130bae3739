"""Prove that a signal circuit keeps its handshake, by model checking it beside a monitor.

A monitor's one output is 1 in a cycle in which the circuit breaks the property.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from hdlgen.circuit import FrontEnd
from hdlgen.circuit.blocks.streaming import Trigger
from hdlgen.errors import CheckError, option
from hdlgen.logic.aig import Aig
from hdlgen.logic.building import FALSE, AigBuilder, negate
from hdlgen.logic.words import Word
from hdlgen.progress import log
from hdlgen.synth.abc import never_set

CLAIMS = {
    "handshake": "`done` comes once for each window",
    "independence": "an answer depends on its own window alone",
}


def prove_protocol(
    front_end: FrontEnd, aig: Aig, seconds: float, named: Aig | None = None
) -> dict[str, str]:
    """The verdict on each of the `CLAIMS` that this kind of circuit makes.

    `named` is proved equal to the AIG, and its latches' names make a trigger's proof quick.
    """
    monitors = {"handshake": handshake_monitor(front_end, named or aig)}
    if not front_end.is_triggered:
        monitors["independence"] = independence_monitor(aig)
    verdicts = {}
    for name, monitor in monitors.items():
        if (proved := never_set(monitor, seconds)) is False:
            raise CheckError(
                f"it is not true that {CLAIMS[name]}; this is a fault in hdlgen or its tools, and "
                "nothing was written"
            )
        if proved is None:
            log.warning(
                "that %s was not proved in %g s. It passed simulation and is recorded as "
                "unproved; %s allows longer",
                *(CLAIMS[name], seconds, option("proof_seconds")),
            )
        verdicts[name] = "proved" if proved else "unproved"
    return verdicts


def handshake_monitor(front_end: FrontEnd, aig: Aig) -> Aig:
    """`done` is 1 in the cycle after a window's last sample and in no other, and `ready` in those.

    With a trigger, a window opens at each `triggered`, which never comes while one is open.
    """
    watched, timer = _Watched(aig), front_end.timer
    logic, done = watched.logic, watched.port("done")
    taken = logic.both(watched.valid, watched.port("ready"))
    due, is_open, *bits = watched.add_latches(2 + (timer.length - 1).bit_length())
    count = Word(logic, bits or [FALSE])
    faults = [logic.differ(done, due), logic.differ(watched.port("ready"), negate(due))]
    if isinstance(timer, Trigger):
        triggered = watched.port("triggered")
        faults.append(logic.both(triggered, logic.either(is_open, due)))
        count, counting = count.unless(triggered, timer.delay), logic.either(is_open, triggered)
        if position := watched.register(
            rf"{timer.name}_(?:0|position)", timer.longest.bit_length()
        ):
            faults.append(_out_of_step(timer, position, counting, count))
    else:
        counting = negate(FALSE)
    # This can't happen, but saying so lets one step of induction prove the rest.
    faults.append(logic.all_of([counting, negate(due), count.at_least(timer.length)]))
    step = logic.both(counting, taken)
    last = logic.both(step, count.equals(timer.length - 1))
    pairs = zip(count.plus_one().bits, count.bits, strict=True)
    counted = Word(logic, [logic.choose(step, *pair) for pair in pairs]).unless(due, 0)
    following = [last, logic.both(counting, negate(last)), *counted.bits[: len(bits)]]
    return watched.finish(logic.any_of(faults), following)


def _out_of_step(timer: Trigger, position: Word, is_open: int, count: Word) -> int:
    """The trigger's own counter strays from the monitor's. Ruling that out makes induction work."""
    logic, is_within = position.logic, position.within(timer.delay, timer.length - 1)
    differs = position.differs(count.resized(len(position.bits), False))
    is_past = position.at_least(timer.longest + 1)
    return logic.either(logic.choose(is_open, differs, is_within), is_past)


def independence_monitor(aig: Aig) -> Aig:
    """`done` gives every latch its starting value, an idle cycle changes none, and no output reads
    an input. So an answer follows from its window's samples, whatever came before or between them.
    """
    watched = _Watched(aig)
    logic, done = watched.logic, watched.port("done")
    blind = logic.insert(aig, [*[FALSE] * len(aig.port_inputs), *watched.state])

    def differ(ones: Sequence[int], others: Sequence[int]) -> int:
        return logic.any_of(map(logic.differ, ones, others))

    is_idle = logic.both(negate(watched.valid), negate(done))
    faults = [
        logic.both(done, differ(watched.following, aig.starts)),
        logic.both(is_idle, differ(watched.following, watched.state)),
        differ(list(watched.outputs.values()), blind),
    ]
    return watched.finish(logic.any_of(faults), [])


class _Watched:
    """An AIG, copied into a builder to which a monitor adds its own gates and latches."""

    def __init__(self, aig: Aig) -> None:
        self.logic, self._starts = AigBuilder(), aig.starts
        inputs = [self.logic.new_input() for _ in aig.input_names]
        outputs = self.logic.insert(aig, inputs)
        self.valid, self.state = (
            inputs[aig.port_inputs.index("valid[0]")],
            inputs[len(aig.port_inputs) :],
        )
        self._latch_names = aig.input_names[len(aig.port_inputs) :]
        self.outputs = dict(zip(aig.port_outputs, outputs, strict=False))
        self.following = outputs[len(self.outputs) :]

    def port(self, name: str) -> int:
        return self.outputs[f"{name}[0]"]

    def register(self, pattern: str, width: int) -> Word | None:
        """The latches of the register with such a name, if the AIG has names."""
        symbols = (re.search(rf"\b{pattern}\[(\d+)\]", name) for name in self._latch_names)
        bits = {int(found[1]): bit for found, bit in zip(symbols, self.state, strict=True) if found}
        return (
            Word(self.logic, [*map(bits.__getitem__, range(width))]) if len(bits) == width else None
        )

    def add_latches(self, count: int) -> list[int]:
        self._starts += (0,) * count
        return [self.logic.new_input() for _ in range(count)]

    def finish(self, fault: int, following: Sequence[int]) -> Aig:
        """`following` has the next values of the monitor's own latches."""
        return replace(self.logic.finish([fault, *self.following, *following]), starts=self._starts)
