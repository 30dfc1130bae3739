"""Check the tools and packages that hdlgen uses, and say how to get the missing ones."""

import argparse

from hdlgen.cli.outcome import Outcome
from hdlgen.errors import ToolError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has no options."""


def run(args: argparse.Namespace) -> Outcome:
    from hdlgen.cli.installation import check_installation

    findings = check_installation()
    width = max(len(finding.name) for finding in findings)
    lines = [
        f"{'ok' if ok else 'BROKEN' if required else 'missing':8} {name:{width}}  {detail}"
        for name, required, ok, detail in findings
    ]
    ready = all(finding.ok for finding in findings if finding.required)
    if not ready:
        lines.append("hdlgen can't build circuits until what is broken is mended.")
    elif all(finding.ok for finding in findings):
        lines.append("Everything works.")
    else:
        lines.append("hdlgen can build circuits. What is missing is optional.")
    data = {"ready": ready, "checks": [finding._asdict() for finding in findings]}
    return Outcome("\n".join(lines), data, 0 if ready else ToolError.exit_code)
