"""Words the daily digest and the answer to `stats`."""

import math
from datetime import datetime
from zoneinfo import ZoneInfo

from jobbot.core.alert import Summary, sole_ending
from jobbot.core.clock import DAY, HOUR
from jobbot.core.snapshot import State
from jobbot.core.text import count, dollars, duration
from jobbot.slack.render.alerts import cause_line
from jobbot.slack.render.blocks import Block, Draft, code, context, inline, moment, sections
from jobbot.slack.render.phrases import RenderContext, tallied, words
from jobbot.slack.render.subscriptions import which_jobs

CHART_WIDTH = 20


def summary(ctx: RenderContext, content: Summary, title: str) -> Draft:
    total, period = sum(content.counts.values()), duration(content.end - content.start)
    verb = sole_ending(content.filter) or "ended"
    headline = f"📊 {title}: {count(total, 'job')} {verb} in {period}."
    retried = content.retried and f"Not counted: {count(content.retried, 'attempt')} since retried"
    scope = context(
        f"Jobs of {which_jobs(ctx, content.filter)}",
        f"{moment(content.start, 0)} to {moment(content.end, 0)}",
        "Other channels' private jobs are left out",
    )
    if not total:
        return Draft(headline, sections([headline, retried or ""]) + scope)
    causes = ["*Top causes*", *map(cause_line, content.causes)] if content.causes else []
    figures = " · ".join(_figures(content, total + content.retried))
    blocks = sections([headline, tallied(content.counts), retried or "", figures])
    blocks += sections(causes) + context(
        f"`{ctx.command} list failed` finds them" if causes else ""
    )
    return Draft(headline, blocks + _chart(content) + scope)


def _figures(content: Summary, attempts: int) -> list[str]:
    succeeded = content.counts.get(State.SUCCEEDED, 0)
    decided = succeeded + sum(number for state, number in content.counts.items() if state.failure)
    figures = []
    if decided and not sole_ending(content.filter):
        percent = round(100 * succeeded / decided)  # 100% and 0% must mean all and none
        percent = min(max(percent, 1), 99) if 0 < succeeded < decided else percent
        figures.append(f"Success rate *{percent}%*")
    if content.median is not None and content.slowest is not None:
        figures += [
            f"Median *{duration(content.median)}*",
            f"Slowest *{duration(content.slowest)}*",
        ]
    if content.cost is not None:
        known = f"for the {content.costed:,} that say" if content.costed < attempts else ""
        figures.append(words(f"Cost *{dollars(content.cost)}*", known))
    return figures


def _chart(content: Summary) -> list[Block]:
    """Draw a bar chart as text, since a private answer cannot hold a file."""
    span, zone = content.end - content.start, ZoneInfo(content.zone)
    pattern = "%H:%M" if span <= DAY + HOUR else "%a %H:%M" if span <= 5 * DAY else "%d %b"
    tallest = max(bar.succeeded + bar.failed for bar in content.bars) or 1
    rows = []
    for bar in content.bars:
        good, bad = (math.ceil(CHART_WIDTH * n / tallest) for n in (bar.succeeded, bar.failed))
        label = datetime.fromtimestamp(bar.start, zone).strftime(pattern)
        rows.append(f"{label} {'█' * good}{'░' * bad} {bar.succeeded + bar.failed or ''}".rstrip())
    return code("\n".join(rows)) + context("█ succeeded", "░ failed", inline(content.zone))
