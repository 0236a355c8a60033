"""The one message that ends a watch's round, and a batch's results in the meantime."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from jobbot.core.causes import by_cause
from jobbot.core.job import Job
from jobbot.core.job_rules import WATCH_LIMIT
from jobbot.core.message import AmbiguousId, CopyProgress, Results
from jobbot.core.snapshot import Media, State
from jobbot.core.text import clip, clip_start, count, dollars, duration, one_line, short_id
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
from jobbot.slack.render.context import (
    COMMAND,
    LOOKS,
    RenderContext,
    batch_emoji,
    labelled,
    mentions,
    tallied,
    words,
)
from jobbot.slack.render.outputs import Outputs, Simplification

MOST_CAUSES = 5
MOST_NUMBERS = 12
LONGEST_PLAIN = 3900
FOLDED_WORDS = 160  # of the backend's own, in a line of a fold
FOLDED_LINK = 1500


@dataclass(frozen=True)
class Wording:
    headline: str
    gist: str = ""  # the backend's words, for the notification
    above: list[Block] = field(default_factory=list)  # the outputs
    below: list[Block] = field(default_factory=list)


def ending(
    ctx: RenderContext,
    watch: Watch,
    results: Results,
    copy_progress: CopyProgress | None,
    simplification: int = 0,
) -> Draft:
    outputs, jobs = Outputs(results, copy_progress, simplification), list(results.jobs.values())
    if len(jobs) == 1:
        wording = _of_one(ctx, watch, jobs[0], outputs.summary)
    else:
        wording = _of_many(ctx, watch, results)
    offered = buttons.once_ended(ctx, watch, jobs) if results.final else []
    return _laid_out(
        replace(wording, below=[*wording.below, *actions(offered)]), outputs, simplification
    )


def remainder(
    ctx: RenderContext,
    watch: Watch,
    results: Results,
    copy_progress: CopyProgress | None,
    simplification: int,
) -> Draft | None:
    """What a folded ending's one line could not hold, if anything. It mentions nobody."""
    (job,) = results.jobs.values()
    has_copies = bool(copy_progress and job.outputs)
    if _fits_a_folded_line(job) and not has_copies:
        return None
    wording = replace(_of_one(ctx, watch, job, ""), headline=f"From {ctx.job(job.key)}:")
    return _laid_out(wording, Outputs(results, copy_progress, simplification), simplification)


def _fits_a_folded_line(job: Job) -> bool:
    seen = job.snapshot
    if seen.text or seen.traceback or job.stream.gap or len(seen.outputs) > 1:
        return False
    if len(escape(seen.error)) > FOLDED_WORDS:
        return False
    return all(output.url and len(link(output.url)) <= FOLDED_LINK for output in seen.outputs)


def _laid_out(wording: Wording, outputs: Outputs, simplification: int) -> Draft:
    text = words(wording.headline, inline(wording.gist))
    if simplification >= Simplification.NO_IMAGES:
        # Only a permalink in the text shares a file that no block shows.
        text = "\n".join([text, *outputs.links(LONGEST_PLAIN - len(text))])
    above = [section(wording.headline), *wording.above]
    room = MESSAGE_BUDGET - size(above + wording.below)
    blocks = above + outputs.blocks(room) + wording.below
    return Draft(text, blocks, shares_files=simplification >= Simplification.NO_IMAGES)


def doubt(ctx: RenderContext, watch: Watch, content: AmbiguousId) -> Draft:
    job_id = literal(short_id(watch.first.id))
    headline = words("❓", mentions(watch), f"More than one backend has a job {job_id}.")
    choices = map(ctx.command_for, content.matches)
    return Draft(headline, sections([headline, "Which did you mean?", *choices]))


def what_happened(ctx: RenderContext, job: Job) -> str:
    """The words that follow a job's name."""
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
    seen = job.snapshot
    name = f"Job {literal(short_id(job.key.id))}" if watch.bare and not job.found else ""
    name = words(name or ctx.job(job.key), labelled(watch))
    headline = words(LOOKS[job.state][0], mentions(watch), name, f"{what_happened(ctx, job)}.")
    if job.state is State.SUCCEEDED:
        headline = words(headline, summary)
    above = [
        *quote(clip(seen.error, 600)),
        *code(clip_start(seen.traceback, 1500)),
        *code(clip(seen.text, 1500)),
        *sections(_advice(ctx, watch, job)),
    ]
    below = context(*_caveats(job)) + context(*_details(job))
    return Wording(headline, seen.error or seen.text, above, below)


def _advice(ctx: RenderContext, watch: Watch, job: Job) -> Iterator[str]:
    seen, title = job.snapshot, ctx.title(job.key)
    retention = inline(ctx.backends.retention_of(job.key))
    logs = link(seen.dashboard, f"Open {title}") + " for the logs." if seen.dashboard else ""
    match job.state:
        case State.SUCCEEDED if not (seen.outputs or seen.text):
            yield words(inline(seen.note) or "No output came with it.", logs)
        case State.FAILED if not seen.error:
            yield words(f"{title} gave no reason.", logs)
        case State.FAILED if "out of memory" in seen.error.lower():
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
            yield words(_last_seen(ctx, job), inline(seen.note))
            yield f"To go on watching: {ctx.command_for(job.key)}"


def _last_seen(ctx: RenderContext, job: Job) -> str:
    if job.poll_error and job.poll_error.unreadable:
        return f"Its last answer could not be read: {inline(job.poll_error.reason, 150)}."
    if job.seen_at is None:
        return f"{ctx.title(job.key)} never answered for it."
    return f"It was last seen {job.snapshot.state.value} at {moment(job.seen_at, ctx.now)}."


def _caveats(job: Job) -> Iterator[str]:
    seen = job.snapshot
    if job.stream.gap:
        yield "A read of the stream was lost, so the text is possibly incomplete."
    if job.stream.full:
        yield "The stream passed the size limit, and the rest was left unread."
    if any(output.media is Media.TEXT for output in seen.outputs):
        yield "The text above is an excerpt."
    has_been_said = job.state is State.SUCCEEDED and not (seen.outputs or seen.text)
    # The backend does not know of streamed text, and may note that there was no output.
    if not (has_been_said or job.state.lost or job.stream.full):
        yield inline(seen.note)


def _details(job: Job) -> Iterator[str]:
    seen = job.snapshot
    yield seen.prompt and f"Prompt: {inline(seen.prompt, 400)}"
    yield seen.seed and f"Seed {inline(seen.seed, 40)}"
    yield inline(seen.size, 40)
    if seen.queued_for and seen.ran_for is not None:
        yield f"Queued {duration(seen.queued_for)}, ran {duration(seen.ran_for)}"
    if seen.cost is not None:
        yield dollars(seen.cost)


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
    below = context(
        "The files here are those of the retried jobs." if len(results.fresh) < len(jobs) else "",
        f"Slowest {duration(max(times))}" if times else "",
        f"{dollars(sum(costs))} for {count(len(costs), 'job')}" if costs else "",
    )
    return Wording(headline, above=above, below=below)


def _cause(ctx: RenderContext, group: Sequence[tuple[int, Job]]) -> list[Block]:
    first = group[0][1]
    which = [f"#{number} {literal(short_id(job.key.id))}" for number, job in group[:MOST_NUMBERS]]
    more = f" and {len(group) - MOST_NUMBERS:,} more" if len(group) > MOST_NUMBERS else ""
    line = f"*{tallied({first.state: len(group)})}:* {', '.join(which)}{more}"
    return [section(line), *quote(clip(one_line(first.snapshot.error), 300))]
