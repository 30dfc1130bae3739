"""The command line. Nothing else in hdlgen prints or exits."""

from hdlgen.cli.program import main

__all__ = ["main"]
