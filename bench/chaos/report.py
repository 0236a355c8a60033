"""An outcome in words."""

import textwrap
from collections import Counter
from collections.abc import Iterator

from bench.chaos.findings import Flaw, Kind, Violation
from bench.chaos.run import Outcome
from bench.chaos.truth import Job
from bench.chaos.world import World, time_of_day
from jobbot.core.clock import HOUR

MOST_VIOLATIONS, MOST_JOBS = 20, 30


def summary(outcome: Outcome) -> Iterator[str]:
    world, findings = outcome.world, outcome.findings
    slack, backends, truth = world.slack, world.backends, world.workload.truth
    requests = truth.requests
    yield (
        f"Seed {world.setup.seed}: {len(truth.jobs):,} jobs and {outcome.kills} kills, "
        f"over {world.scaled.elapsed() / HOUR:.1f} scaled hours in {outcome.wall_time:.0f} s."
    )
    yield (
        f"Requests: {len(requests):,}, of which {sum(r.acknowledged for r in requests):,} were "
        f"acknowledged and {sum(r.times_asked > 1 for r in requests):,} were asked again. "
        f"{sum(len(job.attempts) > 1 for job in truth.jobs):,} jobs were retried."
    )
    yield _calls("Slack", len(slack.calls), slack.faults)
    yield _calls("Backend", len(backends.requests), backends.faults)
    twice = Counter({"events delivered twice": world.people.events_delivered_twice})
    yield f"Mishaps: {_listed(outcome.mishaps + twice)}."
    yield ""
    yield "| | owed | lost | doubled | untrue | doubled for a while, then deleted |"
    yield "|---|--:|--:|--:|--:|--:|"
    for kind in Kind:
        flaws = " | ".join(str(findings.count(kind, flaw)) for flaw in Flaw)
        yield f"| {kind} | {findings.owed[kind]:,} | {flaws} | {findings.withdrawn[kind]} |"
    yield ""
    yield (
        f"{findings.endings_folded / max(findings.endings_shown, 1):.1%} of endings were folded. "
        f"{findings.expiries} jobs were said to have expired. "
        f"No deleted duplicate stood for more than {findings.longest_duplicate:.0f} s. "
        f"{findings.unverifiable} more endings stand twice because the bot was removed from their "
        "channel before it could look for them."
    )


def violations(outcome: Outcome, most: int = MOST_VIOLATIONS) -> Iterator[str]:
    found = outcome.findings.violations
    for violation in found[:most]:
        yield from _violation(outcome.world, violation)
    if len(found) > most:
        yield f"\nAnd {len(found) - most} more."


def _violation(world: World, violation: Violation) -> Iterator[str]:
    yield f"\n{violation.flaw.upper()} among {violation.kind}: {violation.why}"
    for job in violation.jobs[:MOST_JOBS]:
        yield f"  {_job(world, job)}"
    for message in violation.shown:
        place = f"#{world.slack.names[message.channel]}"
        deleted = ", since deleted" if message.deleted else ""
        yield f"  Slack shows in {place}, from {time_of_day(float(message.ts))}{deleted}:"
        yield textwrap.indent(message.reads, "    │ ")


def _job(world: World, job: Job) -> str:
    ends = [f"{each.state.value} at {time_of_day(each.ended_at)}" for each in job.attempts]
    asks = [
        f"asked {each.times_asked}× by {each.way.value} in #{world.slack.names.get(each.channel)}"
        for each in job.requests
    ]
    return f"{job.at_backend.words}: {', '.join(ends if job.exists else ['mistyped'])}; " + (
        ", ".join(asks)
    )


def _calls(whose: str, calls: int, faults: Counter[str]) -> str:
    return f"{whose} calls: {calls:,}, {faults.total() / calls:.1%} faulted ({_listed(faults)})."


def _listed(tally: Counter[str]) -> str:
    return "; ".join(f"{name}: {count:,}" for name, count in tally.most_common())
