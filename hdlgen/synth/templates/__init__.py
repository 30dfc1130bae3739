"""Templates of the files that go to other people's tools."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


def render(template: str, **fields: Any) -> str:
    """No template escapes anything, so a user's text must come already quoted."""
    templates = Environment(
        loader=PackageLoader("hdlgen.synth"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return templates.get_template(f"{template}.jinja").render(fields)
