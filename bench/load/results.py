"""Noting when each job's result first shows in Slack."""

import time
from collections.abc import Iterable

from jobbot.testing.backends.job import StandInJob
from jobbot.testing.slack import SlackStandIn
from jobbot.testing.slack.model import Message


class Results:
    """A result has been shown once a post that notifies someone holds its link."""

    def __init__(self, slack: SlackStandIn) -> None:
        self.shown_at: dict[StandInJob, float] = {}
        self.posts = 0
        self._awaited: dict[str, StandInJob] = {}
        slack.observers.append(self._read)

    def expect(self, jobs: Iterable[StandInJob]) -> None:
        self._awaited |= {job.image_urls[0]: job for job in jobs}

    def are_all_shown(self) -> bool:
        return not self._awaited

    def _read(self, message: Message) -> None:
        now = time.time()
        if not message.pings:
            return
        links = self._awaited.keys() & {*message.links, *message.images}
        self.shown_at |= {self._awaited.pop(link): now for link in links}
        self.posts += bool(links)


def first_poll_after_end(job: StandInJob) -> float:
    return min(poll for poll in job.polls if poll >= job.ended_at)
