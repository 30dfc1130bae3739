"""Patterns for numbers and missing cells, and the normalisation of names.

The patterns suit both Python's `re` and Arrow's regular expressions.
"""

import re
import unicodedata

# Missing in any column, exactly as spelled here: "Na" is an element.
MISSING = frozenset(
    ["", "?", ".", "NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "#N/A", "#NA", "<NA>"]
) | {"NaN", "nan", "NAN", "NaT", "NULL", "null", "Null", "\\N"}
# Missing among numbers, in any case. Among words they may be answers: pain can be "none".
MAYBE_MISSING = frozenset(["none", "missing", "unknown", "-", "--", "\N{EN DASH}", "\N{EM DASH}"])
NO_NUMBER = frozenset(word.lower() for word in MISSING) | MAYBE_MISSING | {"-nan", "..", "..."}

_EXPONENT = "([eE][-+]?[0-9]+)?"
_GROUPED = "[1-9][0-9]{0,2}(%s[0-9]{3})+"
# A number for each decimal mark, with or without marks between the thousands.
NUMBER = {
    mark: rf"[-+]?(([0-9]+|{_GROUPED % f'[{other} ]'})([{mark}][0-9]*)?|[{mark}][0-9]+){_EXPONENT}"
    for mark, other in ((".", ",'"), (",", ".'"))
}
ANY_NUMBER = f"({NUMBER['.']}|{NUMBER[',']})"
BOUND = "(<=?|>=?|\N{LESS-THAN OR EQUAL TO}|\N{GREATER-THAN OR EQUAL TO}) *"

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
FORMULA = r"'*[\t\r ]*([=@]|[-+].*[^-+])"


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(ANY_NUMBER, cell))


def tidy(cell: str) -> str:
    """A name or category without outer spaces, NULs, byte-order marks or a formula's escape."""
    cell = unicodedata.normalize("NFC", cell).replace("\0", "").replace("\ufeff", "").strip()
    return cell[1:] if re.match("'" + FORMULA, cell, re.DOTALL) else cell


def loose(name: str) -> str:
    """A name's key for matching that ignores case and spacing."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_]+|(?<=[a-z])-(?=[a-z])", "", plain)
