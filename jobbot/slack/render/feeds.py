"""Words the answers to `feed`, and a feed's notices. The whole channel sees a change."""

from collections.abc import Sequence
from dataclasses import replace

from jobbot.backends.base import Lists
from jobbot.backends.values import MOST_LISTED
from jobbot.core.clock import HOUR
from jobbot.core.feed import CATCH_UP, Feed, FeedNotice, Source
from jobbot.slack.render.blocks import ROOM_FOR_LINES, Draft, inline, literal, moment, within
from jobbot.slack.render.phrases import RenderContext, dotted, words


def started(ctx: RenderContext, feed: Feed) -> Draft:
    draft = Draft.of(
        f"📡 Feed on. From now on this channel watches every job of {named(ctx, feed.source)}.",
        f"Nobody is pinged: press Follow on a job to be. {_off(ctx, feed.source)} stops the feed.",
    )
    return replace(draft, for_all=True)


def stopped(ctx: RenderContext, feeds: Sequence[Feed]) -> Draft:
    lines = within(ROOM_FOR_LINES, (f"• {named(ctx, feed.source)}" for feed in feeds))
    draft = Draft.of(
        "Feed off. This channel gets no more jobs from:",
        *lines,
        "Jobs that are already here are followed to their end.",
    )
    return replace(draft, for_all=True)


def listing(ctx: RenderContext, feeds: Sequence[Feed]) -> Draft:
    if not feeds:
        return Draft.of("This channel has no feeds.", offer(ctx))
    lines = (
        dotted(
            f"• {named(ctx, feed.source)}",
            f"started by {ctx.person(feed.started_by)}",
            _standing(ctx, feed),
        )
        for feed in feeds
    )
    return Draft.of("This channel's feeds:", *within(ROOM_FOR_LINES, lines))


def offer(ctx: RenderContext, backend: str = "") -> str:
    """How to get the jobs that nobody reports, from this backend or from any."""
    able = [each.name for each in ctx.backends.on if isinstance(each, Lists)]
    if not able or (backend and backend not in able):
        return "A webhook can report every job."
    command = literal(f"{ctx.command} feed {backend or '<backend>'}")
    which = "" if backend else f" ({inline(', '.join(able))})"
    return f"An admin can have a channel watch all of a backend's jobs with {command}{which}."


def notice(ctx: RenderContext, content: FeedNotice) -> Draft:
    feed = f"The feed of {named(ctx, content.source)}"
    if content.what == "working":
        return Draft.of(f"✅ {feed} is listing jobs again.")
    if content.what == "missed":
        return Draft.of(
            f"⚠️ {feed} may have missed some jobs.",
            f"It catches up on at most {CATCH_UP / HOUR:.0f} hours and {MOST_LISTED:,} jobs. "
            "Any other can still be watched by its id.",
        )
    return Draft.of(
        f"⚠️ {feed} can't list jobs: {inline(content.reason.rstrip('.'), 400)}.",
        f"I'll keep trying, and say when it works. {_off(ctx, content.source)} stops it.",
    )


def named(ctx: RenderContext, source: Source) -> str:
    title = inline(ctx.backends.title(source.backend), 60)
    return words(title, source.scope and f"on {literal(ctx.endpoint(*source), 150)}")


def _standing(ctx: RenderContext, feed: Feed) -> str:
    if feed.paused:
        return "paused, since I could not post here"
    if feed.problem:
        return f"can't list: {inline(feed.problem, 150)}"
    return f"last listed {moment(feed.listed_at, ctx.now)}" if feed.listed_at else "not listed yet"


def _off(ctx: RenderContext, source: Source) -> str:
    return literal(words(ctx.command, "feed off", *source))
