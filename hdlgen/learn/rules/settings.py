"""The settings of `rules` and `auto`."""

from dataclasses import dataclass

from hdlgen.learn.settings import MethodSettings, setting

# In a table of bits this is the default too: a long formula may be the very function.
MOST_TESTS = 64


@dataclass(frozen=True, kw_only=True)
class RuleSettings(MethodSettings):
    max_tests: int | None = setting(
        None, "the most tests in one rule or split (default 3; for auto 8)", most=MOST_TESTS
    )
