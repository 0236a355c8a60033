"""Replies on the way to an ending."""

from jobbot.core.job import Stream
from jobbot.core.message import Declined, Files, Started, Stuck
from jobbot.core.text import clip_start, count, duration, short_id
from jobbot.core.watch import Watch
from jobbot.slack.render.blocks import (
    Draft,
    code,
    context,
    file_image,
    inline,
    link,
    literal,
    sections,
)
from jobbot.slack.render.context import COMMAND, RenderContext, look_of, mentions, words
from jobbot.slack.render.outputs import Simplification

STREAM_SHOWN = 5000


def started(ctx: RenderContext, content: Started) -> Draft:
    queued_for = content.job.snapshot.queued_for
    queue = f" after {duration(queued_for)} in the queue" if queued_for else ""
    return _said(f"⏳ {ctx.job(content.job.key)} started{queue}.")


def stream(text: str, state: Stream, *, ended: bool) -> Draft:
    """`text` need only be the stream's last STREAM_SHOWN characters."""
    title = "Streamed text" if ended else "Streamed so far"
    notes = context(
        title,
        f"the last {STREAM_SHOWN:,} of {state.length:,} characters"
        if state.length > STREAM_SHOWN
        else "",
        "a read was lost, so it is possibly incomplete" if state.gap else "",
    )
    return Draft(title, code(clip_start(text, STREAM_SHOWN)) + notes)


def stuck(ctx: RenderContext, watch: Watch, content: Stuck) -> Draft:
    job, others = content.jobs[0], len(content.jobs) - 1
    unchanged = duration(ctx.now - (job.changed_at or job.created_at))
    headline = words(
        "⚠️",
        mentions(watch),
        f"{ctx.job(job.key)} looks stuck: {job.state.value} with no change for {unchanged}.",
        f"The same goes for {count(others, 'other job')}." if others else "",
    )
    return _said(headline, inline(job.wait_reason), "Still watching.")


def declined(ctx: RenderContext, content: Declined) -> Draft:
    job_id, action = literal(short_id(content.job.id)), content.pending_action.action
    return _said(f"⚠️ {ctx.title(content.job)} did not {action} {job_id}. {inline(content.reason)}")


def files(content: Files, simplification: int = 0) -> Draft:
    """Shares files by showing them or by their permalinks. Either way the post carries our key."""
    if simplification < Simplification.NO_IMAGES and all(file.picture for file in content.files):
        title = f"{count(len(content.files), 'picture')} from the results above."
        return Draft(title, context(title) + [file_image(f.id, f.name) for f in content.files])
    text = "\n".join(link(file.permalink, inline(file.name, 80)) for file in content.files)
    return Draft(text, sections(text.splitlines()), shares_files=True)


def cannot_post(reason: str) -> Draft:
    return _said(
        "⚠️ I'm watching, but I can't post the thread.",
        inline(reason),
        "I'll keep trying, and post it as soon as Slack lets me.",
    )


def plain_card(watch: Watch) -> Draft:
    """Stands in for a card that cannot be read or rendered."""
    emoji, state = look_of(watch)
    return _said(f"{emoji} {state}: {_plain_name(watch)}", "I can't show the details.")


def plain_ending(watch: Watch) -> Draft:
    """Stands in for an ending that cannot be read or rendered."""
    # A retry may have opened the watch again, and then it no longer says how the round ended.
    state = "" if watch.open else f" ({look_of(watch)[1].lower()})"
    return _said(
        words("⚠️", mentions(watch), f"The watch of {_plain_name(watch)} has ended{state}."),
        f"I can't show the details. Check with the backend, or ask again with `{COMMAND}`.",
    )


def _plain_name(watch: Watch) -> str:
    if watch.size > 1:
        return count(watch.size, "job")
    return f"job {literal(short_id(watch.first.id))}"


def _said(headline: str, *more: str) -> Draft:
    return Draft(headline, sections([headline, *more]))
