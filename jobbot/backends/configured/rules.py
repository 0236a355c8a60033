"""Decide a job's state from a reply: by the table's rules in order, then by its state word."""

import json
import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

from jobbot.backends.configured import defaults
from jobbot.backends.configured.codes import error_code_in
from jobbot.backends.configured.contents import Content, Kind
from jobbot.backends.configured.paths import path_at
from jobbot.backends.configured.tables import Table
from jobbot.backends.extraction.failures import is_error, read_failure
from jobbot.backends.extraction.values import line, record
from jobbot.backends.wire import Reply
from jobbot.core.snapshot import State


class NoState(Enum):
    NOT_FOUND = auto()
    TRY_LATER = auto()
    KEY_REFUSED = auto()
    NO_BALANCE = auto()


Outcome = State | NoState

_STATES = (State.QUEUED, State.RUNNING, State.SUCCEEDED, State.FAILED, State.CANCELLED)
_OUTCOMES: dict[str, Outcome] = {
    **{state.value: state for state in (*_STATES, State.TIMED_OUT)},
    **{each.name.lower(): each for each in NoState},
}
_OUTCOMES_BY_STATUS = {
    **dict.fromkeys((401, 403), NoState.KEY_REFUSED),
    402: NoState.NO_BALANCE,
    **dict.fromkeys((404, 410), NoState.NOT_FOUND),
}
_STATUS_OR_CLASS = re.compile(r"[2-5]([0-9]{2}|xx)")
_LONGEST_WORD = 40


class Verdict(NamedTuple):
    outcome: Outcome
    because: str  # for whoever writes the table
    word: str = ""  # the state as the backend put it
    poll_error: str = ""  # for whoever watches the job, if the reply told us nothing


class Rule:
    def __init__(self, table: Table) -> None:
        table.allow("http", "when", "state")
        self._outcome: Outcome = table.choice("state", _OUTCOMES)
        self._when = path_at(table, "when")
        self._statuses = [str(status).lower() for status in table.one_or_many("http")]
        if not all(map(_STATUS_OR_CLASS.fullmatch, self._statuses)):
            raise table.mistake("http", 'must be a status such as 404 or "4xx", or a list of them.')
        if "429" in self._statuses:
            raise table.mistake("http", "cannot match 429, which always means wait. Remove it.")
        written = ", ".join(f"{key} = {json.dumps(value)}" for key, value in table.values.items())
        self._description = f"{table.place} matched: {{ {written} }}"

    def verdict(self, content: Content) -> Verdict | None:
        status = str(content.reply.status)
        if not {status, f"{status[0]}xx"} & set(self._statuses or ["2xx"]):
            return None
        if not self._statuses and content.kind is not Kind.JSON:
            return None
        # A proxy's page or a lost body never ends a job.
        is_lost = content.is_noise or (content.kind is Kind.EMPTY and status == "200")
        if is_lost and isinstance(self._outcome, State) and self._outcome.ended:
            return None
        if self._when and not self._when.holds(content.document):
            return None
        return Verdict(self._outcome, self._description, poll_error=complaint(content))


class Rules:
    def __init__(self, table: Table) -> None:
        self._rules = [
            Rule(each) for each in table.tables("rules", 'http = 202, state = "running"')
        ]

    def verdict(self, content: Content) -> Verdict | None:
        return next(filter(None, (rule.verdict(content) for rule in self._rules)), None)


