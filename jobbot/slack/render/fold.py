"""Many endings in one post, for a channel where they arrive faster than Slack takes posts."""

from collections.abc import Sequence

from jobbot.core.job import Job
from jobbot.core.snapshot import State
from jobbot.core.text import count
from jobbot.core.watch import Watch
from jobbot.slack.render.blocks import (
    MESSAGE_BUDGET,
    Draft,
    context,
    inline,
    link,
    literal,
    mention,
    sections,
    within,
)
from jobbot.slack.render.ending import what_happened
from jobbot.slack.render.scene import LOOKS, MOST_MENTIONS, Scene, labelled, words

Ended = tuple[Watch, Job]

THREAD_LINK = 120  # characters kept free for the link to a card that is not yet posted
LONGEST_LINE = 2950


def how_many_fit(scene: Scene, waiting: Sequence[Ended]) -> int:
    lines = (
        _line(scene, watch, job) + " " * (0 if watch.card_ts else THREAD_LINK)
        for watch, job in waiting
    )
    fit = len(within(MESSAGE_BUDGET - 1500, lines))
    while fit > 1 and len(_people(waiting[:fit])) > MOST_MENTIONS:
        fit -= 1
    return fit


def fold(scene: Scene, endings: Sequence[Ended], *, text_only: bool) -> Draft:
    people = map(mention, _people(endings)[:MOST_MENTIONS])
    headline = words(*people, f"{count(len(endings), 'job')} ended, too fast for a post each:")
    lines = [_line(scene, watch, job) for watch, job in endings]
    if text_only:
        return Draft("\n".join([headline, *lines]))
    more = "Files and longer results follow in each job's thread."
    return Draft(headline, sections([headline, *lines]) + context(more))


def _people(endings: Sequence[Ended]) -> list[str]:
    return list(dict.fromkeys(user for watch, _ in endings for user in watch.mentions))


def _line(scene: Scene, watch: Watch, job: Job) -> str:
    seen = job.snapshot
    what = words(
        LOOKS[job.state][0], scene.job(job.key), labelled(watch), what_happened(scene, job)
    )
    said = seen.text if job.state is State.SUCCEEDED else seen.error
    parts = [
        what,
        literal(said, 160) if said else inline(seen.note, 160),
        scene.thread(watch) if watch.card_ts else "",
        next((link(output.url) for output in job.outputs if output.url), ""),
    ]
    return " · ".join(within(LONGEST_LINE, filter(None, parts), gap=3))
