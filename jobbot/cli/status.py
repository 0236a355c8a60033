"""`jobbot status`: the words of /jobstatus, answered in a terminal with no Slack or database."""

import asyncio
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

from jobbot.backends.registry import Backends
from jobbot.cli.arguments import as_typed
from jobbot.cli.explain import Explainer
from jobbot.cli.logs import set_up_logging
from jobbot.cli.terminal import Exit, ProgressLine, complain, printable, say
from jobbot.core.commands import Candidates
from jobbot.core.errors import Mistake
from jobbot.core.secrets import Scrubber
from jobbot.core.snapshot import State
from jobbot.net.client import BackendClient
from jobbot.settings import Settings
from jobbot.standalone import report
from jobbot.standalone.following import Follower, PollResult, parse_jobs

_WORST_FIRST = (Exit.CANNOT_TELL, Exit.FAILURE, Exit.NOT_ENDED, Exit.SUCCESS)


def main(arguments: Namespace) -> Exit:
    settings = Settings.load()
    set_up_logging(settings.log_level, settings.secrets)
    for warning in settings.warnings:
        complain(warning)
    if arguments.explain:
        if arguments.wait or arguments.json:
            raise Mistake("--explain shows one poll as text. Leave out --wait and --json.")
        return asyncio.run(explain(settings, arguments.words))
    return asyncio.run(status(settings, arguments.words, arguments.wait, arguments.json))


async def status(
    settings: Settings, words: Sequence[str], wait: bool = False, as_json: bool = False
) -> Exit:
    backends = settings.backends
    async with BackendClient(Scrubber(settings.secrets)) as client:
        watch = await parse_jobs(as_typed(words), backends, client)
        if watch.warning:
            complain(f"Warning: {Scrubber(settings.secrets).text(watch.warning)}")
        follower = Follower(backends, client, streaming=watch.streaming)
        if watch.streaming:
            answers = [await _stream(follower, job, backends, as_json) for job in watch.jobs]
        else:
            answers = await _follow(follower, watch.jobs, backends, wait)
    _print(answers, backends, as_json)
    return _worst_exit(answers)


async def explain(settings: Settings, words: Sequence[str]) -> Exit:
    """Poll one job at a time, so that their lines do not mix. A stream is not read."""
    backends = {backend.name: backend for backend in settings.backends.on}
    answers = []
    async with BackendClient(Scrubber(settings.secrets)) as client:
        explainer = Explainer(client, settings.secrets)
        for job in (await parse_jobs(as_typed(words), settings.backends, client)).jobs:
            for key in job.keys:
                answer = await explainer.poll(backends[key.backend], key)
                if answer.snapshot:
                    break
            answers.append(answer)
    return _worst_exit(answers)


async def _follow(
    follower: Follower, jobs: Sequence[Candidates], backends: Backends, wait: bool
) -> list[PollResult]:
    line = ProgressLine()
    ended = [False] * len(jobs)

    async def follow(index: int, job: Candidates) -> PollResult:
        async for result in follower.results(job.keys, wait=wait):
            ended[index] = result.final
            if wait and len(jobs) > 1:
                line.show(report.progress_of_many(ended))
            elif wait and not result.final:
                line.show(report.progress_of_one(result, backends))
        return result

    try:
        return await asyncio.gather(*(follow(index, job) for index, job in enumerate(jobs)))
    finally:
        line.erase()


async def _stream(
    follower: Follower, job: Candidates, backends: Backends, as_json: bool
) -> PollResult:
    """Print a stream as it comes, to its end, even with --json: it can be read only once."""
    out = sys.stderr if as_json else sys.stdout
    line = ProgressLine()
    text, lost_a_read = "", False
    try:
        async for result in follower.results(job.keys, wait=True):
            lost_a_read |= result.lost_a_read
            if not (text or result.streamed or result.final):
                line.show(report.progress_of_one(result, backends))
            elif not text:
                line.erase()
            text += result.streamed
            print(printable(result.streamed), end="", file=out, flush=True)
    finally:  # also on Ctrl-C
        if saved_in := follower.save_stream(job):
            print(f"\nThe stream's files and data are saved in {saved_in}", file=sys.stderr)
    if not text:
        line.erase()
    elif not text.endswith("\n"):
        print(file=out)
    if lost_a_read:
        complain("A read of the stream was lost, so the text may be incomplete.")
    return replace(result, streamed=text, streamed_data="", saved_in=saved_in)


def _print(answers: Sequence[PollResult], backends: Backends, as_json: bool) -> None:
    if as_json:
        say("\n".join(map(report.as_json, answers)))
    elif known := [answer for answer in answers if not answer.poll_error]:
        say("\n\n".join(report.as_text(answer, backends) for answer in known))
    errors = [report.poll_error(answer, backends) for answer in answers if answer.poll_error]
    for error in dict.fromkeys(errors):  # a refused key reads the same for every job
        complain(error)


def _worst_exit(answers: Sequence[PollResult]) -> Exit:
    return min(map(_exit_for, answers), key=_WORST_FIRST.index)


def _exit_for(answer: PollResult) -> Exit:
    if answer.poll_error:
        return Exit.CANNOT_TELL
    if answer.state is State.SUCCEEDED:
        return Exit.SUCCESS
    return Exit.FAILURE if answer.state.ended else Exit.NOT_ENDED
