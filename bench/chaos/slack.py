"""The Slack stand-in, failing at random and remembering all that it ever showed."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random

from aiohttp import web

from bench.chaos.odds import Odds
from jobbot.core.clock import Clock
from jobbot.slack.manifest import SCOPES
from jobbot.testing.slack import Fault, Message, SlackStandIn
from jobbot.testing.slack.wire import Json

USUAL_HISTORY_DELAY = 3.0
SLOW_HISTORY_DELAY, SLOW_HISTORY_SHARE = 20.0, 0.1  # long enough to make the bot post again
TIME_TO_LOOK = 60  # for a post whose reply was lost


@dataclass(frozen=True)
class Version:
    """A message as it read at one moment."""

    message: Message
    at: float
    text: str


class UnreliableSlack(SlackStandIn):
    def __init__(self, clock: Clock, dice: Random) -> None:
        super().__init__(clock, SCOPES)
        self.odds = Odds(dice)
        self.down = False
        self.upload_outages = 0  # under way now
        self.faults = Counter[str]()
        self.versions: list[Version] = []
        self.deleted_at: dict[Message, float] = {}
        self.deleted_by_people: set[Message] = set()
        self.closed: set[str] = set()  # channels that were archived, or that the bot was put out of
        self.removed_at: dict[str, float] = {}  # from then on, the bot cannot read the channel
        self.acknowledged_events: set[str] = set()  # by the ts of their message
        self.caller = ""  # the door of the call that is being answered
        self._dice = dice
        self._blind_seconds: set[int] = set()
        self.fault = self._pick_fault
        self.observers.append(self._remember)

    async def open_door(self) -> str:
        """An API address for one replica alone, so that its calls can be told from the others'."""
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return _door(self._runner.addresses[-1])

    def standing(self) -> list[Message]:
        """The bot's messages that are still there, oldest first."""
        posted = dict.fromkeys(version.message for version in self.versions)
        return [message for message in posted if not message.deleted]

    def was_soon_out_of_sight(self, message: Message) -> bool:
        """Whether the bot was removed before it could look for this post: a stated limit."""
        if message.channel not in self.removed_at:
            return False
        between = range(int(float(message.ts)), int(self.removed_at[message.channel]))
        return sum(second not in self._blind_seconds for second in between) < TIME_TO_LOOK

    @contextlib.contextmanager
    def bot_cannot_look(self) -> Iterator[None]:
        """Marks a time in which no post can be looked for, so it is no part of TIME_TO_LOOK."""
        began = self.clock()
        yield
        self._blind_seconds.update(range(int(began), int(self.clock())))

    def _pick_fault(self, method: str, args: Json) -> Fault | None:
        slow = self._dice.random() < SLOW_HISTORY_SHARE
        self.history_delay = self._dice.uniform(
            0.5, SLOW_HISTORY_DELAY if slow else USUAL_HISTORY_DELAY
        )
        if self.down or (self.upload_outages and method.startswith(("files.", "upload"))):
            self.faults["outage"] += 1
            return self._dice.choice([Fault.SERVER_ERROR, Fault.HANG])
        if not self.odds.strike():
            return None
        fault = self._dice.choice(list(Fault))
        self.faults[fault.name.lower().replace("_", " ")] += 1
        return fault

    def _remember(self, message: Message) -> None:
        if message.deleted:
            self.deleted_at[message] = self.clock()
        elif message.from_bot and not message.only_for:
            self.versions.append(Version(message, self.clock(), message.text))

    async def _answer(
        self,
        request: web.Request,
        name: str,
        args: Json,
        call: Callable[[], web.Response],
        refused_status: int,
    ) -> web.Response:
        address = request.get_extra_info("sockname")
        self.caller = _door(address) if address else ""
        return await super()._answer(request, name, args, call, refused_status)

    async def _delivered(self, payload: Json, attempt: int) -> bool:
        delivered = not self.down and await super()._delivered(payload, attempt)
        if delivered:
            self.acknowledged_events.add(payload["event"]["event_ts"])
        return delivered


def _door(address: tuple[str, int]) -> str:
    return f"http://{address[0]}:{address[1]}/api/"
