"""Words a fold: many endings in one post, for when they come faster than Slack takes posts."""

from collections.abc import Mapping, Sequence

from jobbot.core.job import Job
from jobbot.core.message import SlackFile
from jobbot.core.snapshot import JobKey, State
from jobbot.core.text import clip_middle, count, one_line, short_id
from jobbot.core.watch import MOST_MENTIONS, Watch
from jobbot.slack.render.blocks import (
    ROOM_FOR_LINES,
    Draft,
    context,
    file_image,
    inline,
    link,
    literal,
    mention,
    sections,
    within,
)
from jobbot.slack.render.ending import LONGEST_FOLDED_LINK, LONGEST_FOLDED_TEXT
from jobbot.slack.render.one_job import by_whom
from jobbot.slack.render.phrases import (
    STATE_LABELS,
    RenderContext,
    dotted,
    labelled,
    what_happened,
    words,
)

Ended = tuple[Watch, Job]
Pictures = Mapping[str, tuple[SlackFile, ...]]  # by job key

THREAD_LINK = 120  # characters kept free for the link to a card that is not yet posted
PICTURE = 220  # characters for a picture's block. This also keeps a fold under 50 blocks
ROOM_FOR_MENTIONS = 800


def how_many_fit(ctx: RenderContext, waiting: Sequence[Ended], pictures: Pictures) -> int:
    """How many of these endings one post can hold, by its size and its mentions."""
    lines = (
        _line(ctx, watch, job)
        + " " * (0 if watch.card_ts else THREAD_LINK)
        + " " * PICTURE * len(pictures.get(str(job.key), ()))
        for watch, job in waiting
    )
    fit = len(within(ROOM_FOR_LINES - ROOM_FOR_MENTIONS, lines))
    while fit > 1 and len(_people(waiting[:fit])) > MOST_MENTIONS:
        fit -= 1
    return fit


def fold(ctx: RenderContext, endings: Sequence[Ended], pictures: Pictures | None = None) -> Draft:
    people = map(mention, _people(endings)[:MOST_MENTIONS])
    headline = words(*people, f"{count(len(endings), 'job')} ended, too fast for a post each:")
    lines = [_line(ctx, watch, job) for watch, job in endings]
    more = "Files and longer results follow in each job's thread."
    titled = [
        (f"Job {short_id(JobKey.parse(key).id)}", files) for key, files in (pictures or {}).items()
    ]
    images = [file_image(f.id, title, title) for title, files in titled for f in files]
    return Draft(headline, sections([headline, *lines]) + images + context(more))


def _people(endings: Sequence[Ended]) -> list[str]:
    return list(dict.fromkeys(user for watch, _ in endings for user in watch.mentions))


def _line(ctx: RenderContext, watch: Watch, job: Job) -> str:
    snapshot = job.snapshot
    what = words(
        STATE_LABELS[job.state][0],
        ctx.job(job.key),
        labelled(watch),
        what_happened(ctx, job),
        by_whom(ctx, [job]),
    )
    error = clip_middle(one_line(snapshot.error), LONGEST_FOLDED_TEXT)
    text = snapshot.text if job.state is State.SUCCEEDED else error
    result = next((link(output.url) for output in job.outputs if output.url), "")
    parts = [
        what,
        literal(text, LONGEST_FOLDED_TEXT) or inline(snapshot.note, LONGEST_FOLDED_TEXT),
        ctx.thread(watch) if watch.card_ts else "",
        result if len(result) <= LONGEST_FOLDED_LINK else "",  # a longer one goes in the thread
    ]
    return dotted(*parts)
