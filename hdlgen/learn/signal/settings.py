"""The settings of the method `signal`."""

from dataclasses import dataclass

from hdlgen.learn.settings import MethodSettings, setting


@dataclass(frozen=True, kw_only=True)
class SignalSettings(MethodSettings):
    max_features: int = setting(56, "the most features to measure in a window", most=64)
