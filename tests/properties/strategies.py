"""Anything that the backends, the parser and the copier let through, leaning to its worst."""

from dataclasses import replace
from itertools import cycle

from hypothesis import strategies as st

from jobbot.backends.base import LONGEST_ID
from jobbot.backends.envelope import LONGEST_DURATION
from jobbot.backends.extraction.blobs import LONGEST_URL
from jobbot.backends.extraction.fields import LONGEST_FIELD, MOST_FIELDS
from jobbot.backends.extraction.files import is_link
from jobbot.backends.extraction.values import LINE_LENGTH, printable
from jobbot.commands import LONGEST_LABEL
from jobbot.core.commands import MOST_JOBS, Action
from jobbot.core.job import NO_SNAPSHOT, ActionRequest, Job, Missing, PollError
from jobbot.core.message import MOST_SHEETS, CopyProgress, Results, SlackFile, part_name
from jobbot.core.snapshot import (
    ERROR_LENGTH,
    EXCERPT_LENGTH,
    MOST_OUTPUTS,
    TRACEBACK_LENGTH,
    JobKey,
    Media,
    Output,
    Snapshot,
    State,
    Stream,
)
from jobbot.testing.slack.model import TEAM_URL
from tests.slack.samples import CONTEXT, watch_of

HOSTILE = [
    *("<!channel>", "<!here|here>", "<@U0VICTIM>", "<!subteam^S0VICTIM>", "@here", "@ada"),
    *("<https://forged.example|Open the thread>", "|", ">", "<", "&", "&lt;!channel&gt;"),
    *("`", "```", "*loud*", "_loud_", "~loud~", "> ", "\n> ", "\n", " ", '"', "\\", "\u202e"),
]
NOW = CONTEXT.now
DASHBOARD = "https://console.example/"  # built by us, from the endpoint and the id


def _filled(unit, length):
    return (unit * length)[:length]


def texts(most):
    """Short mixtures, and the same repeated to the limit, since escaping makes text grow."""
    piece = st.sampled_from(HOSTILE) | st.text(max_size=4).map(printable)
    mixture = st.lists(piece, min_size=1, max_size=4).map("".join)
    long = (st.sampled_from('"&a') | mixture).map(lambda unit: _filled(unit, most))
    return st.one_of(long, mixture.map(lambda text: text[:most]), st.just(""))


def sizes(*notable):
    return st.sampled_from(notable)


def people(most=60):
    return sizes(most, 1, 0).map(lambda n: tuple(f"U{number:010}" for number in range(n)))


urls = st.builds(
    lambda start, unit, length: start + _filled(unit, length - len(start)),
    st.sampled_from(
        [
            "https://files.example/a.png?signature=",
            "https://files.example/",
            "https://slack.com@files.example/",
            "https://files.example\\@slack.com/",
            f"https://{'a' * 60}.{'b' * 60}.example/{'&' * 60}?",
        ]
    ),
    st.sampled_from(["a", "b=1&", '"', "|Open>", "><!channel>", "`", "*loud*"]),
    sizes(2790, 50, 400, 1400, 1990, LONGEST_URL),
).filter(is_link)
seconds = st.none() | sizes(0, 0.04, 48, LONGEST_DURATION)
moments = sizes(NOW, NOW - 90, NOW - 600_000)
endpoints = sizes("ep", "", "e" * LONGEST_ID)
keys = st.builds(
    JobKey,
    st.sampled_from([backend.name for backend in CONTEXT.backends.all]),
    endpoints,
    sizes("i" * LONGEST_ID, "7f3a91c2-1b4d-4e6f-8a90-0c1d2e3f4a5b-u1", "_loud_"),
)
job_actions = st.builds(ActionRequest, st.sampled_from(Action), st.just("U0000000001"), moments)
streams = st.builds(Stream, gap=st.booleans(), full=st.booleans())
ANY, ENDED = list(State), [state for state in State if state.ended]


@st.composite
def outputs(draw):
    kinds = st.tuples(st.sampled_from(Media), urls | st.just(""), sizes("a.png", "_loud_" * 13))
    kinds = cycle(draw(st.lists(kinds, min_size=1, max_size=3)))
    caption, copies = draw(texts(LINE_LENGTH)), draw(sizes(1, 3))
    return tuple(
        Output(media=media, name=name, url=url, caption=caption, copies=copies)
        for _, (media, url, name) in zip(
            range(draw(sizes(1, 0, 4, 10, 20, MOST_OUTPUTS))), kinds, strict=False
        )
    )


