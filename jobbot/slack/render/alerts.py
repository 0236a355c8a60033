"""Alerts in a subscribed channel. They ping only whom a subscription names."""

from collections.abc import Mapping, Sequence

from jobbot.alerts.rules import LATEST_SHOWN
from jobbot.core.alert import MOST_ROLL_PAGES, ROLL_PAGE, Alert, Cause, HeldBack, Outage
from jobbot.core.commands import Event
from jobbot.core.snapshot import JobKey, State
from jobbot.core.text import clip, count, duration, short_id
from jobbot.core.watch import MOST_MENTIONS, Watch
from jobbot.slack.render.blocks import (
    ROOM_FOR_LINES,
    Block,
    Draft,
    context,
    inline,
    link,
    literal,
    moment,
    quote,
    section,
    sections,
    within,
)
from jobbot.slack.render.context import COMMAND, LOOKS, Scene, labelled, words
from jobbot.slack.render.ending import what_happened

PublicWatches = Mapping[JobKey, Watch]

ROOM_FOR_LINKS = 4000

VERBS = {
    State.QUEUED: "stuck in the queue",
    State.RUNNING: "stuck running",
    State.SUCCEEDED: "succeeded",
    State.FAILED: "failed",
    State.TIMED_OUT: "timed out",
    State.EXPIRED: "expired unseen",
    State.ABANDONED: "never ended",
}


def alert(scene: Scene, content: Alert, watches: PublicWatches) -> Draft:
    job, watch = content.first, watches.get(content.first.key)
    emoji = "⚠️" if content.event is Event.STUCK else LOOKS[job.state][0]
    if content.count > 1:
        jobs = count(content.count, f"{scene.title(job.key)} job")
        news = f"{jobs} {VERBS[job.state]}" + (" for the same cause" if job.snapshot.error else "")
    elif content.event is Event.STUCK:
        news = f"{scene.job(job.key)} is {VERBS[job.state]}"
    else:
        news = f"{scene.job(job.key)} {what_happened(scene, job)}"
    headline = words(emoji, _pings(content.mentions), f"{news}.")

    facts = [
        inline(", ".join(filter(None, content.endpoints))),
        f"First: {literal(short_id(job.key.id))}" if content.count > 1 else "",
        labelled(watch) if watch else "",
        f"Asked by {scene.person(watch.owner)}" if watch and watch.owner else "",
        (watch and scene.thread(watch, "Open the thread")) or inline(job.key.id),
    ]
    urls = [output.url for output in job.outputs[:3] if output.url and content.count == 1]
    links = within(ROOM_FOR_LINKS, map(link, urls))
    blocks = [
        section(headline),
        *quote(clip(job.snapshot.error, 600)),
        *sections([inline(job.wait_reason), *links, _recovery(scene, content)]),
        *context(*facts),
        *_followers(scene, content, watches),
    ]
    return Draft(words(headline, inline(job.snapshot.error)), blocks)


def roll(scene: Scene, jobs: Sequence[tuple[JobKey, State]], watches: PublicWatches) -> Draft:
    lines = (
        " · ".join(filter(None, [literal(key.id, 100), VERBS[state], _thread(scene, key, watches)]))
        for key, state in jobs
    )
    return Draft(f"{count(len(jobs), 'job')} by id", sections(within(ROOM_FOR_LINES, lines)))


def outage(scene: Scene, content: Outage) -> Draft:
    headline = _outage_line(scene, content)
    consequence = "Its jobs are still watched, and will be reported once it answers."
    return Draft(headline, sections([headline]) + context("" if content.ended_at else consequence))


def held_back(scene: Scene, content: HeldBack) -> Draft:
    headline = f"🔔 The mute has ended. It held back news of {count(content.count, 'job')}."
    headline = headline if content.count else "🔔 The mute has ended."
    others = content.count - sum(cause.count for cause in content.causes)
    lines = [
        headline,
        *map(cause_line, content.causes),
        f"{others:,} for other causes" if others else "",
        *(_outage_line(scene, each) for each in content.outages),
    ]
    return Draft(headline, sections(within(ROOM_FOR_LINES, lines)))


def cause_line(cause: Cause) -> str:
    error = literal(cause.error, 200)
    return f"*{cause.count:,}* {VERBS[cause.state]}{error and f': {error}'}"


def _outage_line(scene: Scene, content: Outage) -> str:
    title, pings = inline(scene.backends.title(content.backend)), _pings(content.mentions)
    if content.ended_at:
        lasted = duration(content.ended_at - content.began_at)
        return f"✅ {title} has recovered after {lasted}: it is answering again."
    if content.needs_admin:
        return words("🔑", pings, f"Can't check on {title} jobs. {inline(content.reason, 400)}")
    return words("⚠️", pings, f"Can't reach {title} ({inline(content.reason)}).")


def _recovery(scene: Scene, content: Alert) -> str:
    if content.recovered_at is not None:
        when = moment(content.recovered_at, scene.now)
        return f"*Recovered:* a job there has succeeded again, as of {when}."
    back = [endpoint for endpoint in content.endpoints if endpoint not in content.failing]
    if back and content.failing:
        return f"*Recovered in part:* a job succeeded again on {literal(', '.join(back))}."
    return ""


def _followers(scene: Scene, content: Alert, watches: PublicWatches) -> list[Block]:
    if not content.latest:
        return []
    ids = [
        _thread(scene, key, watches, inline(short_id(key.id))) or literal(short_id(key.id))
        for key in content.latest
    ]
    where = ""
    if content.count > MOST_ROLL_PAGES * ROLL_PAGE:
        where = f"This thread lists {MOST_ROLL_PAGES * ROLL_PAGE:,}; `{COMMAND} list` finds any"
    elif content.count > LATEST_SHOWN + 1:
        where = "This thread lists them all"
    return context(f"Latest, to {moment(content.last_at, scene.now)}: {', '.join(ids)}", where)


def _thread(scene: Scene, key: JobKey, watches: PublicWatches, label: str = "thread") -> str:
    return scene.thread(watches[key], label) if key in watches else ""


def _pings(mentions: Sequence[str]) -> str:
    forms = {"here": "<!here>", "channel": "<!channel>"}
    return " ".join(
        forms.get(name) or (f"<!subteam^{name}>" if name.startswith("S") else f"<@{name}>")
        for name in mentions[:MOST_MENTIONS]
    )
