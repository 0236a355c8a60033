"""JMESPath expressions, checked at start-up so that a poll never meets a broken one."""

from collections.abc import Iterator, Mapping
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError, ParseError
from jmespath.functions import Functions

from jobbot.core.names import nearest

_FUNCTIONS: Mapping[str, Any] = Functions.FUNCTION_TABLE
_SYNTAX = "Write a path as data.items[0].url, text as 'done', and a number as `1`."


class Path:
    """An expression that finds a value in a reply. Raises ValueError, with the fix, if wrong."""

    def __init__(self, source: str) -> None:
        self.source = source
        try:
            self._compiled = jmespath.compile(source)
        except JMESPathError as error:
            column = f" at character {error.lex_position + 1}" if type(error) is ParseError else ""
            raise ValueError(f"is not valid JMESPath{column}. {_SYNTAX}") from None
        if problem := next(_problems(self._compiled.parsed, source), ""):
            raise ValueError(problem)

    def find(self, document: Any) -> Any:
        """The value, or None if there is none, as when a function meets an absent field."""
        try:
            return self._compiled.search(document)
        except (ValueError, TypeError, ArithmeticError):
            return None

    def misses(self, document: Any) -> bool:
        """Whether it finds what a misspelt name would: null, or a list with only nulls or empty."""
        value = self.find(document)
        return all(item is None for item in (value if isinstance(value, list) else [value]))

    def holds(self, document: Any) -> bool:
        """Whether the value is true for JMESPath, where 0 is true."""
        value = self.find(document)
        return value is not False and value not in (None, "", [], {})


def _problems(node: Any, source: str) -> Iterator[str]:
    """Find mistakes that the parser accepts, but that would fail or match nothing later."""
    if not isinstance(node, dict):
        return
    children = node["children"]
    if node["type"] == "function_expression":
        yield from _problems_of_call(node["value"], len(children))
    elif node["type"] == "comparator" and children[1]["type"] == "field":
        name = children[1]["value"]
        if name in ("true", "false", "null"):
            yield f"compares with a field called {name}. Put the value in backticks: `{name}`."
        elif f'"{name}"' in source:
            yield "compares with a field, as double quotes name one. Put text in single quotes."
    for child in children:
        yield from _problems(child, source)


def _problems_of_call(name: str, given: int) -> Iterator[str]:
    if name not in _FUNCTIONS:
        guess = nearest(name, _FUNCTIONS)
        fix = f"Did you mean {guess}()?" if guess else "jmespath.org lists its functions."
        yield f"calls {name}(), which JMESPath does not have. {fix}"
        return
    wanted = _FUNCTIONS[name]["signature"]
    if given < len(wanted) or (given > len(wanted) and not wanted[-1].get("variadic")):
        yield f"gives {name}() the wrong number of arguments. It takes {len(wanted)}."
