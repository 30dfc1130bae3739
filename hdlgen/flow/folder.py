"""Kept for copies of an earlier release's MCP3208 example, which import from here."""

from hdlgen.artifacts.folder import BuildFolder

__all__ = ["BuildFolder"]
