"""Check that a job's thread ended as it should, using only what Slack shows."""

from collections.abc import Iterator
from dataclasses import dataclass

from jobbot.testing.slack import Message, SlackStandIn


@dataclass(frozen=True)
class ExpectedEnding:
    """What a job's ending must say and show."""

    job_id: str
    failed: bool = False
    images: int = 0
    says: tuple[str, ...] = ()

    @property
    def verb(self) -> str:
        return "failed" if self.failed else "finished"


def problems(slack: SlackStandIn, channel: str, asker: str, expected: ExpectedEnding) -> list[str]:
    """What is wrong with a channel in which one job was asked about. Empty if nothing is."""
    cards = [message for message in slack.messages(channel) if message.from_bot]
    if len(cards) != 1:
        return [f"there should be one card, not {len(cards)}"]
    endings = [reply for reply in slack.replies(cards[0]) if asker in reply.pings]
    if len(endings) != 1:
        return [f"there should be one ending, not {len(endings)}"]
    return list(_problems_of_ending(endings[0], expected))


def _problems_of_ending(ending: Message, expected: ExpectedEnding) -> Iterator[str]:
    headline = ending.reads.partition("\n")[0]
    for words in expected.job_id[:8], expected.verb:
        if words not in headline:
            yield f"the ending's first line should say {words!r}"
    for words in expected.says:
        if words not in ending.reads:
            yield f"the ending should say {words!r}"
    if len(ending.images) != expected.images:
        yield f"the ending should show {expected.images} images, not {len(ending.images)}"
