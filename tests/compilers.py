"""Compile C as strictly as a firmware engineer might, and stop at any undefined behaviour."""

import subprocess

from hdlgen.tools import find_tool, run_tool
from hdlgen.tools.running import scratch_folder

WARNINGS = ("-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror")
STRICT = (*WARNINGS, "-fsanitize=undefined,float-cast-overflow", "-fno-sanitize-recover=all")


def run_program(source, given=b""):
    with scratch_folder({"main.c": source}) as folder:
        run_tool([find_tool("cc"), "-std=c99", *STRICT, "-o", "main", "main.c"], folder)
        return subprocess.run(
            [folder / "main"], input=given, capture_output=True, check=True
        ).stdout
