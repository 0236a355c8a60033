"""Whatever a message holds, Slack takes it, and a stranger's text in it stays mere text."""

import re
from collections import Counter
from dataclasses import replace
from datetime import time
from html import unescape
from urllib.parse import urlsplit

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from jobbot.alerts.channels import MOST_SUBSCRIPTIONS
from jobbot.core.alert import (
    JOBS_PER_PAGE,
    MOST_RECOVERED,
    Alert,
    Bar,
    Cause,
    HeldBack,
    Outage,
    Recovered,
    Recovery,
    Summary,
)
from jobbot.core.clock import DAY
from jobbot.core.commands import Action, Event, Filter, ListJobs
from jobbot.core.errors import Mistake
from jobbot.core.listing import AlertLink, Entry, Page, Section
from jobbot.core.message import (
    MOST_SINGLE_FILES,
    AmbiguousId,
    Declined,
    Files,
    Results,
    Started,
    Stopped,
    Stuck,
)
from jobbot.core.snapshot import State
from jobbot.core.subscription import Channel, DailyTime, Subscription
from jobbot.core.text import one_line, short_id
from jobbot.core.watch import Acted, Left, Unwatched, UnwatchOutcome, WhyLeft
from jobbot.slack.outbox.sender import MOST_FOLDED
from jobbot.slack.render import (
    alerts,
    answers,
    ending,
    fold,
    job_answers,
    lists,
    subscriptions,
    updates,
)
from jobbot.slack.render.blocks import MESSAGE_BUDGET, inline, link
from jobbot.slack.render.card import card
from jobbot.slack.render.outputs import Simplification
from jobbot.slack.render.summary import summary
from jobbot.testing.slack import reading
from jobbot.testing.slack.content import size
from jobbot.testing.slack.methods.chat import LONGEST_EDIT
from jobbot.testing.slack.model import TEAM_URL
from jobbot.testing.slack.wire import walk
from jobbot.tracker.listing import LISTED
from tests.properties import strategies as any_
from tests.properties.strategies import ENDED, NOW, sizes, texts
from tests.slack.samples import CONTEXT, posted

CONTROL = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
CODE = re.compile(r"`[^`\n]+`")
ALERTED = list(alerts.VERBS)

contexts = texts(80).map(lambda name: replace(CONTEXT, names={"U1": name, "U0000000001": name}))
causes = st.builds(Cause, st.sampled_from(ALERTED), texts(200), sizes(1, 100_000))
outages = st.builds(
    Outage,
    st.just("runpod"),
    texts(600),
    st.booleans(),
    any_.moments,
    st.none() | st.just(NOW),
    any_.people(MOST_SUBSCRIPTIONS),
)


def examples(share):
    """A share of the profile's examples, so that a deeper profile deepens every test."""
    most = int(settings().max_examples * share)
    phases = [Phase.generate]  # examples this large take minutes to shrink
    return settings(max_examples=most, phases=phases, suppress_health_check=list(HealthCheck))


def assert_sound(draft, may_ping=()):
    message = posted(draft)
    assert len(draft.text) <= LONGEST_EDIT
    assert size(draft.blocks) <= MESSAGE_BUDGET
    assert message.pings <= set(may_ping)
    for node in walk(draft.blocks + reading.as_blocks(draft.text)):
        if node.get("type") == "mrkdwn":
            assert_only_our_markup(node["text"])
    return message


def assert_only_our_markup(text):
    for target, label in CONTROL.findall(text):
        if not target.startswith(("@", "!date^", TEAM_URL, any_.DASHBOARD)):
            assert_says_where_it_leads(unescape(target), label)
    labels_only = CONTROL.sub(lambda control: control[2] or "x", text)
    assert not re.search("[<>\u202e]|``", labels_only)
    prose = CODE.sub("code", labels_only)
    assert not re.search(r"`|(?<![^\W_])([*_~])loud\1(?![^\W_])|^&gt;", prose, re.MULTILINE)


def assert_says_where_it_leads(url, label):
    host = urlsplit(url.replace("\\", "/")).hostname  # as a browser would read it
    assert host != "forged.example"
    assert label.startswith(host) or (label[0] == "…" and label[1:].startswith(host[-59:]))


@given(st.text() | texts(300), st.text() | texts(300), sizes(10, 300))
def test_two_untrusted_texts_on_a_line_cannot_format_what_lies_between_them(left, right, most):
    line = f"{inline(left, most)} ours {inline(right, most)}"
    assert len(inline(left, most)) <= most
    assert not re.search(r"(?<![^\W_])[*_~]|\*(?![^\W_])|[`<>\n]|^&gt;", line)


