"""Words the ending: the one message that tells how a watch's jobs came out.

`_of_one` and `_of_many` choose the words, `outputs.py` shows the files, and `_lay_out` puts
them together.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from jobbot.backends.extraction.files import is_link
from jobbot.core.causes import by_cause
from jobbot.core.job import Job
from jobbot.core.job_rules import WATCH_LIMIT
from jobbot.core.message import AmbiguousId, CopyProgress, Results
from jobbot.core.snapshot import ERROR_LENGTH, EXCERPT_LENGTH, TRACEBACK_LENGTH, State
from jobbot.core.text import clip, clip_middle, clip_start, count, dollars, duration, one_line
from jobbot.core.watch import Watch
from jobbot.slack.render import buttons
from jobbot.slack.render.blocks import (
    MESSAGE_BUDGET,
    Block,
    Draft,
    actions,
    code,
    context,
    escape,
    inline,
    link,
    literal,
    moment,
    quote,
    section,
    sections,
    size,
)
from jobbot.slack.render.outputs import Outputs
from jobbot.slack.render.phrases import (
    COMMAND,
    STATE_LABELS,
    RenderContext,
    batch_emoji,
    labelled,
    mentions,
    short,
    tallied,
    words,
)

MOST_CAUSES = 5
MOST_JOBS_NAMED = 12  # for each cause
LONGEST_MESSAGE_TEXT = 3900
# The most characters of the backend's text, and of a link, that a line of a fold can hold.
LONGEST_FOLDED_TEXT = 160
LONGEST_FOLDED_LINK = 1500
_OUT_OF_MEMORY = re.compile("out ?of ?memory", re.IGNORECASE)


@dataclass(frozen=True)
class Wording:
    """An ending's text, and the blocks that go above and below its outputs."""

    headline: str
    gist: str = ""  # the backend's words, for the notification
    above: list[Block] = field(default_factory=list)
    below: list[Block] = field(default_factory=list)


def ending(
    ctx: RenderContext,
    watch: Watch,
    results: Results,
    copies: CopyProgress | None,
    simplification: int = 0,
) -> Draft:
    """Render an ending or, unless `results.final`, a batch's results so far."""
    outputs, jobs = Outputs(results, copies, simplification), list(results.jobs.values())
    if len(jobs) == 1:
        wording = _of_one(ctx, watch, jobs[0], outputs.summary)
    else:
        wording = _of_many(ctx, watch, results)
    if results.final:
        wording.below.extend(actions(buttons.once_ended(ctx, watch, jobs)))
    return _lay_out(wording, outputs)


def remainder(
    ctx: RenderContext,
    watch: Watch,
    results: Results,
    copies: CopyProgress | None,
    simplification: int,
) -> Draft | None:
    """Render what a job's line in a fold had no room for, if anything. It mentions nobody."""
    (job,) = results.jobs.values()
    has_files = bool(copies and job.outputs)
    if _fits_a_folded_line(job) and not (has_files or watch.warning):
        return None
    wording = replace(_of_one(ctx, watch, job, ""), headline=f"From {ctx.job(job.key)}:")
    return _lay_out(wording, Outputs(results, copies, simplification))


def _fits_a_folded_line(job: Job) -> bool:
    snapshot = job.snapshot
    if snapshot.text or snapshot.traceback or snapshot.logs or snapshot.fields or job.stream.gap:
        return False
    if len(snapshot.outputs) > 1 or (snapshot.error and snapshot.note):
        return False
    if len(escape(snapshot.error or snapshot.note)) > LONGEST_FOLDED_TEXT:
        return False
    return all(
        output.url and len(link(output.url)) <= LONGEST_FOLDED_LINK for output in snapshot.outputs
    )


def _lay_out(wording: Wording, outputs: Outputs) -> Draft:
    """Put the outputs between the wording's blocks, in the room that those leave."""
    text = words(wording.headline, inline(wording.gist))
    if outputs.links_only:
        # Slack shares a file that no block shows only if its permalink is in the text.
        text = "\n".join([text, *outputs.links(LONGEST_MESSAGE_TEXT - len(text))])
    above = [section(wording.headline), *wording.above]
    room = MESSAGE_BUDGET - size(above + wording.below)
    blocks = above + outputs.blocks(room) + wording.below
    return Draft(text, blocks, shares_files=outputs.links_only)


def ambiguous_id(ctx: RenderContext, watch: Watch, content: AmbiguousId) -> Draft:
    """Render the ending of a watch whose id several backends know: it asks which was meant."""
    headline = words(
        "❓", mentions(watch), f"More than one backend has a job {short(watch.first)}."
    )
    return Draft.of(headline, "Which did you mean?", *map(ctx.command_for, content.matches))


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


def _of_one(ctx: RenderContext, watch: Watch, job: Job, summary: str) -> Wording:
    snapshot = job.snapshot
    name = f"Job {short(job.key)}" if watch.bare and not job.found else ""
    name = words(name or ctx.job(job.key), labelled(watch))
    headline = words(
        STATE_LABELS[job.state][0], mentions(watch), name, f"{what_happened(ctx, job)}."
    )
    if summary:
        headline = words(headline, "" if job.state is State.SUCCEEDED else "It made", summary)
    # The stream's own reply stands just above, and the cause just above the traceback.
    text = "" if snapshot.text_was_streamed and watch.streaming else snapshot.text
    traceback = snapshot.traceback.removesuffix(snapshot.error.partition("\n")[0]).rstrip()
    above = [
        *quote(clip_middle(snapshot.error, ERROR_LENGTH)),
        *code(clip_start(traceback, TRACEBACK_LENGTH)),
        *code(snapshot.logs),
        *code(clip(text, EXCERPT_LENGTH)),
        *sections(_advice(ctx, watch, job)),
    ]
    below = (
        _fields(job) + context(inline(watch.warning, 700), *_caveats(job)) + context(*_details(job))
    )
    return Wording(headline, snapshot.error or text, above, below)


