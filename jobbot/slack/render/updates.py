"""Words the other replies in a watch's thread, and the fallbacks for a card and an ending."""

from jobbot.core.message import Declined, Files, Started, Stopped, Stuck
from jobbot.core.snapshot import Stream
from jobbot.core.text import clip_start, count, duration
from jobbot.core.watch import MOST_MENTIONS, Watch
from jobbot.slack.render.blocks import (
    Draft,
    code,
    context,
    file_image,
    inline,
    link,
    mention,
    sections,
)
from jobbot.slack.render.outputs import Simplification
from jobbot.slack.render.phrases import (
    IN_THREAD,
    STOPPED,
    RenderContext,
    mentions,
    short,
    state_label,
    words,
)

STREAM_SHOWN = 5000


def started(ctx: RenderContext, content: Started) -> Draft:
    queued_for = content.job.snapshot.queued_for
    queue = f" after {duration(queued_for)} in the queue" if queued_for else ""
    return Draft.of(f"⏳ {ctx.job(content.job.key)} started{queue}.")


def stream(text: str, state: Stream, *, ended: bool) -> Draft:
    """Render streamed text. `text` need only be its last STREAM_SHOWN characters."""
    title = "Streamed text" if ended else "Streamed so far"
    is_cut = state.length > STREAM_SHOWN
    notes = context(
        title,
        f"the last {STREAM_SHOWN:,} of {state.length:,} characters" if is_cut else "",
        "a read was lost, so it is possibly incomplete" if state.gap else "",
    )
    return Draft(title, code(clip_start(text, STREAM_SHOWN)) + notes)


def stuck(ctx: RenderContext, watch: Watch, content: Stuck) -> Draft:
    job, others = content.jobs[0], len(content.jobs) - 1
    unchanged = duration(ctx.now - (job.changed_at or job.created_at))
    headline = words(
        "⚠️",
        mentions(watch.about(content.numbers) if content.numbers else watch),
        f"{ctx.job(job.key)} looks stuck: {job.state.value} with no change for {unchanged}.",
        f"The same goes for {count(others, 'other job')}." if others else "",
    )
    return Draft.of(headline, inline(job.wait_reason), "Still watching.")


def stopped(ctx: RenderContext, content: Stopped) -> Draft:
    is_one = content.size == 1
    headline = words(
        STOPPED[0],
        *map(mention, content.mentions[:MOST_MENTIONS]),
        ctx.person(content.by) if content.by else "A script",
        f"stopped the watching of {ctx.job(content.first)}",
        "" if is_one else f"and {count(content.size - 1, 'other job')}",
        "here, so no ending will follow. Nothing was cancelled.",
    )
    again = f"To go on watching: {ctx.command_for(content.first)}"
    return Draft.of(headline, again if is_one else "To go on watching, ask for the jobs again.")


def declined(ctx: RenderContext, watch: Watch, content: Declined) -> Draft:
    request, title, job = content.pending_action, ctx.title(content.job), short(content.job)
    return Draft.of(
        words(
            "⚠️",
            mention(request.user) if request.user in watch.mentions else "",
            f"I asked {title} to {request.action} {job}, but can't tell whether it did."
            if request.sent
            else f"{title} did not {request.action} {job}.",
            inline(content.reason),
        )
    )


def files(content: Files, simplification: int = 0) -> Draft:
    """Share files in a reply: pictures as image blocks, and anything else by permalink."""
    if simplification < Simplification.NO_IMAGES and all(file.picture for file in content.files):
        title = f"{count(len(content.files), 'picture')} from the results above."
        return Draft(title, context(title) + [file_image(f.id, f.name) for f in content.files])
    text = "\n".join(link(file.permalink, inline(file.name, 80)) for file in content.files)
    return Draft(text, sections(text.splitlines()), shares_files=True)


def cannot_post(reason: str) -> Draft:
    return Draft.of(
        "⚠️ I'm watching, but I can't post the thread.",
        inline(reason),
        "I'll keep trying, and post it as soon as Slack lets me.",
    )


def plain_card(watch: Watch) -> Draft:
    """The fallback for a card that cannot be read or rendered."""
    emoji, state = state_label(watch)
    return Draft.of(f"{emoji} {state}: {_plain_name(watch)}", "I can't show the details.")


def plain_ending(watch: Watch) -> Draft:
    """The fallback for an ending that cannot be read or rendered."""
    # A retry may have opened the watch again, and then it no longer says how the round ended.
    state = "" if watch.open else f" ({state_label(watch)[1].lower()})"
    return Draft.of(
        words("⚠️", mentions(watch), f"The watch of {_plain_name(watch)} has ended{state}."),
        f"I can't show the details. Check with the backend, or ask again with `{IN_THREAD}`.",
    )


def _plain_name(watch: Watch) -> str:
    if watch.size > 1:
        return count(watch.size, "job")
    return f"job {short(watch.first)}"
