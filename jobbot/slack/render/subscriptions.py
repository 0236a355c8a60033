"""Words the answers to commands that set up a channel. The whole channel sees a change."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from jobbot.core.commands import Event, Filter
from jobbot.core.subscription import Channel, Subscription
from jobbot.slack.render import feeds
from jobbot.slack.render.blocks import ROOM_FOR_LINES, Draft, inline, literal, moment, within
from jobbot.slack.render.phrases import RenderContext, words

NOUNS = {Event.FAILED: "failures", Event.SUCCEEDED: "successes", Event.STUCK: "stuck jobs"}


def subscribed(ctx: RenderContext, added: Sequence[Subscription], unseen: str = "") -> Draft:
    """`unseen` is their endpoint, if no public job there is on record."""
    return _for_all(
        f"🔔 Subscribed. This channel will hear of {next(_lines(ctx, added))}.",
        unseen and f"I have never seen a public job on {literal(unseen)}. Is it spelled right?",
        f"That covers only the jobs that are reported to me. {feeds.offer(ctx, added[0].backend)}",
    )


def unsubscribed(ctx: RenderContext, removed: Sequence[Subscription]) -> Draft:
    return _for_all("Unsubscribed this channel from:", *_bullets(ctx, removed))


def listing(ctx: RenderContext, subscriptions: Sequence[Subscription], channel: Channel) -> Draft:
    lines = _bullets(ctx, subscriptions)
    none = (
        f"This channel has no subscriptions. `{ctx.command} subscribe` tells it of every failure."
    )
    return Draft.of(
        "This channel's subscriptions:" if lines else none,
        *lines,
        f"Muted until {moment(channel.muted_until, ctx.now)}." if channel.muted_until else "",
        _digest_line(ctx, channel) if channel.digest else "",
    )


def muted(ctx: RenderContext, until: float, by: str = "") -> Draft:
    who = f"{ctx.person(by)} muted alerts here" if by else "Alerts here are muted"
    return _for_all(
        f"🔕 {who} until {moment(until, ctx.now)}.",
        f"What they hold back is summed up then, or on `{ctx.command} unmute`.",
    )


def unmuted() -> Draft:
    return _for_all("🔔 Unmuted: alerts here are on again.")


def digest_set(ctx: RenderContext, channel: Channel) -> Draft:
    return _for_all(_digest_line(ctx, channel) if channel.digest else "The daily digest is off.")


def which_jobs(ctx: RenderContext, only: Filter | Subscription) -> str:
    return words(
        inline(ctx.backends.title(only.backend)) if only.backend else "every backend",
        only.endpoint and f"on {literal(ctx.endpoint(only.backend, only.endpoint))}",
        only.label and f"labelled “{inline(only.label)}”",
    )


def _bullets(ctx: RenderContext, subscriptions: Sequence[Subscription]) -> list[str]:
    lines = [f"• {line}" for line in _lines(ctx, subscriptions)]
    kept = within(ROOM_FOR_LINES, lines)
    return [*kept, f"and {len(lines) - len(kept)} more"] if len(kept) < len(lines) else kept


def _lines(ctx: RenderContext, subscriptions: Sequence[Subscription]) -> Iterator[str]:
    """Describe subscriptions, with one line for those that differ only in their event."""
    events = defaultdict[Subscription, list[str]](list)
    for each in subscriptions:
        events[replace(each, event=Event.FAILED)].append(NOUNS[each.event])
    for each, nouns in events.items():
        mention = f", mentioning {_named(ctx, each.mention)}" if each.mention else ""
        yield f"{' and '.join(nouns)} of {which_jobs(ctx, each)}{mention}"


def _named(ctx: RenderContext, mention: str) -> str:
    """Name a person, a group or @here without pinging them."""
    if mention.startswith(("U", "W")):
        return ctx.person(mention)
    return f"the group {literal(mention)}" if mention.startswith("S") else literal(f"@{mention}")


def _digest_line(ctx: RenderContext, channel: Channel) -> str:
    assert channel.digest and channel.next_digest_at
    when = f"{channel.digest.at:%H:%M} ({inline(channel.digest.zone)})"
    return f"A digest is posted daily at {when}. The next: {moment(channel.next_digest_at, 0)}."


def _for_all(*lines: str) -> Draft:
    return replace(Draft.of(*lines), for_all=True)