def snapshots(state):
    field = st.tuples(texts(LONGEST_FIELD), texts(LONGEST_FIELD) | urls.map(lambda url: url[:200]))
    # A stream and the last reply each bring their own.
    fields = st.builds(lambda one, n: (one,) * n, field, sizes(0, 2 * MOST_FIELDS, 1))
    return st.builds(
        Snapshot,
        state=st.just(state),
        progress=st.none() | st.floats(0, 1),
        note=texts(LINE_LENGTH) | texts(500).map("Warning: {}".format),
        outputs=outputs() if state.ended else st.just(()),
        fields=fields if state.ended else st.just(()),
        text_was_streamed=st.booleans(),
        logs=texts(ERROR_LENGTH if state.failure else 0),
        model=texts(LINE_LENGTH),
        text=texts(EXCERPT_LENGTH if state.ended else 0),
        error=texts(ERROR_LENGTH if state.failure else 0),
        traceback=texts(TRACEBACK_LENGTH if state.failure else 0),
        queued_for=seconds,
        ran_for=seconds,
        prompt=texts(LINE_LENGTH),
        seed=texts(20),
        size=texts(20),
        cost=st.none() | st.floats(0, 100_000),
        dashboard=sizes(DASHBOARD + "e" * 2 * LONGEST_ID, ""),
    )


@st.composite
def jobs(draw, states=ANY):
    state = draw(st.sampled_from([s for s in (State.SUCCEEDED, State.FAILED, *ANY) if s in states]))
    unseen = state in (State.UNSEEN, State.NOT_FOUND)
    snapshot = NO_SNAPSHOT if unseen else draw(snapshots(State.RUNNING if state.lost else state))
    return draw(
        st.builds(
            Job,
            keys,
            moments,
            moments,
            attempt=sizes(1, 2),
            state=st.just(state),
            snapshot=st.just(snapshot),
            seen_at=st.none() if unseen else moments,
            started_at=st.none() | moments,
            ended_at=moments if state.ended else st.none(),
            seen_unfinished=st.booleans(),
            missing=st.none() | st.builds(Missing, st.booleans(), st.booleans()),
            poll_error=st.none() | st.builds(PollError, texts(600), st.booleans(), st.booleans()),
            wait_reason=texts(LINE_LENGTH),
            usual_run=seconds,
            stream=streams,
            pending_action=st.none() | job_actions,
            accepted_action=st.none() | job_actions,
        )
    )


@st.composite
def batches(draw, states=ANY, of=(1, 2, 50, MOST_JOBS)):
    """Numbered jobs: a few kinds, repeated under ids and causes of their own."""
    size = draw(sizes(*of))
    kinds = draw(st.lists(jobs(states), min_size=1, max_size=min(size, 3)))
    numbered = {}
    for number, job in zip(range(1, size + 1), cycle(kinds), strict=False):
        seen = job.snapshot
        error = seen.error and f"{'ghijklm'[number % 7]} {seen.error}"[:ERROR_LENGTH]
        kept = seen.outputs if number <= 3 else seen.outputs[:1]
        numbered[number] = replace(
            job,
            key=job.key._replace(id=f"{number:03}{job.key.id}"[:LONGEST_ID]),
            snapshot=seen.model_copy(update={"error": error, "outputs": kept}),
        )
    return numbered


@st.composite
def watches(draw, jobs):
    stopped = draw(sizes(False, False, True))
    return watch_of(
        *jobs,
        mentions=draw(people()),
        label=draw(texts(LONGEST_LABEL)),
        asked_in=draw(sizes("C1", "C2")),
        card_ts=draw(sizes("1780000000.000100", "")),
        thread=draw(sizes("1780000000.000001", "")),
        streaming=draw(st.booleans()),
        warning=draw(texts(500)),
        bare=draw(st.booleans()),
        ended_at=NOW if stopped or all(job.state.ended for job in jobs) else None,
        stopped=stopped,
        stopped_by="U1" if stopped else "",
    )


def slack_file(number, name, picture):
    return SlackFile(f"F{number:010}", f"{TEAM_URL}files/U1/F{number:010}/{name}", name, picture)


@st.composite
def copy_progresses(draw, results: Results):
    if draw(sizes(False, False, True)):
        return None
    fates = cycle(draw(st.lists(sizes("picture", "file", "problem", "late"), min_size=1)))
    files, problems, problem = {}, {}, draw(texts(300))
    for index, (number, place, output) in enumerate(results.outputs):
        part, fate = part_name(number, place), next(fates)
        if fate == "problem":
            problems[part] = f"{index % 4} {problem}"
        elif fate != "late" and not results.bundled:
            files[part] = slack_file(index, output.name, fate == "picture")
    if results.bundled:
        names = [f"sheet-{n}.jpg" for n in range(draw(sizes(MOST_SHEETS, 1, 0)))]
        names += [f"originals-{n}.zip" for n in range(draw(sizes(60, 1, 0)))] + ["jobs.csv"]
        files = {name: slack_file(n, name, ".jpg" in name) for n, name in enumerate(names)}
    return CopyProgress(files, problems, done=draw(st.booleans()))
