"""Kept for copies of an earlier release's example of a method, which import from here."""

from hdlgen.learn.api import Learned

__all__ = ["Learned"]
