"""Lay out Yosys's flat Verilog for people, without changing what it computes.

Yosys writes one operator a statement, in no order, between wires that have only numbers. Here the
statements go block by block, each after those that it reads, and the small ones are folded in.
"""

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple

from hdlgen.circuit.names import PortNamer
from hdlgen.errors import ToolError

LINE_WIDTH = 100
LONGEST_FOLDED = 80

# Escaped (`\block.wire `) or plain, and neither the digits of a constant nor `$signed`.
_NAME = re.compile(r"\\\S+ |(?<![\w'$])[A-Za-z_][\w$]*")
_DECLARATION = re.compile(r"(input|output|wire|reg) (signed )?(?:\[(\d+):0\] )?(.+?)(?: = (.+))?")
_UPDATE = re.compile(r"always @\(posedge clk\)\s+(.+?) <= (.+)")
# The two halves of a signal circuit, whose blocks go by their own names.
_PART = re.compile(r"^(front_end|decide)\.(?=.+\.)")
_TRUNCATED = re.compile(r"\{ (\S+ ?)\[[\d:]+\], (\S+ ?) \}")
_TEST = re.compile(r"^[&|!] | [<>]=? | [=!]= ")
_ARITHMETIC = re.compile(r"^- | [-+*] | >> |\$signed")
_CONSTANT = re.compile(r"\b(\d+)'h([0-9a-f]{1,8})\b")
_SIGNED_CONSTANT = re.compile(r"\$signed\((\d+)'d(\d+)\)")


class _Wire(NamedTuple):
    signed: bool
    width: int

    def declared(self, name: str, kind: str = "wire") -> str:
        bits = f"[{self.width - 1}:0] " if self.width > 1 else ""
        return f"{kind} {'signed ' if self.signed else ''}{bits}{name}"


class _Assignment:
    def __init__(self, target: str, value: str) -> None:
        self.target, self.value, self.reads = target, value, _NAME.findall(value)
        # These describe the operator that Yosys wrote, which stays outermost as others fold in.
        self.tests = bool(_TEST.search(value))
        self.bitwise = not self.tests and not _ARITHMETIC.search(value)
        self.truncates = False


def lay_out(verilog: str, headings: Mapping[str, Sequence[str]]) -> str:
    """`headings` has the lines of a comment for each submodule, in the order that they compute."""
    module = _Module(verilog)
    module.drop_unread_high_bits()
    module.fold()
    return _Writer(module).text(headings)


class _Module:
    def __init__(self, verilog: str) -> None:
        head, *statements, tail = re.sub(r"/\*.*?\*/", "", verilog).split(";")
        if tail.strip() != "endmodule":
            raise ToolError("Yosys's Verilog is cut short; is the disk full?")
        _, self.name, *ports = _NAME.findall(head)
        self.ports = dict.fromkeys(ports, "")
        self.wires: dict[str, _Wire] = {}
        self.drivers: dict[str, list[_Assignment]] = defaultdict(list)
        # Each register's starting value, and what the registers take at the clock's edge.
        self.starts: dict[str, str] = {}
        self.updates: list[_Assignment] = []
        for statement in statements:
            self._read(statement.lstrip())
        self.outputs = [name for name, direction in self.ports.items() if direction == "output"]

    def _read(self, statement: str) -> None:
        if statement.startswith("assign "):
            assignment = _Assignment(*statement.removeprefix("assign ").split(" = ", 1))
            for name in dict.fromkeys(_NAME.findall(assignment.target)):
                self.drivers[name].append(assignment)
        elif update := _UPDATE.fullmatch(statement):
            self.updates.append(_Assignment(*update.groups()))
        elif declaration := _DECLARATION.fullmatch(statement):
            kind, signed, top_bit, name, start = declaration.groups()
            self.wires[name] = _Wire(bool(signed), int(top_bit or 0) + 1)
            if kind == "reg":
                self.starts[name] = start
            elif kind != "wire":
                self.ports[name] = kind
        else:
            raise ToolError(f"Yosys wrote Verilog that hdlgen does not expect: {statement[:80]}")

    def needed(self, names: Iterable[str], done: set[_Assignment]) -> Iterator[_Assignment]:
        """The assignments behind these wires that aren't done, each after those that it reads."""
        stack = [(source, False) for name in names for source in self.drivers[name]][::-1]
        while stack:
            assignment, ready = stack.pop()
            if ready:
                yield assignment
            elif assignment not in done:
                done.add(assignment)
                stack.append((assignment, True))
                reads = reversed(dict.fromkeys(assignment.reads))
                stack += [(source, False) for name in reads for source in self.drivers[name]]

    def live(self) -> tuple[list[_Assignment], Counter[str]]:
        """The assignments that reach an output or register, and how often they read each wire."""
        stored = [name for update in self.updates for name in update.reads]
        live = [*self.needed([*self.outputs, *stored], set()), *self.updates]
        return live, Counter(name for assignment in live for name in assignment.reads)

    def drop_unread_high_bits(self) -> None:
        live, uses = self.live()
        for assignment in live:
            parts = _TRUNCATED.fullmatch(assignment.target)
            if parts and parts[2] in self.wires and not uses[parts[1]] and parts[1][0] == "_":
                assignment.target, assignment.truncates = parts[2], True

    def fold(self) -> None:
        live, uses = self.live()
        for reader in live:
            reader.value = _NAME.sub(partial(self._folded, reader, uses), reader.value)
            reader.reads = _NAME.findall(reader.value)

    def _folded(self, reader: _Assignment, uses: Counter[str], use: re.Match[str]) -> str:
        name, sources = use[0], self.drivers[use[0]]
        if not name.startswith("_") or [source.target for source in sources] != [name]:
            return name
        value = sources[0].value
        negation = bool(re.fullmatch(r"~ \S+ ?(\[\d+\])?", value))
        worth_a_name = len(value) > LONGEST_FOLDED or (uses[name] > 1 and not negation)
        if worth_a_name or not self._means_the_same(sources[0], reader, use):
            return name
        after_unary_operator = use.start() == 2 and not use.string.startswith("{")
        return value if negation and not after_unary_operator else f"({value})"

    def _means_the_same(self, source: _Assignment, reader: _Assignment, use: re.Match[str]) -> bool:
        """Whether inlining keeps the value: Verilog sizes and signs an expression by context."""
        wire, before, after = self.wires[use[0]], use.string[: use.start()], use.string[use.end() :]
        if wire.signed or source.truncates or after.startswith("["):
            return False
        if source.tests:
            return wire.width == 1
        if not source.bitwise or any(self.wires[name].signed for name in source.reads):
            return False
        if before.rfind("{") > before.rfind("}") or after.startswith(" ?"):
            return wire.width == 1
        target = self.wires.get(reader.target)
        return reader.bitwise and target is not None and target.width <= wire.width


