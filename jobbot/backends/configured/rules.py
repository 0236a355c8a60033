"""Decides a job's state from a reply: by the table's rules in order, then by its state word."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from jobbot.backends.configured import defaults
from jobbot.backends.configured.contents import Content, Kind
from jobbot.backends.configured.schema import BackendTable, NoState, Outcome, Rule
from jobbot.backends.extraction.ending import reason_in
from jobbot.backends.extraction.values import line, record
from jobbot.backends.wire import Reply
from jobbot.core.snapshot import State

_OUTCOMES_BY_STATUS = {
    **dict.fromkeys((401, 403), NoState.KEY_REFUSED),
    402: NoState.NO_BALANCE,
    **dict.fromkeys((404, 410), NoState.NOT_FOUND),
}
_LONGEST_WORD = 40


class Decision(NamedTuple):
    """What a reply means, and why."""

    outcome: Outcome
    because: str  # shown by --explain
    word: str = ""  # the state as the backend put it
    poll_error: str = ""  # shown on the card, if the reply says nothing about the job


def decide(table: BackendTable, place: str, content: Content) -> Decision:
    """Decide what a status reply means. `place` is the table's dotted name."""
    if table.state:
        stated, where = table.state.find(content.document), table.state.source
    else:
        _, stated, where = defaults.report_in(content.document)
    decision = (
        by_rules(table.rules, place, content)
        or by_status(content)
        or _by_word(table, stated, where)
        or by_code(content)
        or _by_unknown_word(stated, where)
        or _without_word(table, content)
    )
    return decision._replace(word=line(stated, _LONGEST_WORD))


def tells_unknown_ids(table: BackendTable) -> bool:
    """False if a 404 is read as a job's state, so that every id seems to be a job."""
    return not isinstance(decide(table, "", Content(Reply(404), Kind.JSON, {})).outcome, State)


def by_rules(rules: Sequence[Rule], place: str, content: Content) -> Decision | None:
    """Decide by the first rule that matches."""
    for number, rule in enumerate(rules, 1):
        if _matches(rule, content):
            because = f"{place}.rules[{number}] matched: {rule}"
            return Decision(rule.state, because, poll_error=content.problem)
    return None


def by_status(content: Content) -> Decision | None:
    """Decide by the HTTP status. None for a readable 2xx reply, whose body must tell."""
    status = content.reply.status
    if status < 300 and not content.is_unreadable:
        return None
    outcome = _OUTCOMES_BY_STATUS.get(status, NoState.TRY_LATER)
    if content.is_unreadable and status not in (401, 402):
        outcome = NoState.TRY_LATER
    because = f"no rule matched, and {content} usually means {outcome}"
    return Decision(outcome, because, poll_error=content.problem)


def by_code(content: Content) -> Decision | None:
    """Read an error code under HTTP 200 as that HTTP status would be read."""
    if (code := content.error_code) is None:
        return None
    outcome = _OUTCOMES_BY_STATUS.get(code, NoState.TRY_LATER)
    because = f"no rule matched, and the error code {code} usually means {outcome}"
    return Decision(outcome, because, poll_error=content.problem)


def _matches(rule: Rule, content: Content) -> bool:
    status = str(content.reply.status)
    if not {status, f"{status[0]}xx"} & set(rule.http or ["2xx"]):
        return False
    if not rule.http and content.kind is not Kind.JSON:
        return False
    # A proxy's page or a lost body never ends a job.
    is_lost = content.is_unreadable or (content.kind is Kind.EMPTY and status == "200")
    if is_lost and isinstance(rule.state, State) and rule.state.ended:
        return False
    return not rule.when or rule.when.holds(content.document)


def _by_word(table: BackendTable, stated: Any, where: str) -> Decision | None:
    word = defaults.normalize_state(stated)
    if outcome := table.states.get(word):
        because = f"{where} is {_quoted(stated)}, which is listed in states.{outcome}"
        return Decision(outcome, because, poll_error=f"the state {_quoted(stated)}")
    if state := defaults.STATES.get(word):
        return Decision(state, f"{where} is {_quoted(stated)}, a usual word for {state}")
    return None


def _by_unknown_word(stated: Any, where: str) -> Decision | None:
    if not defaults.normalize_state(stated):
        return None
    shown = _quoted(stated)
    advice = f"Add it to the state that it means, as in states.running = [{shown}]"
    because = f"no rule matched, and {where} is {shown}. {advice}"
    return Decision(NoState.TRY_LATER, because, poll_error=f"an unknown state, {shown}")


def _without_word(table: BackendTable, content: Content) -> Decision:
    said = record(content.document)
    if content.reply.status == 202:
        return Decision(State.RUNNING, "HTTP 202 with no state word usually means running")
    if content.kind is Kind.FILE:
        return Decision(State.SUCCEEDED, "the reply is a file, so it is taken as the result")
    if not table.state and isinstance(done := said.get("done"), bool):
        ending = State.FAILED if defaults.has_error(said, "error") else State.SUCCEEDED
        return Decision(ending if done else State.RUNNING, f"done is {json.dumps(done)}")
    if not table.state and defaults.is_under_way(defaults.report_in(content.document).said):
        return Decision(State.RUNNING, "the job shows progress, and has no state or result yet")
    if defaults.is_null_job(content.document):
        return Decision(NoState.NOT_FOUND, "null in place of the job usually means not_found")
    where = f"at {table.state.source}" if table.state else "in the usual places"
    because = f'no rule matched, and no state is {where}. Set state = "<path>", or add a rule'
    reason = reason_in(defaults.errors_in(said))
    poll_error = f"a reply with no state: {reason}" if reason else "a reply with no state"
    return Decision(NoState.TRY_LATER, because, poll_error=poll_error)


def _quoted(stated: Any) -> str:
    return f'"{line(str(stated), _LONGEST_WORD)}"'
