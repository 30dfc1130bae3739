"""The settings of the method `lutnet`."""

from dataclasses import dataclass

from hdlgen.learn.settings import MethodSettings, setting


@dataclass(frozen=True, kw_only=True)
class LutNetSettings(MethodSettings):
    epochs: int | None = setting(
        None, "passes over the rows (default: 100, or more for few rows)", most=1_000_000
    )
