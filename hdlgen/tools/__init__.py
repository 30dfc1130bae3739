"""Finding and running outside tools."""

from hdlgen.tools.finding import find_tool, locate_tool
from hdlgen.tools.running import ToolTimeoutError, run_tool

__all__ = ["ToolTimeoutError", "find_tool", "locate_tool", "run_tool"]
