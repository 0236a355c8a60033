"""Words the ending of one job: the cause first, then warnings, text, fields and small print."""

import re
from collections.abc import Iterable, Iterator

from jobbot.backends.extraction.files import is_link
from jobbot.core.job import Job
from jobbot.core.snapshot import ERROR_LENGTH, EXCERPT_LENGTH, TRACEBACK_LENGTH, Snapshot, State
from jobbot.core.text import clip, clip_middle, clip_start, dollars, duration
from jobbot.core.watch import Watch
from jobbot.core.watch_rules import to_run_again
from jobbot.slack.render.blocks import (
    MESSAGE_BUDGET,
    code,
    context,
    exact,
    inline,
    link,
    literal,
    moment,
    quote,
    section,
    sections,
    size,
    small_print,
)
from jobbot.slack.render.phrases import (
    IN_THREAD,
    STATE_LABELS,
    RenderContext,
    Wording,
    labelled,
    mentions,
    short,
    what_happened,
    words,
)

ROOM_FOR_WORDS = MESSAGE_BUDGET - 3000  # the rest is for files and buttons
MOST_PEOPLE_NAMED = 3
_OUT_OF_MEMORY = re.compile("out ?of ?memory", re.IGNORECASE)


def of_one(ctx: RenderContext, watch: Watch, job: Job, summary: str) -> Wording:
    """`summary` counts the job's files. If room runs out, all but the cause are cut."""
    name = f"Job {short(job.key)}" if watch.bare and not job.found else ""
    name = words(name or ctx.job(job.key), labelled(watch))
    happened = words(what_happened(ctx, job), by_whom(ctx, [job]))
    headline = words(STATE_LABELS[job.state][0], mentions(watch), name, f"{happened}.")
    if summary:
        headline = words(headline, "" if job.state is State.SUCCEEDED else "It made", summary)
    snapshot = job.snapshot
    # The stream's own reply stands just above, and the cause just above the traceback.
    text = "" if snapshot.text_was_streamed and watch.streaming else snapshot.text
    traceback = snapshot.traceback.removesuffix(snapshot.error.partition("\n")[0]).rstrip()
    for cut in 1, 2, 4, 8, 16:
        above = [
            *quote(clip_middle(snapshot.error, ERROR_LENGTH)),
            *code(clip_start(traceback, TRACEBACK_LENGTH // cut)),
            *code(clip_start(snapshot.logs, ERROR_LENGTH // cut)),
            *sections([*_advice(ctx, watch, job), *_warnings(watch, job, 1000 // cut)]),
            *code(clip(text, EXCERPT_LENGTH // cut)),
        ]
        # Beside a failure they are only details, such as the worker's id.
        fields = (small_print if snapshot.error else sections)(_fields(snapshot, 1000 // cut))
        shortened = "Shortened to fit Slack. `jobbot status` prints it all." if cut > 1 else ""
        below = context(shortened) + context(*_details(job))
        if size([section(headline), *above, *fields, *below]) <= ROOM_FOR_WORDS:
            break
    return Wording(headline, snapshot.error or text, above, fields, below)


def by_whom(ctx: RenderContext, jobs: Iterable[Job]) -> str:
    """Such as "by ada", if any of these jobs was cancelled through us."""
    users = list(dict.fromkeys(job.cancelled_by for job in jobs if job.cancelled_by))
    return f"by {', '.join(map(ctx.person, users[:MOST_PEOPLE_NAMED]))}" if users else ""


def warning(text: str, most: int) -> str:
    """A line that stands out, if there is any text."""
    return text and f"*Warning:* {inline(text, most)}"


def _warnings(watch: Watch, job: Job, most: int) -> Iterator[str]:
    """What the backend warned of, and what is missing from a stream."""
    yield warning(watch.warning, most)
    if not job.state.lost:
        yield warning(_split_note(job.snapshot)[1], most)
    if job.stream.gap:
        yield "*Warning:* a read of the stream was lost, so this is possibly incomplete."
    if job.stream.full:
        yield "*Warning:* the stream passed the size limit, and the rest was left unread."


def _split_note(snapshot: Snapshot) -> tuple[str, str]:
    """The note's plain part, and the warning that follows it."""
    note, _, said = snapshot.note.partition("Warning:")
    return note, said


def _fields(snapshot: Snapshot, most: int) -> Iterator[str]:
    for name, value in snapshot.fields:
        is_a_link = is_link(value) and len(link(value)) <= most
        yield f"*{inline(name, most)}:* {link(value) if is_a_link else exact(value, most)}"


def _shows_nothing(job: Job) -> bool:
    snapshot = job.snapshot
    return not (snapshot.outputs or snapshot.text or snapshot.fields or snapshot.logs)


def _advice(ctx: RenderContext, watch: Watch, job: Job) -> Iterator[str]:
    """Lines that say why there is no result, and what to do next."""
    snapshot, title = job.snapshot, ctx.title(job.key)
    retention = inline(ctx.backends.retention_of(job.key))
    logs = (
        link(snapshot.dashboard, f"Open {title}") + " for the logs." if snapshot.dashboard else ""
    )
    match job.state:
        case State.SUCCEEDED if _shows_nothing(job):
            yield words(inline(_split_note(snapshot)[0], 700) or "No output came with it.", logs)
            if not job.streaming and (command := ctx.command_to_stream(job.key)):
                yield f"If its worker streams, read that with {command}"
        case State.FAILED if not snapshot.error:
            yield words(f"{title} gave no reason." if _shows_nothing(job) else "", logs)
        case State.FAILED if _OUT_OF_MEMORY.search(snapshot.error):
            yield "Try a smaller image or batch, or a GPU with more memory."
        case State.TIMED_OUT:
            yield "It waited or ran past its time limit. Check that workers are up, then try again."
        case State.CANCELLED:
            yield _how_to_repeat(ctx, watch, job)
        case State.NOT_FOUND if watch.rerun_of and not watch.rerun_of.confirmed:
            yield f"{title} never confirmed that it took this job, and does not list it."
            yield "I did not send it a second time. Look at its queue before you press again."
        case State.NOT_FOUND if watch.rerun_of:
            yield words(f"{title} took this job, but no longer knows it.", retention)
        case State.NOT_FOUND if watch.bare:
            yield "I looked in the usual places only. Check the id, or say where it ran:"
            yield literal(f"{IN_THREAD} <backend> {job.key.id}", 400)
            yield literal(f"{IN_THREAD} runpod <endpoint> {job.key.id}", 400)
        case State.NOT_FOUND:
            check = "the id and the endpoint" if job.key.endpoint else "the id"
            yield words(f"{title} does not know this id. Check {check}.", retention)
            if job.missing and job.missing.while_away:
                yield "jobbot was down after you asked, so it may have expired meanwhile."
        case State.EXPIRED:
            yield words(_last_seen(ctx, job), "How it ended is unknown.", retention)
            yield words(_how_to_repeat(ctx, watch, job), logs)
        case State.ABANDONED:
            yield words(_last_seen(ctx, job), inline(snapshot.note))
            yield f"To go on watching: {ctx.command_for(job.key)}"


def _how_to_repeat(ctx: RenderContext, watch: Watch, job: Job) -> str:
    if not (ctx.backends.runs_again(job.key.backend) and to_run_again(watch, job)):
        return "Submit it again if you still need the result."
    return "" if watch.reruns else "Press *Run again* if you still need the result."


def _last_seen(ctx: RenderContext, job: Job) -> str:
    if job.poll_error and job.poll_error.unreadable:
        return f"Its last answer could not be read: {inline(job.poll_error.reason, 150)}."
    if job.seen_at is None:
        return f"{ctx.title(job.key)} never answered for it."
    return f"It was last seen {job.snapshot.state.value} at {moment(job.seen_at, ctx.now)}."


def _details(job: Job) -> Iterator[str]:
    snapshot = job.snapshot
    is_in_advice = job.state.lost or (job.state is State.SUCCEEDED and _shows_nothing(job))
    yield "" if is_in_advice else inline(_split_note(snapshot)[0], 400)
    yield snapshot.prompt and f"Prompt: {inline(snapshot.prompt, 400)}"
    yield snapshot.seed and f"Seed {inline(snapshot.seed, 40)}"
    yield inline(snapshot.size, 40)
    yield inline(snapshot.model, 300)
    if snapshot.queued_for and snapshot.ran_for is not None:
        yield f"Queued {duration(snapshot.queued_for)}, ran {duration(snapshot.ran_for)}"
    if snapshot.cost is not None:
        yield dollars(snapshot.cost)
