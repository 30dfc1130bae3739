"""The rule language's grammar. A rule is only ever parsed, never run as code."""

import re
from collections.abc import Iterable
from functools import lru_cache

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedInput
from lark.lexer import PatternRE, TerminalDef

from hdlgen.errors import InputError

MOST_NESTING = 50
MOST_CHARACTERS = 20_000

_GRAMMAR = r"""
start: any_of CONCLUSION?
?any_of: all_of (_OR all_of)*
?all_of: factor (_AND factor)*
?factor: _NOT factor -> negation
    | "(" any_of ")" -> group
    | phrase (OPERATOR phrase)+ -> comparison
    | phrase _IS NOT_SO? MISSING -> missing
    | phrase _IS NOT_SO? phrase -> among
    | phrase NOT_SO? _IN ("(" _list ")" | "[" _list "]" | "{{" _list "}}") -> among
    | phrase _CONTAINS phrase -> contains
_list: phrase ("," phrase)*
phrase: COLUMN | CATEGORY | QUOTED | WORD+

COLUMN.4: /(?:NAMES)(?=\s*[<>=≤≥≠]|\s*!=|\s+(?i:is|in|not|contains){end})/
CATEGORY.4: /(?:NAMES)(?=\s*(?:[)\]}},&|]|=>|$)|\s+(?i:and|or){end})/
CONCLUSION.5: /=>.*/s
OPERATOR.2: /<=|>=|==|!=|<>|[<>=≤≥≠]/
_OR.2: /or{end}|\|\|?/i
_AND.2: /and{end}|&&?/i
_NOT.2: /not{end}|!(?!=)/i
NOT_SO.3: /not{end}/i
_IS.2: /is{end}/i
_IN.2: /in{end}/i
_CONTAINS.2: /contains{end}/i
MISSING.5: /missing(?=\s*(?:[)&|]|=>|$)|\s+(?:and|or){end})/i
QUOTED.1: /"(?:[^"]|"")*"|'(?:[^']|'')*'|`(?:[^`]|``)*`/
WORD: /{word}/
%ignore /\s+/
"""
_LETTER = r"[^\s()\[\]{}<>=≤≥≠!,&|]"
_WORD = f"(?![\"'`]){_LETTER}+"
_PLAIN = re.compile(f"{_WORD}( {_WORD})*")
_KEYWORD = re.compile(r"(?<!\S)(and|or|not|is|in|contains)(?!\S)", re.IGNORECASE)
_EXPECTED = {
    "WORD": "a name or value",
    "OPERATOR": "a comparison such as > or ==",
    "_AND": "'and'",
    "_OR": "'or'",
    "_IS": "'is missing'",
    "RPAR": "')'",
    "LPAR": "'('",
    "COMMA": "','",
    "CONCLUSION": "'=>'",
}


def parse(text: str, columns: Iterable[str], categories: Iterable[str]) -> Tree[Token]:
    """The syntax tree. Known names need no quotes, even with brackets or keywords in them."""
    if len(text) > MOST_CHARACTERS:
        raise InputError(
            f"a rule has {len(text):,} characters, and the limit is {MOST_CHARACTERS:,}; "
            "split it into several"
        )
    try:
        tree = _parser(
            _unusual_name_pattern(columns, text), _unusual_name_pattern(categories, text)
        ).parse(text)
    except UnexpectedInput as error:
        raise _syntax_error(text, error) from None
    depths: dict[int, int] = {}
    for node in tree.iter_subtrees():
        inner = max((depths.get(id(child), 0) for child in node.children), default=0)
        depths[id(node)] = inner + (node.data in ("group", "negation"))
    if depths[id(tree)] > MOST_NESTING:
        raise InputError(
            f"a rule nests brackets and 'not' {depths[id(tree)]:,} deep, and the limit is "
            f"{MOST_NESTING}; flatten it, or split it into several"
        )
    return tree


def phrase_text(phrase: Tree[Token]) -> str:
    first = phrase.children[0]
    if isinstance(first, Token) and first.type == "QUOTED":
        return unquoted(first)
    return " ".join(map(str, phrase.children))


def unquoted(text: str) -> str:
    """Without the quotes around it, if any. Inside them a doubled quote stands for one."""
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'`":
        return text[1:-1].replace(2 * text[0], text[0])
    return text


def _unusual_name_pattern(names: Iterable[str], text: str) -> str:
    """A pattern for the names in the text that would not parse as plain words."""
    found = {name for name in names if name in text and name[:1].strip(" \"'`")}
    awkward = [name for name in found if _KEYWORD.search(name) or not _PLAIN.fullmatch(name)]
    longest_first = sorted(awkward, key=lambda name: (-len(name), name))
    return "|".join(map(re.escape, longest_first)) or r"[^\s\S]"


@lru_cache(maxsize=16)
def _parser(columns: str, categories: str) -> Lark:
    def with_names(terminal: TerminalDef) -> None:
        """The user's names go straight into the patterns, and never into the grammar's text."""
        if names := {"COLUMN": columns, "CATEGORY": categories}.get(terminal.name):
            terminal.pattern = PatternRE(terminal.pattern.value.replace("NAMES", names))

    grammar = _GRAMMAR.format(word=_WORD, end=f"(?!{_LETTER})")
    return Lark(grammar, parser="lalr", edit_terminals=with_names)


def _syntax_error(text: str, error: UnexpectedInput) -> InputError:
    token = getattr(error, "token", None)
    ended = token is not None and token.type == "$END"
    position = len(text) if ended else error.pos_in_stream or 0
    if isinstance(error, UnexpectedCharacters) and text[position] in "\"'`":
        problem = "this quote is never closed"
    else:
        names = getattr(error, "accepts", None) or getattr(error, "allowed", None) or ()
        wanted = " or ".join(words for name, words in _EXPECTED.items() if name in names)
        found = "the end" if ended else repr(str(token or text[position])[:20])
        problem = f"expected {wanted or 'the end'}, but found {found}"
    start = max(0, position - 60)
    shown = "".join(c if c.isprintable() else " " for c in text[start : position + 30])
    return InputError(
        f"syntax error at position {position + 1}: {problem}\n"
        f"  {shown}\n  {' ' * (position - start)}^"
    )