class Judge:
    def __init__(self, table: Table) -> None:
        self._rules = Rules(table)
        self._path = path_at(table, "state")
        self._words = dict(_own_words(table.table("states", 'succeeded = ["Ready"]')))

    def verdict(self, content: Content) -> Verdict:
        stated, where = self._stated(content.document)
        verdict = (
            self._rules.verdict(content)
            or by_status(content)
            or self._by_word(stated, where)
            or by_code(content)
            or _by_unknown_word(stated, where)
            or self._without_word(content)
        )
        return verdict._replace(word=line(stated, _LONGEST_WORD))

    @property
    def tells_unknown_ids(self) -> bool:
        """False where a 404 is read as a job's state, so that every id seems to be a job."""
        missing = Content(Reply(404), Kind.JSON, {})
        return not isinstance(self.verdict(missing).outcome, State)

    def _stated(self, document: Any) -> tuple[Any, str]:
        if self._path:
            return self._path.find(document), self._path.source
        report = defaults.report_in(document)
        return report.state, report.state_path

    def _by_word(self, stated: Any, where: str) -> Verdict | None:
        if not (alias := defaults.spelling_of(stated)):
            return None
        shown = f'"{line(str(stated), _LONGEST_WORD)}"'
        if outcome := self._words.get(alias):
            because = f"{where} is {shown}, which is listed in states.{outcome.name.lower()}"
            return Verdict(outcome, because, poll_error=f"the state {shown}")
        if state := defaults.STATES.get(alias):
            return Verdict(state, f"{where} is {shown}, a usual word for {state}")
        return None

    def _without_word(self, content: Content) -> Verdict:
        said = record(content.document)
        if content.reply.status == 202:
            return Verdict(State.RUNNING, "HTTP 202 with no state word usually means running")
        if content.kind is Kind.FILE:
            return Verdict(State.SUCCEEDED, "the reply is a file, so it is taken as the result")
        if not self._path and isinstance(done := said.get("done"), bool):
            ending = State.FAILED if is_error(said.get("error")) else State.SUCCEEDED
            return Verdict(ending if done else State.RUNNING, f"done is {json.dumps(done)}")
        if not self._path and defaults.is_under_way(defaults.report_in(content.document).said):
            return Verdict(State.RUNNING, "the job shows progress, and has no state or result yet")
        if defaults.is_null_job(content.document):
            return Verdict(NoState.NOT_FOUND, "null in place of the job usually means not_found")
        where = f"at {self._path.source}" if self._path else "in the usual places"
        because = f'no rule matched, and no state is {where}. Set state = "<path>", or add a rule'
        remark = line(read_failure(*defaults.errors_in(said)).error, 200)
        poll_error = f"a reply with no state: {remark}" if remark else "a reply with no state"
        return Verdict(NoState.TRY_LATER, because, poll_error=poll_error)


def _by_unknown_word(stated: Any, where: str) -> Verdict | None:
    if not defaults.spelling_of(stated):
        return None
    shown = f'"{line(str(stated), _LONGEST_WORD)}"'
    advice = f"Add it to the state that it means, as in states.running = [{shown}]"
    because = f"no rule matched, and {where} is {shown}. {advice}"
    return Verdict(NoState.TRY_LATER, because, poll_error=f"an unknown state, {shown}")


def by_status(content: Content) -> Verdict | None:
    """What a reply means at any backend. None for a readable success, whose body must tell."""
    status = content.reply.status
    if status < 300 and not content.is_noise:
        return None
    outcome = _OUTCOMES_BY_STATUS.get(status, NoState.TRY_LATER)
    if content.is_noise and status not in (401, 402):
        outcome = NoState.TRY_LATER
    because = f"no rule matched, and {content} usually means {outcome.name.lower()}"
    return Verdict(outcome, because, poll_error=complaint(content))


def by_code(content: Content) -> Verdict | None:
    """An error code under HTTP 200 is read as the HTTP status would be."""
    if content.reply.status != 200 or (code := error_code_in(content.document)) is None:
        return None
    outcome = _OUTCOMES_BY_STATUS.get(code, NoState.TRY_LATER)
    because = f"no rule matched, and the error code {code} usually means {outcome.name.lower()}"
    return Verdict(outcome, because, poll_error=complaint(content))


def complaint(content: Content) -> str:
    reason = line(read_failure(content.document).error, 200)
    if content.reply.status == 200 and (code := error_code_in(content.document)):
        return f"code {code}: {reason}" if reason else f"code {code}"
    return f"HTTP {content.reply.status}: {reason}" if reason else str(content)


def _own_words(table: Table) -> Iterator[tuple[str, Outcome]]:
    table.allow(*_OUTCOMES)
    seen: dict[str, str] = {}
    for name in table:
        for alias in map(defaults.spelling_of, table.one_or_many(name)):
            if not alias:
                raise table.mistake(name, 'must list words or whole numbers, such as ["Ready", 3].')
            if seen.setdefault(alias, name) != name:
                raise table.mistake(name, f"repeats a word of {seen[alias]}. Keep it in one.")
            yield alias, _OUTCOMES[name]
