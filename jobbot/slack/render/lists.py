"""Words the lists of jobs: the answer to `list`, and the App Home tab."""

from jobbot.core.listing import Entry, Page
from jobbot.core.snapshot import State
from jobbot.core.text import clip
from jobbot.slack.render.blocks import (
    Block,
    Draft,
    context,
    header,
    inline,
    moment,
    section,
    sections,
    within,
)
from jobbot.slack.render.phrases import (
    COMMAND,
    STATE_LABELS,
    RenderContext,
    dotted,
    labelled,
    state_label,
    tallied,
    words,
)

ROOM_FOR_A_PAGE = 4800
THERE_ARE_MORE = f"There are more. Search with `{COMMAND} list &lt;state or words&gt;`."


def latest(ctx: RenderContext, running: Page, recent: Page) -> Draft:
    if not (running.entries or recent.entries):
        how = f"`{COMMAND} help` shows how to start."
        return Draft.of(f"No jobs of yours or of this channel yet. {how}")
    return Draft("Jobs", _page(ctx, "*Being watched*", running) + _page(ctx, "*Recent*", recent))


def matches(ctx: RenderContext, page: Page) -> Draft:
    text = "*Matching jobs*" if page.entries else "No job that you can see matches that."
    return Draft(text, _page(ctx, text, page) or [section(text)])


def home(ctx: RenderContext, running: Page, recent: Page) -> list[Block]:
    return [
        header("Running"),
        *(_page(ctx, "", running) or [section("Nothing is being watched for you.")]),
        header("Recent"),
        *(_page(ctx, "", recent) or [section("Jobs appear here once they end.")]),
        *context(f"`{COMMAND} help` shows how to watch a job", f"As of {moment(ctx.now, ctx.now)}"),
    ]


def _page(ctx: RenderContext, title: str, page: Page) -> list[Block]:
    lines = within(ROOM_FOR_A_PAGE, (_line(ctx, entry) for entry in page.entries))
    more = page.more or len(lines) < len(page.entries)
    return sections([title, *lines]) + context(THERE_ARE_MORE if more else "") if lines else []


def _line(ctx: RenderContext, entry: Entry) -> str:
    watch, job = entry.watch, entry.job
    emoji, state = state_label(watch)
    if job is None:
        name, detail = ctx.batch(watch, watch.size), tallied(watch.tally)
    else:
        name, detail = ctx.job(job.key), inline(clip(job.snapshot.prompt, 50))
        if job.state.ended or (watch.open and watch.size > 1):
            emoji, state = STATE_LABELS[job.state]
        if job.state is State.RUNNING and job.snapshot.progress is not None and watch.open:
            state += f" {job.snapshot.progress:.0%}"
    what = words(emoji, f"{state}:", name, labelled(watch))
    return dotted(what, detail, moment(watch.created_at, ctx.now), ctx.thread(watch))
