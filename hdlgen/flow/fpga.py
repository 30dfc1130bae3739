"""Kept for copies of an earlier release's MCP3208 example, which import from here."""

from hdlgen.artifacts.bitstream import build_bitstream

__all__ = ["build_bitstream"]
