"""The emoji, names of states and small phrases that several kinds of message share."""

from collections.abc import Mapping

from jobbot.core.snapshot import JobKey, State
from jobbot.core.text import short_id
from jobbot.core.watch import MOST_MENTIONS, Watch
from jobbot.slack.render.blocks import inline, literal, mention

COMMAND = "/jobstatus"

# Each state's emoji and name.
STATE_LABELS = {
    State.UNSEEN: ("🔎", "Checking"),
    State.QUEUED: ("🕒", "Queued"),
    State.RUNNING: ("⏳", "Running"),
    State.SUCCEEDED: ("✅", "Finished"),
    State.FAILED: ("❌", "Failed"),
    State.CANCELLED: ("🚫", "Cancelled"),
    State.TIMED_OUT: ("⌛", "Timed out"),
    State.NOT_FOUND: ("❓", "Not found"),
    State.EXPIRED: ("❓", "Expired"),
    State.ABANDONED: ("⚠️", "No longer watched"),
}
STOPPED = ("⏹️", "Stopped watching")


def mentions(watch: Watch) -> str:
    return " ".join(map(mention, watch.mentions[:MOST_MENTIONS]))


def labelled(watch: Watch) -> str:
    return f"“{inline(watch.label)}”" if watch.label else ""


def words(*parts: str) -> str:
    return " ".join(filter(None, parts))


def dotted(*parts: str) -> str:
    return " · ".join(filter(None, parts))


def short(key: JobKey) -> str:
    """The start of a job's id, set as code."""
    return literal(short_id(key.id))


def tallied(tally: Mapping[State, int]) -> str:
    """Such as "37 succeeded, 2 failed, 1 running"."""
    order = sorted(State, key=lambda state: (not state.ended, state is not State.RUNNING))
    names = {State.SUCCEEDED: "succeeded", State.UNSEEN: "not yet seen"}
    return ", ".join(
        f"{tally[state]:,} {names.get(state, STATE_LABELS[state][1].lower())}"
        for state in order
        if tally.get(state)
    )


def state_label(watch: Watch) -> tuple[str, str]:
    """The emoji and the name of the state of a whole watch."""
    if watch.stopped:
        return STOPPED
    if len(watch.tally) == 1 and (watch.size == 1 or not watch.open):
        return STATE_LABELS[next(iter(watch.tally))]
    if not watch.open:
        return batch_emoji(watch.tally), "Ended"
    begun = any(state is State.RUNNING or state.ended for state in watch.tally)
    queued = State.QUEUED in watch.tally
    return STATE_LABELS[State.RUNNING if begun else State.QUEUED if queued else State.UNSEEN]


def batch_emoji(tally: Mapping[State, int]) -> str:
    if len(tally) == 1:
        return STATE_LABELS[next(iter(tally))][0]
    return "⚠️" if State.SUCCEEDED in tally else "❌"