@examples(0.5)
@given(st.data(), contexts, any_.batches())
def test_a_card(data, ctx, jobs):
    assert_sound(card(ctx, data.draw(any_.watches(list(jobs.values()))), jobs))


@pytest.mark.slow
@examples(1.5)
@given(st.data(), any_.batches(ENDED, of=(1, 1, 1, 2, 50, 500)), st.booleans())
def test_an_ending_in_each_of_its_forms(data, jobs, final):
    watch = data.draw(any_.watches(list(jobs.values())))
    results = Results(jobs, tuple(jobs), final or len(jobs) == 1)
    copy_progress = data.draw(any_.copy_progresses(results))
    for simplification in Simplification:
        draft = ending.ending(CONTEXT, watch, results, copy_progress, simplification)
        message = assert_sound(draft, watch.mentions if results.final else ())
        assert not results.final or message.pings >= set(watch.mentions[:50])
        if len(jobs) == 1 and (
            rest := ending.remainder(CONTEXT, watch, results, copy_progress, simplification)
        ):
            assert_sound(rest)


@pytest.mark.slow
@examples(0.5)
@given(st.data(), any_.batches(ENDED, of=(MOST_FOLDED, 2)))
def test_a_fold_names_each_job_and_mentions_each_person(data, jobs):
    watch = data.draw(any_.watches([jobs[1]]))
    waiting = [(replace(watch, mentions=(f"U{n}", *watch.mentions[:49])), jobs[n]) for n in jobs]
    folded = waiting[: fold.how_many_fit(CONTEXT, waiting, {})]
    # Cards may be posted between choosing the endings and wording them.
    folded = [(replace(watch, card_ts="1780000000.000100"), job) for watch, job in folded]
    people = {user for watch, _ in folded for user in watch.mentions}
    message = assert_sound(fold.fold(CONTEXT, folded), people)
    assert folded and message.pings == people
    assert all(short_id(job.key.id) in message.reads for _, job in folded)


@examples(0.5)
@given(st.data(), any_.jobs([State.SUCCEEDED, State.FAILED]), texts(150))
def test_a_fold_and_its_remainder_lose_neither_the_link_nor_the_error(data, job, error):
    error = one_line(error) if job.state.failure else ""
    little = {"error": error, "traceback": "", "text": "", "outputs": job.outputs[:1]}
    job = replace(job, snapshot=job.snapshot.model_copy(update=little))
    watch = data.draw(any_.watches([job]))
    rest = ending.remainder(CONTEXT, watch, Results({1: job}, (1,)), None, Simplification.FULL)
    shown = posted(rest or fold.fold(CONTEXT, [(watch, job)]))
    assert error in shown.reads or error.replace("`", "'").replace("\u202e", "") in shown.reads
    if job.outputs and link(job.outputs[0].url).startswith("<http"):
        assert any(not url.startswith(TEAM_URL) for url in shown.links)


@examples(0.4)
@given(st.data(), any_.jobs(), any_.job_actions, texts(600), texts(20_000), st.booleans())
def test_updates(data, job, action, reason, streamed, ended):
    watch = data.draw(any_.watches([job]))
    files = tuple(
        any_.slack_file(n, f"_loud_-{'a' * 84}", False) for n in range(2 * MOST_SINGLE_FILES)
    )
    assert_sound(updates.started(CONTEXT, Started(job)))
    assert_sound(
        updates.declined(CONTEXT, watch, Declined(job.key, action, reason)), watch.mentions
    )
    assert_sound(updates.stopped(CONTEXT, Stopped(watch.mentions, "U1", job.key)), watch.mentions)
    assert_sound(updates.stream(streamed, replace(job.stream, length=20_000), ended=ended))
    assert_sound(updates.files(Files(files[:MOST_SINGLE_FILES])))
    pictures = tuple(replace(file, picture=True) for file in files[:MOST_SINGLE_FILES])
    for simplification in Simplification:
        assert_sound(updates.files(Files(pictures), simplification))
    assert_sound(updates.cannot_post(reason))
    assert_sound(updates.plain_card(watch))
    assert_sound(updates.plain_ending(watch), watch.mentions)
    assert_sound(updates.stuck(CONTEXT, watch, Stuck((job,) * 500)), watch.mentions)
    assert_sound(ending.ambiguous_id(CONTEXT, watch, AmbiguousId((job.key,) * 15)), watch.mentions)


