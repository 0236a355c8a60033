"""Was each subscribed channel told of each matching ending once, and of nothing else?"""

import math
from collections import Counter, defaultdict

from bench.chaos import reading
from bench.chaos.findings import Findings, Flaw, Kind
from bench.chaos.reading import Alert
from bench.chaos.slack import UnreliableSlack
from bench.chaos.truth import Job, Subscription, Truth
from jobbot.core.snapshot import State
from jobbot.testing.slack import Message, model


class AlertAudit:
    def __init__(self, slack: UnreliableSlack, truth: Truth, findings: Findings) -> None:
        self._slack, self._truth, self._findings = slack, truth, findings

    def run(self) -> None:
        for subscription in self._truth.subscriptions:
            told = self._read(subscription.channel)
            for job in self._truth.jobs:
                self._check_job(subscription, job, told.pop(job.name, []))
            for name, alerts in told.items():
                self._report(Flaw.UNTRUE, f"there is no job {name}", [], alerts)
            self._check_outages(subscription)
            self._check_recoveries(subscription)

    def _read(self, channel: str) -> dict[str, list[Alert]]:
        told = defaultdict[str, list[Alert]](list)
        for message in self._slack.messages(channel):
            if alert := reading.alert_in(message, self._slack.replies(message)):
                if alert.count != len(set(alert.names)):
                    why = f"it counts {alert.count} jobs and names {len(set(alert.names))}"
                    self._report(Flaw.UNTRUE, why, [], [alert])
                for name in alert.names:
                    told[name].append(alert)
        return told

    def _check_job(self, subscription: Subscription, job: Job, alerts: list[Alert]) -> None:
        public = [each for each in job.requests if self._is_public(each.channel)]
        concerns_channel = (
            subscription.backend in ("", job.at_backend.key.backend)
            and bool(public)
            and all(each.channel != subscription.channel for each in job.requests)
        )
        true_states = Counter(
            state
            for attempt in range(len(job.attempts))
            for state in job.true_endings(math.inf, attempt)
            if concerns_channel and _matches(subscription, state)
        )
        # The bot cannot tell what it never saw, and a thread that had to move is private.
        owed = not job.was_missing_by(math.inf) and any(
            each.acknowledged and each.channel not in self._slack.closed for each in public
        )
        self._findings.owed[Kind.ALERT] += true_states.total() if owed else 0
        shown = Counter(alert.state for alert in alerts)
        if any(state not in true_states for state in shown):
            self._report(Flaw.UNTRUE, "it is false, or not for this channel", [job], alerts)
        elif shown - true_states or shown.total() > len(job.attempts):
            self._report(Flaw.DOUBLED, f"the job is in {len(alerts)} alerts", [job], alerts)
        elif owed and true_states - shown:
            where = self._slack.names[subscription.channel]
            self._report(Flaw.LOST, f"#{where} was not told", [job], alerts)
        elif any(a.state is State.FAILED and job.error not in a.message.reads for a in alerts):
            self._report(Flaw.UNTRUE, "it gives another job's cause", [job], alerts)

    def _check_outages(self, subscription: Subscription) -> None:
        messages = self._slack.messages(subscription.channel)
        blind = [each for each in messages if reading.blind_to(each)]
        recovered = [each for each in messages if reading.recovered(each)]
        began = Counter(map(reading.blind_to, blind))
        ended = Counter(map(reading.recovered, recovered))
        refusals = self._truth.key_refusals if subscription.backend in ("", "runpod") else 0
        self._findings.owed[Kind.ALERT] += 2 * refusals

        def report(flaw: Flaw, why: str) -> None:
            self._findings.add(Kind.ALERT, flaw, why, [], [*blind, *recovered])

        if began["RunPod"] < refusals:
            report(Flaw.LOST, f"the key was refused {refusals} times")
        if sum("Can't check" in each.text for each in blind) > refusals:
            report(Flaw.DOUBLED, f"the key was refused {refusals} times")
        if began - ended:
            report(Flaw.LOST, "a backend's recovery is not told")
        if ended - began:
            report(Flaw.DOUBLED, "there are more recoveries than outages")

    def _check_recoveries(self, subscription: Subscription) -> None:
        """Whether one is owed depends on when the bot saw each job, so only repeats are judged."""
        told = defaultdict[str, list[Message]](list)
        for message in self._slack.messages(subscription.channel):
            for link in reading.alerts_said_to_be_over(message):
                told[link].append(message)
        for posts in told.values():
            if len(posts) > 1:
                why = f"an alert's recovery is told {len(posts)} times"
                self._findings.add(Kind.ALERT, Flaw.DOUBLED, why, [], posts)

    def _is_public(self, channel: str) -> bool:
        return not channel or self._slack.channels[channel].kind is model.Kind.PUBLIC

    def _report(self, flaw: Flaw, why: str, jobs: list[Job], alerts: list[Alert]) -> None:
        self._findings.add(Kind.ALERT, flaw, why, jobs, (alert.message for alert in alerts))


def _matches(subscription: Subscription, state: State) -> bool:
    if subscription.to_successes:
        return state is State.SUCCEEDED
    return state in (State.FAILED, State.TIMED_OUT, State.EXPIRED)
