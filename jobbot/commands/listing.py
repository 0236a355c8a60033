"""Reads `list [states] [search words]`."""

import re

from jobbot.commands.cleaning import HIDDEN, echo
from jobbot.commands.resolving import Spellings
from jobbot.commands.tokens import Kind, Token, option, unwrap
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
_GLUE = ("my", "jobs", "and", "or", "please")


def list_jobs(tokens: list[Token], aliases: Spellings) -> ListJobs:
    """Split the words into states and a search. In quotes, a state's word is searched for."""
    states = {state for token in tokens if token.name == "state" for state in _named(token.text)}
    words = [token for token in tokens if token.raw and not token.name]
    searched: list[Token] = []
    narrowed = [_place(option(tokens, name), aliases) for name in ("backend", "endpoint")]
    index, stuck = 0, False
    while index < len(words):
        token, pair = words[index], words[index : index + 2]
        two_words = "".join(each.word or "?" for each in pair)
        if token.quote not in ("", "`"):
            searched.append(token)
        elif len(pair) == 2 and two_words in _STATES:
            states |= _STATES[two_words]
            index += 1
        elif token.word in _STATES:
            states |= _STATES[token.word]
        elif token.word == "stuck":
            stuck = True
        elif not searched and token.word and aliases.named(token.text):
            narrowed.append(_place(token.text, aliases))
        elif searched or (token.word not in _GLUE and token.kind is not Kind.NOISE):
            searched.append(token)
        index += 1
    parts = [*narrowed, option(tokens, "label"), _as_typed(searched)]
    search = one_line(" ".join(parts).replace(HIDDEN, ""))
    if len(search) > _LONGEST_SEARCH:
        raise Mistake(f"A search may have at most {_LONGEST_SEARCH} characters.", example="list")
    return ListJobs(frozenset(states), search, stuck)


def _place(word: str, aliases: Spellings) -> str:
    """A backend's word as it stands in a job's key, where `nano_banana` is an endpoint's id."""
    alias = aliases.named(word)
    return (alias.endpoint or alias.backend) if alias and not alias.streams else word


def _as_typed(tokens: list[Token]) -> str:
    """A phrase keeps its inner punctuation, since it has to match a prompt's."""
    if len(tokens) == 1:
        return tokens[0].raw if tokens[0].kind is Kind.LINK else tokens[0].text
    return unwrap(" ".join(token.raw for token in tokens).strip(",;")).strip("_")


def _named(typed: str) -> set[State]:
    states: set[State] = set()
    for word in re.split("[,|]", typed):
        if normalize(word) not in _STATES:
            raise Mistake(
                f'There is no state called "{echo(word)}".',
                example=f"list {nearest(word, _STATES) or 'failed'}",
                hint="States: active, queued, running, succeeded, failed, cancelled, lost.",
            )
        states |= _STATES[normalize(word)]
    return states
