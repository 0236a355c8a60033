"""Finds where a label ends that was typed without quotes: `label=Spring sale`."""

from dataclasses import replace

from jobbot.core.parsing.spellings import Spellings
from jobbot.core.parsing.tokens import Token
from jobbot.core.parsing.vocabulary import is_english, is_filler


def with_whole_label(tokens: list[Token], spellings: Spellings) -> list[Token]:
    """The label takes in the plain words after it, up to a backend, an id or an option."""
    at = next((i for i, token in enumerate(tokens) if token.name == "label" and token.raw), None)
    if at is None:
        return tokens
    words = []
    for item in spellings.mark(tokens[at + 1 :]):
        if not (isinstance(item, Token) and _is_plain_word(item)):
            break
        words.append(item.text)
    while words and is_filler(words[-1]):
        words.pop()
    label = replace(tokens[at], text=" ".join([tokens[at].text, *words]))
    return [*tokens[:at], label, *tokens[at + 1 + len(words) :]]


def _is_plain_word(token: Token) -> bool:
    return bool(token.word) and is_english(token.text) and not token.text.startswith("-")