@examples(0.6)
@given(st.data(), contexts, any_.jobs(ALERTED), any_.people(MOST_SUBSCRIPTIONS), sizes(1, 7, 5000))
def test_an_alert_and_its_job_list(data, ctx, job, mentions, count):
    watches = {job.key: data.draw(any_.watches([job]))} if data.draw(st.booleans()) else {}
    event = Event.FAILED if job.state.ended else Event.STUCK
    endpoints = (job.key.endpoint,) * min(count, 30)
    latest = (job.key,) * min(count - 1, 5)
    content = Alert(event, job, mentions, NOW, count, latest, endpoints, recovered_at=NOW)
    assert_sound(alerts.alert(ctx, content, watches, "alert:1", can_retry=True), mentions)
    job_list = assert_sound(
        alerts.job_list(ctx, [(job.key, job.state, job.snapshot.error)] * JOBS_PER_PAGE, watches)
    )
    assert job_list.reads.count(job.key.id[:8]) >= JOBS_PER_PAGE


@examples(0.3)
@given(outages, causes, sizes(10, 1, 0), sizes(30, 1, 0))
def test_outages_and_what_a_mute_held_back(outage, cause, many_causes, many_outages):
    assert_sound(alerts.outage(CONTEXT, outage), outage.mentions)
    cause = replace(cause, backend="runpod", endpoints=(cause.error,), recovered_at=NOW)
    over = (Recovered("alert:1", cause),) * MOST_RECOVERED
    assert_sound(alerts.recovery(CONTEXT, Recovery(over, outage.mentions), {}), outage.mentions)
    held = HeldBack((cause,) * many_causes, 1_000_000, (outage,) * many_outages, over)
    assert_sound(alerts.held_back(CONTEXT, held, {}), outage.mentions)


@examples(0.3)
@given(st.lists(st.sampled_from(ENDED)), causes, any_.endpoints, texts(100), any_.seconds)
def test_a_summary(states, cause, endpoint, label, took):
    bars = tuple(Bar(NOW + n * DAY, len(states), n) for n in range(30))
    only, tally = Filter("runpod", endpoint, label), Counter(states)
    period = (NOW, NOW + 30 * DAY, "America/Argentina/Buenos_Aires")
    content = Summary(*period, only, tally, bars, (cause,) * 5, took, took, took, 1)
    assert_sound(summary(CONTEXT, content, "Stats"))


@examples(0.3)
@given(st.data(), any_.batches(of=(1, 50)), st.booleans())
def test_lists_and_home(data, jobs, more):
    watch = data.draw(any_.watches(list(jobs.values())))
    alert = AlertLink("C1", "1.2", 500)
    entries = [Entry(watch), *(Entry(watch, job, n, alert) for n, job in jobs.items())]
    page, request = Page(entries[:LISTED], more), lists.PageRequest(ListJobs(today=True))
    for first, second in (page, page), (page, Page([], False)), (Page([], False),) * 2:
        pages = {Section.OPEN: first, Section.ENDED: second}
        assert_sound(lists.latest(CONTEXT, request, pages))
        assert_sound(lists.matches(CONTEXT, request, second, "America/Port_of_Spain"))
    # Home may be larger than a message, so only a few lines are checked by a message's rules.
    assert_sound(lists.home(CONTEXT, request, {Section.ENDED: Page(entries[:5], more)}))


@examples(0.3)
@given(st.data(), any_.jobs(), texts(3000).map("No: {}".format), texts(3000), texts(3000))
def test_answers(data, job, cause, example, hint):
    watch = data.draw(any_.watches([job]))
    for draft in (
        answers.mistake(CONTEXT, Mistake(cause, example=example, hint=hint)),
        answers.help_(CONTEXT),
        job_answers.already_watched(CONTEXT, watch),
        job_answers.following(CONTEXT, watch),
        job_answers.moved(CONTEXT, watch),
        job_answers.acted(
            CONTEXT,
            Acted(
                Action.CANCEL,
                [job],
                [Left(job.key, why, f"U{n % 30}") for why in WhyLeft for n in range(300)],
                [watch],
            ),
        ),
        job_answers.unwatched(CONTEXT, [Unwatched(watch, how) for how in UnwatchOutcome] * 20),
    ):
        assert_sound(draft)


@examples(0.3)
@given(
    contexts, any_.endpoints, texts(97), sizes("", "U1", "S1", "here"), sizes(MOST_SUBSCRIPTIONS, 1)
)
def test_answers_about_subscriptions(ctx, endpoint, label, mention, many):
    every = [
        Subscription("C1", "runpod", endpoint, f"{label}{n}", Event.FAILED, mention)
        for n in range(many)
    ]
    channel = Channel("C1", NOW, (), DailyTime(time(9), "America/New_York"), NOW)
    assert_sound(subscriptions.subscribed(ctx, every[:1]))
    assert_sound(subscriptions.unsubscribed(ctx, every))
    assert_sound(subscriptions.listing(ctx, every, channel))
    assert_sound(subscriptions.digest_set(ctx, channel))
