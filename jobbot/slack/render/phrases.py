"""The emoji, names, links and small phrases that several kinds of message share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from jobbot.backends.registry import Backends
from jobbot.core.job import Job
from jobbot.core.job_rules import WATCH_LIMIT
from jobbot.core.snapshot import JobKey, State
from jobbot.core.text import count, duration, short_id
from jobbot.core.watch import MOST_MENTIONS, Watch
from jobbot.slack.render.blocks import Block, inline, link, literal, mention

COMMAND = "/jobstatus"
IN_THREAD = "@jobbot"  # what to type instead in a thread, where Slack has no slash commands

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


@dataclass(frozen=True)
class RenderContext:
    """Words the names and links that depend on the workspace and on its backends."""

    backends: Backends
    workspace_url: str
    now: float
    names: Mapping[str, str] = field(default_factory=dict)  # display names, by user id
    command: str = COMMAND  # what a command starts with, where an answer is read

    def title(self, key: JobKey) -> str:
        return inline(self.backends.title(key.backend), 60)

    def endpoint(self, backend: str, endpoint: str) -> str:
        """The endpoint's name if one is known, or else its id. It is not escaped."""
        return self.backends.endpoint_names.shown(backend, endpoint)

    def endpoints(self, backend: str, endpoints: Iterable[str]) -> str:
        return ", ".join(self.endpoint(backend, each) for each in endpoints if each)

    def job(self, key: JobKey) -> str:
        return f"{self.title(key)} job {short(key)}"

    def batch(self, watch: Watch, size: int) -> str:
        """Such as "3 RunPod jobs". The backend is left out unless it is one, and known."""
        unknown = watch.mixed or (watch.bare and watch.open)
        return count(size, "job" if unknown else f"{self.title(watch.first)} job")

    def person(self, user: str) -> str:
        """Link to a person without pinging them."""
        name = inline(self.names.get(user, "").replace("|", " "), 80) or user
        return link(f"{self.workspace_url}team/{user}", name)

    def post(self, channel: str, ts: str, label: str) -> str:
        """A link to a message that stands in a channel."""
        return link(f"{self.workspace_url}archives/{channel}/p{ts.replace('.', '')}", label)

    def thread(self, watch: Watch, label: str = "thread") -> str:
        """A link to the watch's card, or to its channel until the card is posted."""
        url = f"{self.workspace_url}archives/{watch.channel}"
        if watch.card_ts:
            url += f"/p{watch.card_ts.replace('.', '')}"
        if watch.card_ts and watch.thread:
            url += f"?thread_ts={watch.thread}&cid={watch.channel}"
        return link(url, label) if watch.channel else ""

    def command_for(self, key: JobKey) -> str:
        """The command that watches this job, for a person to copy in a thread."""
        return literal(f"{IN_THREAD} {self.backends.words_for(key)}", 500)

    def command_to_stream(self, key: JobKey) -> str:
        """The command that reads this job's stream, if its backend has one."""
        aliases = (each for each in self.backends.aliases if each.backend == key.backend)
        alias = next((each for each in aliases if each.streams), None)
        return literal(f"{IN_THREAD} {alias.example(key.endpoint, key.id)}", 500) if alias else ""


@dataclass(frozen=True)
class Wording:
    """An ending's text, and the blocks that go above and below its outputs."""

    headline: str
    gist: str = ""  # the backend's words, for the notification
    above: list[Block] = field(default_factory=list)
    fields: list[Block] = field(default_factory=list)  # just below the outputs
    below: list[Block] = field(default_factory=list)


def what_happened(ctx: RenderContext, job: Job) -> str:
    """The words after a job's name, such as "failed after 48s". Folds and alerts use them too."""
    took = "" if job.took is None else duration(job.took)
    match job.state:
        case State.SUCCEEDED:
            return words("finished", took and f"in {took}")
        case State.FAILED:
            return words("failed", took and f"after {took}")
        case State.TIMED_OUT:
            return words("timed out", took and f"after {took}")
        case State.CANCELLED:
            return "was cancelled"
        case State.NOT_FOUND:
            return "was not found"
        case State.EXPIRED if job.missing and job.missing.while_away:
            return "expired while jobbot was down"
        case State.EXPIRED:
            return f"expired: {ctx.title(job.key)} no longer knows it"
        case _:
            return f"is no longer watched: {WATCH_LIMIT / 86_400:.0f} days is the limit"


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
