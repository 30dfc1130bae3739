"""Port names that Verilog, Amaranth and the simulators all accept."""

import re
import unicodedata
from collections.abc import Iterable

# Verilog-2005 and SystemVerilog, since simulators often read a .v file as the latter.
_KEYWORD_TEXT = """
accept_on alias always always_comb always_ff always_latch and assert assign assume automatic before
begin bind bins binsof bit bool break buf bufif0 bufif1 byte case casex casez cell chandle checker
class clocking cmos config const constraint context continue cover covergroup coverpoint cross
deassign default defparam design disable dist do edge else end endcase endchecker endclass
endclocking endconfig endfunction endgenerate endgroup endinterface endmodule endpackage
endprimitive endprogram endproperty endsequence endspecify endtable endtask enum event eventually
expect export extends extern final first_match for force foreach forever fork forkjoin function
generate genvar global highz0 highz1 if iff ifnone ignore_bins illegal_bins implements implies
import incdir include initial inout input inside instance int integer interconnect interface
intersect join join_any join_none large let liblist library local localparam logic longint
macromodule mailbox matches medium modport module nand negedge nettype new nexttime nmos nor
noshowcancelled not notif0 notif1 null or output package packed parameter pmos posedge primitive
priority process program property protected pull0 pull1 pulldown pullup pulsestyle_ondetect
pulsestyle_onevent pure rand randc randcase randsequence rcmos real realtime ref reg reject_on
release repeat restrict return rnmos rpmos rtran rtranif0 rtranif1 s_always s_eventually s_nexttime
s_until s_until_with scalared semaphore sequence shortint shortreal showcancelled signed small soft
solve specify specparam static std string strong strong0 strong1 struct super supply0 supply1
sync_accept_on sync_reject_on table tagged task this throughout time timeprecision timeunit tran
tranif0 tranif1 tri tri0 tri1 triand trior trireg type typedef union unique unique0 unsigned until
until_with untyped use uwire var vectored virtual void wait wait_order wand weak weak0 weak1 while
wildcard wire with within wone wor wreal xnor xor
"""
KEYWORDS = frozenset(_KEYWORD_TEXT.split())
# What an Amaranth component already uses.
AMARANTH_NAMES = frozenset({"signature", "metadata", "elaborate"})
RESERVED = KEYWORDS | AMARANTH_NAMES | {"classifier"}
LONGEST_NAME = 100


def is_identifier(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name)) and name not in KEYWORDS


class PortNamer:
    """Makes distinct port names. A column whose name is already legal keeps it."""

    def __init__(self, columns: Iterable[str], outputs: Iterable[str] = ("label",)) -> None:
        self._taken = set(RESERVED) | set(outputs)
        self._kept = {name for name in columns if name == _plain(name)} - self._taken
        self._taken |= self._kept

    def column(self, name: str) -> str:
        return name if name in self._kept else self.extra(name)

    def extra(self, preferred: str) -> str:
        """A name for a port that is not a column's own, such as a missing-value flag."""
        name = stem = _plain(preferred)
        number = 0
        while name in self._taken:
            number += 1
            name = f"{stem}_{number}"
        self._taken.add(name)
        return name


def _plain(name: str) -> str:
    unaccented = "".join(
        c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c)
    )
    plain = re.sub(r"[^A-Za-z0-9_]+", "_", unaccented)
    if plain != unaccented:
        plain = plain.strip("_")
    return (plain if plain[:1].isalpha() else f"x{plain}")[:LONGEST_NAME]