class _Writer:
    def __init__(self, module: _Module) -> None:
        self.module = module
        self.namer = PortNamer(module.ports, [module.name])
        self.names = {port: port for port in module.ports}
        self.done: set[_Assignment] = set()

    def text(self, headings: Mapping[str, Sequence[str]]) -> str:
        module = self.module
        ports = [f"  {way} {self._declared(port)}" for port, way in module.ports.items()]
        lines = [f"module {module.name} (", ",\n".join(ports), ");"]
        registers = sorted(module.starts.keys() - module.ports.keys(), key=_in_counting_order)
        lines += ["", "  // Registers, with their starting values."] * bool(registers)
        lines += [f"  {self._declared(name, 'state')};" for name in registers]
        owned = defaultdict(list)
        for name in sorted(module.live()[1], key=_in_counting_order):
            if name.startswith("\\"):
                owned[_PART.sub("", name[1:]).partition(".")[0]].append(name)
        # The last block drives the outputs.
        *earlier, last = headings or [""]
        owned[last] += module.outputs
        for block in (*earlier, last):
            comment = [part for line in headings.get(block, ()) for part in _wrapped(line, "  // ")]
            lines += ["", *comment, *self._statements(block, owned[block])]
        return "\n".join([*lines, *self._updates(), "endmodule", ""])

    def _declared(self, name: str, otherwise: str = "") -> str:
        """A wire's declaration. It is named after its block, or else `otherwise`."""
        if name not in self.names:
            wish = re.sub(r"\.o?(?=\d)|\.", "_", _PART.sub("", name[1:-1]))
            self.names[name] = self.namer.extra(wish if name.startswith("\\") else otherwise)
        wire, start = self.module.wires[name], self.module.starts.get(name)
        if start is None:
            return wire.declared(self.names[name])
        return f"{wire.declared(self.names[name], 'reg')} = {self._spelled(start)}"

    def _updates(self) -> Iterator[str]:
        updates = sorted(self.module.updates, key=lambda update: _in_counting_order(update.target))
        if not updates:
            return
        yield from ("", "  // The registers' next values.")
        yield from self._statements("next", [name for update in updates for name in update.reads])
        yield "  always @(posedge clk) begin"
        for update in updates:
            target, value = map(self._spelled, (update.target, update.value))
            yield from _wrapped(f"{target} <= {value};", "    ")
        yield "  end"

    def _statements(self, block: str, wires: Sequence[str]) -> Iterator[str]:
        numbers = count()

        def declared(name: str) -> str:
            return self._declared(name, "" if name[0] == "\\" else f"{block}_t{next(numbers)}")

        for assignment in self.module.needed(wires, self.done):
            target = assignment.target
            is_new = target in self.module.wires and target not in self.names
            start = declared(target) if is_new and target not in assignment.reads else ""
            for name in [*_NAME.findall(target), *assignment.reads]:
                if name not in self.names:
                    yield f"  {declared(name)};"
            start = start or f"assign {self._spelled(target)}"
            yield from _wrapped(f"{start} = {self._spelled(assignment.value)};", "  ")

    def _spelled(self, expression: str) -> str:
        text = _NAME.sub(lambda name: self.names[name[0]], expression)
        text = _CONSTANT.sub(lambda number: f"{number[1]}'d{int(number[2], 16)}", text)
        text = _SIGNED_CONSTANT.sub(_signed_constant, text)
        return re.sub(r"(?<=[~{]) | (?=})|(?<=^[&|!]) |(?<=\([&|!]) ", "", text)


def _signed_constant(number: re.Match[str]) -> str:
    """The most negative number gets a bit more, since its magnitude doesn't fit its own width."""
    width, bits = int(number[1]), int(number[2])
    if bits == 1 << width - 1:
        return f"-{width + 1}'sd{bits}"
    return f"{width}'sd{bits}" if bits < 1 << width - 1 else f"-{width}'sd{(1 << width) - bits}"


def _in_counting_order(name: str) -> list[tuple[str, int]]:
    return [(text, int(digits or 0)) for text, digits in re.findall(r"(\D*)(\d*)", name)]


def _wrapped(line: str, start: str) -> list[str]:
    if len(start + line) <= LINE_WIDTH:
        return [start + line]
    return textwrap.wrap(
        line,
        LINE_WIDTH,
        initial_indent=start,
        subsequent_indent=f"{start}    ",
        break_long_words=False,
        break_on_hyphens=False,
    )