def _fields(job: Job) -> list[Block]:
    return sections(
        f"{inline(name)}: {link(value) if is_link(value) else literal(value)}"
        for name, value in job.snapshot.fields
    )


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
            yield words(inline(snapshot.note, 700) or "No output came with it.", logs)
            if not job.streaming and (command := ctx.command_to_stream(job.key)):
                yield f"If its worker streams, read that with {command}"
        case State.FAILED if not snapshot.error:
            yield words(f"{title} gave no reason." if _shows_nothing(job) else "", logs)
        case State.FAILED if _OUT_OF_MEMORY.search(snapshot.error):
            yield "Try a smaller image or batch, or a GPU with more memory."
        case State.TIMED_OUT:
            yield "It waited or ran past its time limit. Check that workers are up, then try again."
        case State.CANCELLED:
            yield "Submit it again if you still need the result."
        case State.NOT_FOUND if watch.bare:
            yield "I looked in the usual places only. Check the id, or say where it ran:"
            yield literal(f"{COMMAND} <backend> {job.key.id}", 400)
            yield literal(f"{COMMAND} runpod <endpoint> {job.key.id}", 400)
        case State.NOT_FOUND:
            check = "the id and the endpoint" if job.key.endpoint else "the id"
            yield words(f"{title} does not know this id. Check {check}.", retention)
            if job.missing and job.missing.while_away:
                yield "jobbot was down after you asked, so it may have expired meanwhile."
        case State.EXPIRED:
            yield words(_last_seen(ctx, job), "How it ended is unknown.", retention)
            yield words("Submit it again if you still need the result.", logs)
        case State.ABANDONED:
            yield words(_last_seen(ctx, job), inline(snapshot.note))
            yield f"To go on watching: {ctx.command_for(job.key)}"


def _last_seen(ctx: RenderContext, job: Job) -> str:
    if job.poll_error and job.poll_error.unreadable:
        return f"Its last answer could not be read: {inline(job.poll_error.reason, 150)}."
    if job.seen_at is None:
        return f"{ctx.title(job.key)} never answered for it."
    return f"It was last seen {job.snapshot.state.value} at {moment(job.seen_at, ctx.now)}."


def _caveats(job: Job) -> Iterator[str]:
    """Small print: warnings, and what is missing from a stream."""
    snapshot = job.snapshot
    if job.stream.gap:
        yield "A read of the stream was lost, so the text is possibly incomplete."
    if job.stream.full:
        yield "The stream passed the size limit, and the rest was left unread."
    is_in_advice = job.state is State.SUCCEEDED and _shows_nothing(job)
    if not (is_in_advice or job.state.lost):
        yield inline(snapshot.note, 700)


def _details(job: Job) -> Iterator[str]:
    snapshot = job.snapshot
    yield snapshot.prompt and f"Prompt: {inline(snapshot.prompt, 400)}"
    yield snapshot.seed and f"Seed {inline(snapshot.seed, 40)}"
    yield inline(snapshot.size, 40)
    yield inline(snapshot.model, 300)
    if snapshot.queued_for and snapshot.ran_for is not None:
        yield f"Queued {duration(snapshot.queued_for)}, ran {duration(snapshot.ran_for)}"
    if snapshot.cost is not None:
        yield dollars(snapshot.cost)


def _of_many(ctx: RenderContext, watch: Watch, results: Results) -> Wording:
    jobs = results.jobs
    tally = Counter(job.state for job in jobs.values())
    name = words(ctx.batch(watch, len(jobs)), labelled(watch))
    if not results.final:
        return Wording(f"⏳ Results so far of {name}: {tallied(tally)}.")

    headline = words(batch_emoji(tally), mentions(watch), f"{name} ended: {tallied(tally)}.")
    groups = by_cause(jobs.items())
    above = [block for group in groups[:MOST_CAUSES] for block in _cause(ctx, group)]
    if others := groups[MOST_CAUSES:]:
        above.append(section(f"{count(sum(map(len, others)), 'more job')}: see jobs.csv."))
    if watch.bare and tally[State.NOT_FOUND]:
        form = literal(f"{COMMAND} runpod <endpoint> <id> <id>")
        above.append(
            section(f"I looked in the usual places only. Say where they ran, as in {form}")
        )
    costs = [job.snapshot.cost for job in jobs.values() if job.snapshot.cost is not None]
    times = [job.took for job in jobs.values() if job.took is not None]
    warned = sum(job.snapshot.note.startswith("Warning") for job in jobs.values())
    below = context(
        inline(watch.warning, 700),
        f"{count(warned, 'job')} with a warning: see jobs.csv." if warned else "",
        "The files here are those of the retried jobs." if len(results.fresh) < len(jobs) else "",
        f"Slowest {duration(max(times))}" if times else "",
        f"{dollars(sum(costs))} for {count(len(costs), 'job')}" if costs else "",
    )
    return Wording(headline, above=above, below=below)


def _cause(ctx: RenderContext, group: Sequence[tuple[int, Job]]) -> list[Block]:
    """Name the jobs that ended for one cause, and quote it."""
    first = group[0][1]
    which = [f"#{number} {short(job.key)}" for number, job in group[:MOST_JOBS_NAMED]]
    more = f" and {len(group) - MOST_JOBS_NAMED:,} more" if len(group) > MOST_JOBS_NAMED else ""
    line = f"*{tallied({first.state: len(group)})}:* {', '.join(which)}{more}"
    return [section(line), *quote(clip_middle(one_line(first.snapshot.error), 300))]
