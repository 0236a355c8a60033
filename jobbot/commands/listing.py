"""Reads `list [states] [mine] [@person] [today] [search words]`."""

import re

from jobbot.commands.cleaning import HIDDEN, echo
from jobbot.commands.keywords import Keywords
from jobbot.commands.tokenizer import unwrap
from jobbot.commands.tokens import Kind, Token, option
from jobbot.core.commands import ListJobs
from jobbot.core.errors import Mistake
from jobbot.core.names import nearest, normalize
from jobbot.core.snapshot import State
from jobbot.core.text import one_line

_LONGEST_SEARCH = 200

_STATES = {
    word: frozenset(states)
    for words, states in [
        ("running processing inprogress", [State.RUNNING]),
        ("queued pending waiting inqueue", [State.QUEUED]),
        ("active", [state for state in State if not state.ended]),
        ("failed failure failures errors", [state for state in State if state.failure]),
        ("timedout timeout timeouts", [State.TIMED_OUT]),
        ("succeeded success successful done completed finished", [State.SUCCEEDED]),
        ("cancelled canceled", [State.CANCELLED]),
        ("lost", [state for state in State if state.lost]),
        ("notfound", [State.NOT_FOUND]),
        ("expired", [State.EXPIRED]),
        ("abandoned", [State.ABANDONED]),
        ("ended", [state for state in State if state.ended]),
        ("all", []),
    ]
    for word in words.split()
}
_FLAGS = {"stuck": "stuck", "mine": "mine", "my": "mine", "today": "today", "todays": "today"}
_IGNORED = ("jobs", "and", "or", "please")
_PERSON = re.compile(r"<@([UW][A-Z0-9]{1,20})(?:\|[^<>]*)?>")
_MOST_PEOPLE = 10


def list_jobs(tokens: list[Token], keywords: Keywords) -> ListJobs:
    """Split the words into filters and a search. In quotes, a filter's word is searched for."""
    states = {state for token in tokens if token.name == "state" for state in _named(token.text)}
    searched: list[Token] = []
    narrowed = [_place(option(tokens, name), keywords) for name in ("backend", "endpoint")]
    flags: set[str] = set()
    people: dict[str, None] = {}
    words = [token for token in tokens if token.raw and not token.name]
    while words:
        token = words.pop(0)
        if token.quote not in ("", "`"):
            searched.append(token)
        elif words and token.word and words[0].word and token.word + words[0].word in _STATES:
            states |= _STATES[token.word + words.pop(0).word]  # as in `timed out`
        elif token.word in _STATES:
            states |= _STATES[token.word]
        elif token.word in _FLAGS and not (searched and token.word == "my"):
            flags.add(_FLAGS[token.word])
        elif token.kind is Kind.MENTION:
            people[_person(token)] = None
        elif not searched and token.word and keywords.alias(token.text):
            narrowed.append(_place(token.text, keywords))
        elif searched or (token.word not in _IGNORED and token.kind is not Kind.NOISE):
            searched.append(token)
    parts = [*narrowed, option(tokens, "label"), _as_typed(searched)]
    search = one_line(" ".join(parts).replace(HIDDEN, ""))
    if len(search) > _LONGEST_SEARCH:
        raise Mistake(f"A search may have at most {_LONGEST_SEARCH} characters.", example="list")
    if len(people) > _MOST_PEOPLE:
        raise Mistake(f"A search may name at most {_MOST_PEOPLE} people.", example="list")
    return ListJobs(
        frozenset(states),
        search,
        stuck="stuck" in flags,
        mine="mine" in flags,
        people=tuple(people),
        today="today" in flags,
    )


def _person(mention: Token) -> str:
    if person := _PERSON.fullmatch(mention.text):
        return person[1]
    raise Mistake(
        "I can't tell which person you mean.",
        hint="Type @ and pick one from the list that Slack shows. Put a word in quotes to search "
        "for it.",
    )


def _place(word: str, keywords: Keywords) -> str:
    """Turn an alias into the backend or endpoint that job keys hold, so a search finds it."""
    alias = keywords.alias(word)
    return (alias.endpoint or alias.backend) if alias and not alias.streams else word


def _as_typed(tokens: list[Token]) -> str:
    """Join the searched words, keeping the punctuation between them to match a prompt's."""
    if len(tokens) == 1:
        return tokens[0].raw if tokens[0].kind is Kind.LINK else tokens[0].text
    return unwrap(" ".join(token.raw for token in tokens).strip(",;")).strip("_")


def _named(typed: str) -> set[State]:
    """The states that `state=…` names."""
    words = re.split("[,|]", typed)
    if unknown := [word for word in words if normalize(word) not in _STATES]:
        raise Mistake(
            f'There is no state called "{echo(unknown[0])}".',
            example=f"list {nearest(unknown[0], _STATES) or 'failed'}",
            hint="States: active, queued, running, succeeded, failed, cancelled, lost.",
        )
    return {state for word in words for state in _STATES[normalize(word)]}
