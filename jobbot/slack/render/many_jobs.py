"""Words the ending of a batch: a tally, then its failures and warnings, grouped."""

from collections import Counter
from collections.abc import Sequence

from jobbot.core.causes import by_cause
from jobbot.core.job import Job
from jobbot.core.message import Results
from jobbot.core.snapshot import State
from jobbot.core.text import clip_middle, count, dollars, duration, one_line
from jobbot.core.watch import Watch
from jobbot.slack.render.blocks import (
    Block,
    context,
    inline,
    literal,
    quote,
    section,
    sections,
)
from jobbot.slack.render.one_job import by_whom, warning
from jobbot.slack.render.phrases import (
    IN_THREAD,
    RenderContext,
    Wording,
    batch_emoji,
    labelled,
    mentions,
    short,
    tallied,
    words,
)

MOST_CAUSES = 5
MOST_JOBS_NAMED = 12  # for each cause


def of_many(ctx: RenderContext, watch: Watch, results: Results) -> Wording:
    jobs = results.jobs
    tally = Counter(job.state for job in jobs.values())
    name = words(ctx.batch(watch, len(jobs)), labelled(watch))
    if not results.final:
        return Wording(f"⏳ Results so far of {name}: {tallied(tally)}.")

    headline = words(batch_emoji(tally), mentions(watch), f"{name} ended: {tallied(tally)}.")
    groups = by_cause(jobs.items())
    above = [block for group in groups[:MOST_CAUSES] for block in _cause(ctx, group)]
    if others := groups[MOST_CAUSES:]:
        above.append(section(f"{count(sum(map(len, others)), 'more job')}: see jobs.csv."))
    if watch.bare and tally[State.NOT_FOUND]:
        form = literal(f"{IN_THREAD} runpod <endpoint> <id> <id>")
        above.append(
            section(f"I looked in the usual places only. Say where they ran, as in {form}")
        )
    above += sections([warning(watch.warning, 300), _warned(results)])
    costs = [job.snapshot.cost for job in jobs.values() if job.snapshot.cost is not None]
    times = [job.took for job in jobs.values() if job.took is not None]
    below = context(
        "The files here are those of the retried jobs." if len(results.fresh) < len(jobs) else "",
        f"Slowest {duration(max(times))}" if times else "",
        f"{dollars(sum(costs))} for {count(len(costs), 'job')}" if costs else "",
    )
    return Wording(headline, above=above, below=below)


def _warned(results: Results) -> str:
    """Name the jobs that have a warning, and give the first one."""
    notes = {n: job.snapshot.note.partition("Warning:")[2] for n, job in results.jobs.items()}
    warned = {number: note for number, note in notes.items() if note}
    if not warned:
        return ""
    which = [f"#{number}" for number in warned][:MOST_JOBS_NAMED]
    more = f" and {len(warned) - len(which):,} more" if len(warned) > len(which) else ""
    first, *others = dict.fromkeys(warned.values())
    rest = " (jobs.csv has the others)" if others else ""
    return f"*Warning for {', '.join(which)}{more}:* {inline(first, 200)}{rest}"


def _cause(ctx: RenderContext, group: Sequence[tuple[int, Job]]) -> list[Block]:
    """Name the jobs that ended for one cause, and quote it."""
    first = group[0][1]
    which = [f"#{number} {short(job.key)}" for number, job in group[:MOST_JOBS_NAMED]]
    more = f" and {len(group) - MOST_JOBS_NAMED:,} more" if len(group) > MOST_JOBS_NAMED else ""
    line = f"*{tallied({first.state: len(group)})}:* {', '.join(which)}{more}"
    if who := by_whom(ctx, (job for _, job in group)):
        line += f" (cancelled {who})"
    return [section(line), *quote(clip_middle(one_line(first.snapshot.error), 300))]
