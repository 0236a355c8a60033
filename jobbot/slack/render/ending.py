"""Lays out the ending: the one message that tells how a watch's jobs came out.

`one_job.py` and `many_jobs.py` choose the words, and `outputs.py` shows the files.
"""

from dataclasses import replace

from jobbot.core.job import Job
from jobbot.core.message import AmbiguousId, CopyProgress, Results
from jobbot.core.watch import Watch
from jobbot.slack.render import buttons
from jobbot.slack.render.blocks import (
    MESSAGE_BUDGET,
    Draft,
    actions,
    escape,
    inline,
    link,
    section,
    sections,
    size,
)
from jobbot.slack.render.many_jobs import of_many
from jobbot.slack.render.one_job import of_one
from jobbot.slack.render.outputs import Outputs
from jobbot.slack.render.phrases import (
    RenderContext,
    Wording,
    mentions,
    short,
    words,
)

LONGEST_MESSAGE_TEXT = 3900
# The most characters of the backend's text, and of a link, that a line of a fold can hold.
LONGEST_FOLDED_TEXT = 160
LONGEST_FOLDED_LINK = 1500


def ending(
    ctx: RenderContext,
    watch: Watch,
    results: Results,
    copies: CopyProgress | None,
    simplification: int = 0,
    *,
    is_latest: bool = True,
) -> Draft:
    """Render an ending or, unless `results.final`, a batch's results so far.

    It mentions those who want a job that it brings news of. Only the latest has buttons.
    """
    watch = watch.about(results.fresh or results.jobs)
    outputs, jobs = Outputs(results, copies, simplification), list(results.jobs.values())
    if len(jobs) == 1:
        wording = of_one(ctx, watch, jobs[0], outputs.summary)
    else:
        wording = of_many(ctx, watch, results)
    if results.final and is_latest:
        wording.below.extend(actions(buttons.once_ended(ctx, watch, jobs)))
    return _lay_out(wording, outputs)


def remainder(
    ctx: RenderContext,
    watch: Watch,
    results: Results,
    copies: CopyProgress | None,
    simplification: int,
) -> Draft | None:
    """Render what a job's line in a fold had no room for, if anything. It mentions nobody."""
    (job,) = results.jobs.values()
    has_files = bool(copies and job.outputs)
    if _fits_a_folded_line(job) and not (has_files or watch.warning):
        return None
    outputs = Outputs(results, copies, simplification)
    headline = words(f"From {ctx.job(job.key)}:", outputs.summary)
    return _lay_out(replace(of_one(ctx, watch, job, ""), headline=headline), outputs)


def _fits_a_folded_line(job: Job) -> bool:
    snapshot = job.snapshot
    if snapshot.text or snapshot.traceback or snapshot.logs or snapshot.fields:
        return False
    if snapshot.prompt or snapshot.seed or snapshot.size or snapshot.model:
        return False
    if job.stream.gap or job.stream.full:
        return False
    if len(snapshot.outputs) > 1 or (snapshot.error and snapshot.note):
        return False
    if len(escape(snapshot.error or snapshot.note)) > LONGEST_FOLDED_TEXT:
        return False
    return all(
        output.url and output.copies == 1 and len(link(output.url)) <= LONGEST_FOLDED_LINK
        for output in snapshot.outputs
    )


def _lay_out(wording: Wording, outputs: Outputs) -> Draft:
    """Put the outputs between the wording's blocks, in the room that those leave."""
    text = words(wording.headline, inline(wording.gist))
    if outputs.links_only:
        # Slack shares a file that no block shows only if its permalink is in the text.
        text = "\n".join([text, *outputs.attachments()])
        text = "\n".join([text, *outputs.links(LONGEST_MESSAGE_TEXT - len(text))])
    above = [section(wording.headline), *wording.above]
    below = wording.fields + sections(outputs.attachments()) + wording.below
    blocks = above + outputs.blocks(MESSAGE_BUDGET - size(above + below)) + below
    return Draft(text, blocks, shares_files=outputs.links_only)


def ambiguous_id(ctx: RenderContext, watch: Watch, content: AmbiguousId) -> Draft:
    """Render the ending of a watch whose id several backends know: it asks which was meant."""
    headline = words(
        "❓", mentions(watch), f"More than one backend has a job {short(watch.first)}."
    )
    return Draft.of(headline, "Which did you mean?", *map(ctx.command_for, content.matches))
