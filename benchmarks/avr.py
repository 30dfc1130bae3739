"""Compile C for an ATmega328P, and run it in simavr."""

import re
from typing import NamedTuple

import numpy as np

from hdlgen.synth.c.program import c_files
from hdlgen.tools import find_tool, run_tool
from hdlgen.tools.running import scratch_folder

FLAGS = ("-mmcu=atmega328p", "-std=gnu99", "-Os", "-ffunction-sections", "-Wl,--gc-sections")
HERTZ = 16_000_000
# The rows share the chip's 32 KB of flash with the program.
ROW_BYTES = 12_000

# The least that a firmware needs around the classifier.
SMALLEST = """
#include "circuit.h"
classifier_code_t codes[CLASSIFIER_PORTS];
volatile int32_t answer;
STATE
int main(void) { RESET for (;;) answer = CALL; }
"""
# For each row it prints the answer, the cycles, and the bytes of stack that the call changed.
MEASURING = """
#include <avr/interrupt.h>
#include <avr/pgmspace.h>
#include <avr/sleep.h>
#include <math.h>
#include "circuit.h"

static const KIND rows[][WIDTH] PROGMEM = {ROWS};
static KIND row[WIDTH];
classifier_code_t codes[CLASSIFIER_PORTS];
extern uint8_t __heap_start;
STATE

static void put(char letter) {
    while (!(UCSR0A & 1 << UDRE0)) {}
    UDR0 = letter;
}

static void put_word(uint32_t word) {
    for (int8_t at = 28; at >= 0; at -= 4) put("0123456789abcdef"[word >> at & 15]);
}

int main(void) {
    UCSR0B = 1 << TXEN0;
    TCCR1B = 1 << CS11;  // a count for each 8 cycles
    RESET
    for (unsigned at = 0; at < sizeof rows / sizeof *rows; at++) {
        memcpy_P(row, rows[at], sizeof row);
        LOAD
        volatile uint8_t *top = (uint8_t *)SP, *byte = top;
        while (byte >= &__heap_start) *byte-- = 0xA5 + at;
        TCNT1 = 0;
        const int32_t answer = CALL;
        const uint16_t counts = TCNT1;
        for (byte = &__heap_start; byte <= top && *byte == (uint8_t)(0xA5 + at);) byte++;
        put('=');
        put_word(answer);
        put_word(8ul * counts);
        put_word(top + 1 - byte);
        put('\\n');
    }
    cli();
    sleep_cpu();
}
"""


class Run(NamedTuple):
    """Each row's answer and cycles, and the most stack that any row took."""

    answers: np.ndarray
    cycles: np.ndarray
    stack: int


def _filled(template, circuit, **fields):
    fields.setdefault(
        "CALL", f"classifier_{circuit.output.port}(codes)".replace("label", "predict")
    )
    fields |= {"STATE": "", "RESET": ""}
    if circuit.front_end:
        fields |= {"STATE": "classifier_state_t state;", "RESET": "classifier_reset(&state);"}
        fields["CALL"] = "classifier_step(&state, codes)"
    return re.sub(rf"\b({'|'.join(fields)})\b", lambda found: str(fields[found[1]]), template)


def _link(folder, *flags):
    run_tool(
        [find_tool("avr-gcc"), *FLAGS, *flags, "-o", "main.elf", "main.c", "circuit.c"], folder
    )


def sizes(folder, file):
    """Bytes of flash, and of static RAM."""
    report = run_tool([find_tool("avr-size"), file], folder).stdout
    text, data, bss = map(int, report.splitlines()[1].split()[:3])
    return text + data, data + bss


def footprint(circuit, files=None):
    """The `sizes` of a whole program that only classifies, even if it is too large for the chip."""
    files = (files or c_files(circuit, "classifier")) | {"main.c": _filled(SMALLEST, circuit)}
    with scratch_folder(files) as folder:
        _link(folder, "-Wl,--defsym=__TEXT_REGION_LENGTH__=1M", "-Wl,--noinhibit-exec")
        return sizes(folder, "main.elf")


def run(circuit, rows, encodes=False, **fields):
    """Rows of codes, or with `encodes` of values. A signal's rows are samples, from a reset."""
    rows = np.asarray(rows)
    text = ",\n".join(f"{{{', '.join(map(repr, row))}}}" for row in rows.tolist())
    fields |= {"KIND": "classifier_code_t", "LOAD": "memcpy_P(codes, rows[at], sizeof row);"}
    if encodes:
        fields |= {"KIND": "double", "LOAD": "classifier_encode(row, codes);"}
    main = _filled(
        MEASURING, circuit, ROWS=text.replace("nan", "NAN"), WIDTH=rows.shape[1], **fields
    )
    with scratch_folder(c_files(circuit, "classifier") | {"main.c": main}) as folder:
        _link(folder)
        command = [find_tool("simavr"), "-m", "atmega328p", "-f", str(HERTZ), "main.elf"]
        lines = re.findall(r"=([0-9a-f]{24})", run_tool(command, folder, seconds=300).stdout)
    assert len(lines) == len(rows), "the program stopped early"
    answers, cycles, stack = np.frombuffer(bytes.fromhex("".join(lines)), ">i4").reshape(-1, 3).T
    return Run(answers.astype(np.int64), cycles.astype(np.int64), int(stack.max()))
