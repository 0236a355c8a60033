"""Words the lists of jobs: the answer to `list`, and the App Home tab."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from pydantic import TypeAdapter

from jobbot.core.causes import error_of
from jobbot.core.commands import ListJobs
from jobbot.core.errors import Mistake
from jobbot.core.listing import Cursor, Entry, Page, Section
from jobbot.core.snapshot import State
from jobbot.core.text import clip, clip_middle
from jobbot.slack.render import buttons
from jobbot.slack.render.blocks import (
    Block,
    Draft,
    actions,
    button,
    context,
    divider,
    exact,
    file_image,
    header,
    inline,
    literal,
    moment,
    section,
    sections,
    within,
)
from jobbot.slack.render.buttons import Button
from jobbot.slack.render.phrases import (
    STATE_LABELS,
    RenderContext,
    dotted,
    labelled,
    state_label,
    tallied,
    words,
)

ROOM_FOR_LINES = 9000  # in an answer, which its sections share
TITLES = {Section.OPEN: "*Being watched*", Section.ENDED: "*Recent*"}
# Each section's heading on Home, and its text when it is empty.
ON_HOME = {
    Section.OPEN: ("Running", "Nothing is being watched for you."),
    Section.ENDED: ("Recent", "Jobs appear here once they end."),
}
NO_MORE = "There are no more."
SEARCHABLE = (
    "I search ids, backends, endpoints, labels, prompts and errors. Narrow that with a state "
    "(`active`, `queued`, `running`, `stuck`, `succeeded`, `failed`, `cancelled`, `lost`), "
    "`mine`, `@person` or `today`."
)


@dataclass(frozen=True)
class PageRequest:
    """A page of a list. Buttons hold it as their value, so it says nothing of who may see what."""

    command: ListJobs = field(default_factory=ListJobs)
    section: Section | None = None  # None for both, and in a search
    cursor: Cursor | None = None  # None for the first page

    @staticmethod
    def read(value: str) -> "PageRequest":
        try:
            return _AS_JSON.validate_json(value)
        except ValueError:
            raise Mistake("That button no longer works. Ask again.", example="list") from None

    @property
    def value(self) -> str:
        return _AS_JSON.dump_json(self, exclude_defaults=True).decode()


_AS_JSON = TypeAdapter(PageRequest)


def latest(ctx: RenderContext, request: PageRequest, pages: Mapping[Section, Page]) -> Draft:
    blocks = []
    for each, page in pages.items():
        if page.entries or request.cursor:
            room = ROOM_FOR_LINES // len(pages)
            blocks += _listed(ctx, replace(request, section=each), TITLES[each], page, room)
    if not blocks:
        how = f"`{ctx.command} help` shows how to start."
        return replace(Draft.of(f"No jobs of yours or of this channel yet. {how}"), replaces=True)
    return Draft("Jobs", blocks, replaces=True)


def matches(ctx: RenderContext, request: PageRequest, page: Page, zone: str) -> Draft:
    command = request.command
    people = ["you"] * command.mine + [ctx.person(user) for user in command.people]
    narrowed = dotted(
        f"Watched by {' or '.join(people)}" if people else "",
        f"Today in {inline(zone.replace('_', ' '))}" if command.today else "",
    )
    if page.entries or request.cursor:
        title = dotted("*Matching jobs*", narrowed)
        blocks = _listed(ctx, request, title, page, ROOM_FOR_LINES)
        return Draft("Matching jobs", blocks, replaces=True)
    text = "No job that you can see matches that."
    example = literal(f"{ctx.command} list failed today out of memory")
    blocks = [section(text), *context(narrowed), *context(f"{SEARCHABLE} For example: {example}")]
    return Draft(text, blocks, replaces=True)


def home(ctx: RenderContext, request: PageRequest, pages: Mapping[Section, Page]) -> Draft:
    refresh = button("Refresh", Button.REFRESH, request.value)
    blocks = [section(f"Your jobs, as of {moment(ctx.now, ctx.now)}") | {"accessory": refresh}]
    for each, page in pages.items():
        heading, if_empty = ON_HOME[each]
        lines = [block for entry in page.entries for block in _on_home(ctx, entry)]
        blocks += [header(heading), *(lines or [section(NO_MORE if request.cursor else if_empty)])]
        blocks += _page_buttons(replace(request, section=each), page)
    blocks += context(
        f"`{ctx.command} help` shows how to watch a job", f"`{ctx.command} list words` searches"
    )
    return Draft("Home", blocks, replaces=True)


def without_pictures(blocks: list[Block]) -> list[Block]:
    return [
        {
            name: part
            for name, part in block.items()
            if name != "accessory" or "alt_text" not in part
        }
        for block in blocks
    ]


def _listed(
    ctx: RenderContext, request: PageRequest, title: str, page: Page, room: int
) -> list[Block]:
    lines = within(room, (dotted(*_line(ctx, entry)) for entry in page.entries))
    shown = Page(page.entries[: len(lines)], page.more or len(lines) < len(page.entries))
    return sections([title, *(lines or [NO_MORE])]) + _page_buttons(request, shown)


def _page_buttons(request: PageRequest, shown: Page) -> list[Block]:
    found = []
    if request.cursor:
        found.append(button("First page", Button.REFRESH, PageRequest(request.command).value))
    if shown.more and shown.entries:
        top = request.cursor.top if request.cursor else shown.entries[0].position
        following = replace(request, cursor=Cursor(top, shown.entries[-1].position))
        found.append(button("Next page", Button.NEXT_PAGE, following.value))
    return actions(found)


def _on_home(ctx: RenderContext, entry: Entry) -> list[Block]:
    """A line, with its picture beside it. Its button goes there instead if it has no picture."""
    line = section("\n".join(filter(None, _line(ctx, entry))))
    offer = buttons.cancel if entry.watch.open else buttons.retry
    offered = offer(ctx, entry.watch, entry.actionable)
    if entry.picture:
        picture = file_image(entry.picture.id, clip(entry.picture.name, 200) or "A result")
        below = [*actions(offered), divider()] if offered else []  # or it may seem the next line's
        return [line | {"accessory": picture}, *below]
    return [line | {"accessory": offered[0]} if offered else line]


def _line(ctx: RenderContext, entry: Entry) -> tuple[str, str, str]:
    """The line's state and name; its time and link; and its cause, prompt or tally."""
    watch, job, alert = entry.watch, entry.job, entry.alert
    emoji, state = state_label(watch)
    cause = inline(clip_middle(error_of(job), 100)) if job else ""
    if job and (watch.size == 1 or entry.matches == 1):
        name, detail = ctx.job(job.key), cause or inline(clip(job.snapshot.prompt, 50))
        if job.state.ended or (watch.open and watch.size > 1):
            emoji, state = STATE_LABELS[job.state]
        if job.state is State.RUNNING and job.progress is not None and watch.open:
            state += f" {job.progress:.0%}"
        if job.stuck and watch.open and not job.state.ended:
            state += ", stuck"
        if watch.size > 1:
            name += f" in a batch of {watch.size:,}"
        elif alert and alert.jobs > 1:
            name += f" (one of {alert.jobs:,} like it)"
    else:
        is_part = entry.matches is not None and entry.matches < watch.size
        name = ctx.batch(watch, watch.size)
        matching = f"{entry.matches:,} match" if is_part else ""
        detail = dotted(tallied(watch.tally), matching, cause)
    key = job.key if job else watch.first
    shown = ctx.endpoint(key.backend, key.endpoint)
    # An id is worth its room only where there is no thread to look at.
    endpoint = "" if watch.channel and shown == key.endpoint else exact(shown, 80)
    where = ctx.post(alert.channel, alert.ts, "alert") if alert and alert.ts else ctx.thread(watch)
    when_and_where = dotted(moment(watch.created_at, ctx.now), endpoint and f"on {endpoint}", where)
    return words(emoji, f"{state}:", name, labelled(watch)), when_and_where, detail
