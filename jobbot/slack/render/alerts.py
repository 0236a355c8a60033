"""Words the alerts in a subscribed channel. They ping only those whom a subscription names."""

from collections.abc import Mapping, Sequence

from jobbot.alerts.rules import LATEST_SHOWN, RECOVERY_WAIT
from jobbot.core.alert import (
    JOBS_PER_PAGE,
    MOST_LIST_PAGES,
    Alert,
    Cause,
    HeldBack,
    Outage,
    Recovered,
    Recovery,
)
from jobbot.core.commands import Event
from jobbot.core.snapshot import JobKey, State
from jobbot.core.text import clip, count, duration, short_id
from jobbot.core.watch import MOST_MENTIONS, Watch
from jobbot.slack.render.blocks import (
    ROOM_FOR_LINES,
    Block,
    Draft,
    actions,
    button,
    confirmation,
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
from jobbot.slack.render.buttons import Button
from jobbot.slack.render.phrases import (
    COMMAND,
    STATE_LABELS,
    RenderContext,
    dotted,
    labelled,
    short,
    what_happened,
    words,
)

PublicWatches = Mapping[JobKey, Watch]
AlertLinks = Mapping[str, str]  # by message key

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


def alert(
    ctx: RenderContext, content: Alert, watches: PublicWatches, key: str, *, can_retry: bool
) -> Draft:
    """Render the alert about one job, or about all the jobs that share its cause."""
    job, watch = content.first, watches.get(content.first.key)
    emoji = "⚠️" if content.event is Event.STUCK else STATE_LABELS[job.state][0]
    if content.count > 1:
        jobs = count(content.count, f"{ctx.title(job.key)} job")
        news = f"{jobs} {VERBS[job.state]}" + (" for the same cause" if job.snapshot.error else "")
    elif content.event is Event.STUCK:
        news = f"{ctx.job(job.key)} is {VERBS[job.state]}"
    else:
        news = f"{ctx.job(job.key)} {what_happened(ctx, job)}"
    headline = words(emoji, _pings(content.mentions), f"{news}.")

    facts = [
        inline(ctx.endpoints(job.key.backend, content.endpoints)),
        f"First: {short(job.key)}" if content.count > 1 else "",
        f"After {content.earlier:,} like it" if content.earlier else "",
        labelled(watch) if watch else "",
        f"Asked by {ctx.person(watch.owner)}" if watch and watch.owner and job.owner else "",
        (watch and ctx.thread(watch, "Open the thread")) or inline(job.key.id),
    ]
    urls = [output.url for output in job.outputs[:3] if output.url and content.count == 1]
    links = within(ROOM_FOR_LINKS, map(link, urls))
    blocks = [
        section(headline),
        *quote(clip(job.snapshot.error, 600)),
        *sections([inline(job.wait_reason), *links, _recovery(ctx, content)]),
        *context(*facts),
        *_latest_jobs(ctx, content, watches),
        *actions(_buttons(content, key, can_retry=can_retry)),
    ]
    return Draft(words(headline, inline(job.snapshot.error)), blocks)


def _buttons(content: Alert, key: str, *, can_retry: bool) -> list[Block]:
    confirm = confirmation(
        "Retry on the backend?",
        "This runs again each of this alert's failed jobs that you may retry. Each run may be "
        "charged for.",
        yes="Yes, retry",
        no="Not now",
    )
    retry = [button("Retry all", Button.RETRY_ALL, key, confirm=confirm)] if can_retry else []
    return [*retry, button("Mute 1h", Button.MUTE, key)] if content.recovered_at is None else retry


def job_list(
    ctx: RenderContext, jobs: Sequence[tuple[JobKey, State, str]], watches: PublicWatches
) -> Draft:
    """Render one page of the list of an alert's jobs, for its thread.

    Each job links to its thread, or else shows the error that it comes with.
    """
    lines = (
        dotted(
            literal(key.id, 100), VERBS[state], _thread(ctx, key, watches) or literal(error, 100)
        )
        for key, state, error in jobs
    )
    return Draft(f"{count(len(jobs), 'job')} by id", sections(within(ROOM_FOR_LINES, lines)))


def outage(ctx: RenderContext, content: Outage) -> Draft:
    headline = _outage_line(ctx, content)
    consequence = "Its jobs are still watched, and will be reported once it answers."
    is_unreachable = not (content.ended_at or content.endpoint)
    return Draft(headline, sections([headline]) + context(consequence if is_unreachable else ""))


def recovery(ctx: RenderContext, content: Recovery, links: AlertLinks) -> Draft:
    first, *others = (_recovered_line(ctx, each, links) for each in content.alerts)
    emoji = "🔔" if content.alerts[0].last_stuck else "✅"  # it may have ended badly
    return Draft.of(words(emoji, _pings(content.mentions), first), *others)


def held_back(ctx: RenderContext, content: HeldBack, links: AlertLinks) -> Draft:
    """Render the summary of the alerts that a mute held back."""
    held = f"It held back news of {count(content.count, 'job')}." if content.count else ""
    headline = words("🔔", _pings(content.mentions), "The mute has ended.", held)
    others = content.count - sum(cause.count for cause in content.causes)
    lines = [
        headline,
        *(_held_line(ctx, each) for each in content.causes),
        f"{others:,} for other causes" if others else "",
        *(_outage_line(ctx, each) for each in content.outages),
        *(_recovered_line(ctx, each, links) for each in content.recoveries),
    ]
    return Draft(headline, sections(within(ROOM_FOR_LINES, lines)))


def _held_line(ctx: RenderContext, cause: Cause) -> str:
    recovered = cause.recovered_at and f"*Recovered* as of {moment(cause.recovered_at, ctx.now)}"
    ended = f"{cause.ended:,} ended since" if cause.ended else ""
    return dotted(cause_line(cause), _where(ctx, cause), recovered or "", ended)


def _recovered_line(ctx: RenderContext, content: Recovered, links: AlertLinks) -> str:
    cause, job = content.cause, content.last_stuck
    if job:
        which = f"the last of {cause.count:,} that were" if cause.count > 1 else "which was"
        news = f"{ctx.job(job.key)}, {which} stuck, {what_happened(ctx, job)}."
    else:
        error = literal(cause.error, 200)
        news = words(
            f"Recovered: a job of {_where(ctx, cause)} succeeded,",
            f"and for {duration(RECOVERY_WAIT)} none has {VERBS[cause.state]}",
            f"with {error}." if error else "again.",
        )
    return words(news, links.get(content.alert, ""))


def _where(ctx: RenderContext, cause: Cause) -> str:
    endpoints = literal(ctx.endpoints(cause.backend, cause.endpoints), 150)
    return words(inline(ctx.backends.title(cause.backend), 60), endpoints and f"on {endpoints}")


def cause_line(cause: Cause) -> str:
    error = literal(cause.error, 200)
    return f"*{cause.count:,}* {VERBS[cause.state]}{error and f': {error}'}"


def _outage_line(ctx: RenderContext, content: Outage) -> str:
    title, pings = inline(ctx.backends.title(content.backend)), _pings(content.mentions)
    lasted = duration(content.ended_at - content.began_at) if content.ended_at else ""
    if content.endpoint:
        workers = f"{title} workers on {literal(ctx.endpoint(content.backend, content.endpoint))}"
        if content.ended_at:
            return words("✅", pings, f"{workers} have recovered after {lasted}.")
        return words("⚠️", pings, f"{workers} keep crashing. {inline(content.reason)}")
    if content.ended_at:
        return words("✅", pings, f"{title} has recovered after {lasted}: it is answering again.")
    if content.needs_admin:
        return words("🔑", pings, f"Can't check on {title} jobs. {inline(content.reason, 400)}")
    return words("⚠️", pings, f"Can't reach {title} ({inline(content.reason)}).")


def _recovery(ctx: RenderContext, content: Alert) -> str:
    if content.recovered_at is not None:
        when = moment(content.recovered_at, ctx.now)
        if content.event is Event.STUCK:
            return f"*No longer stuck,* as of {when}."
        return f"*Recovered:* a job there has succeeded again, as of {when}."
    back = [endpoint for endpoint in content.endpoints if endpoint not in content.failing]
    if back and content.failing:
        where = literal(ctx.endpoints(content.first.key.backend, back))
        return f"*Recovered in part:* a job succeeded again on {where}."
    return ""


def _latest_jobs(ctx: RenderContext, content: Alert, watches: PublicWatches) -> list[Block]:
    if not content.latest:
        return []
    ids = [
        _thread(ctx, key, watches, inline(short_id(key.id))) or short(key) for key in content.latest
    ]
    where = ""
    if content.count > MOST_LIST_PAGES * JOBS_PER_PAGE:
        where = f"This thread lists {MOST_LIST_PAGES * JOBS_PER_PAGE:,}; `{COMMAND} list` finds any"
    elif content.count > LATEST_SHOWN + 1:
        where = "This thread lists them all"
    return context(f"Latest, to {moment(content.last_at, ctx.now)}: {', '.join(ids)}", where)


def _thread(ctx: RenderContext, key: JobKey, watches: PublicWatches, label: str = "thread") -> str:
    return ctx.thread(watches[key], label) if key in watches else ""


def _pings(mentions: Sequence[str]) -> str:
    forms = {"here": "<!here>", "channel": "<!channel>"}
    return " ".join(
        forms.get(name) or (f"<!subteam^{name}>" if name.startswith("S") else f"<@{name}>")
        for name in mentions[:MOST_MENTIONS]
    )
