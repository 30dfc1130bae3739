"""The settings of `compact`."""

from dataclasses import dataclass

from hdlgen.learn.settings import MethodSettings, setting


@dataclass(frozen=True, kw_only=True)
class CompactSettings(MethodSettings):
    hidden: tuple[int, ...] | None = setting(
        None, "hidden neurons before pruning (default: to suit the budget)", "N,N", most=1024
    )
