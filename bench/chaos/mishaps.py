"""Everything that goes wrong beyond a single call."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Callable
from random import Random

from bench.chaos import databases, reading
from bench.chaos.replica import Replica
from bench.chaos.truth import RUNPOD_REMEMBERS
from bench.chaos.world import World
from jobbot.core.clock import DAY, HOUR, MINUTE
from jobbot.testing.slack import Message

AIM_FOR = MINUTE  # after this long with nothing to aim at, strike anyway
KILLS_MID_POST = "kills between Slack taking a post and its reply"


class Mishaps:
    def __init__(self, world: World, dice: Random) -> None:
        self._world, self._slack, self._dice = world, world.slack, dice
        self._process_turn = asyncio.Lock()  # so that each kill has a life of its own to end
        self._key_turn = asyncio.Lock()
        self._file_host_turn = asyncio.Lock()
        self._skew = 0.0
        self.kills = 0
        self.tally = Counter[str]()

    # The process

    async def kill(self) -> None:
        async with self._process_turn:
            aim = self._dice.choices(["post", "edit", "start-up", "any time"], [5, 1, 1, 3])[0]
            if aim == "post" and await self._strike(_is_new, Replica.kill):
                self._note(KILLS_MID_POST)
            elif aim == "edit" and await self._strike(_is_edit, Replica.kill):
                self._note("kills between Slack taking an edit and its reply")
            else:
                await self._kill_at_random(within=0.5 if aim == "start-up" else 20)
            self.kills += 1

    async def freeze(self) -> None:
        async with self._process_turn:
            with contextlib.ExitStack() as thaw:
                await self._strike(_is_new, lambda replica: thaw.enter_context(replica.frozen()))
                self._note("freezes in mid-post")
                await asyncio.sleep(self._dice.uniform(5, MINUTE))

    async def full_disk(self) -> None:
        async with self._process_turn:
            with contextlib.ExitStack() as mend:
                await self._strike(_is_new, lambda bot: mend.enter_context(bot.unable_to_write()))
                self._note("full disks")
                await self._keep_from_looking(self._dice.uniform(10, MINUTE))

    async def locked_database(self) -> None:
        async with databases.locked(self._world.setup.database):
            self._note("locked databases")
            await self._keep_from_looking(self._dice.uniform(10, 2 * MINUTE))

    async def cut_connections(self) -> None:
        await databases.cut_connections(self._world.setup.database)
        self._note("database connections cut")

    async def clock_jump(self) -> None:
        """The first jump is forwards and the second backwards, and so on in turn."""
        size = self._dice.choice([2 * MINUTE, HOUR, DAY])
        forwards = self.tally["clock jumps forwards"] == self.tally["clock jumps backwards"]
        self._skew = max(-DAY, min(DAY, self._skew + (size if forwards else -size)))
        self._world.scaled.skew_bots_clock(self._skew)
        self._note(f"clock jumps {'forwards' if forwards else 'backwards'}")

    async def second_process(self) -> None:
        async with self._process_turn:
            await asyncio.sleep(1)  # for the socket of a process that was just killed to close
            await self._slack.connected()
            rival = self._world.rival()
            code = await asyncio.wait_for(rival.run_once(), 10 * MINUTE)
            said = rival.log.read_text()
            rival.log.unlink()
            if not code or "already running" not in said:
                raise AssertionError(f"A second process exited with {code}, saying: {said}")
            self._note("second processes refused")

    async def long_absence(self) -> None:
        """Long enough for RunPod to forget the jobs that end meanwhile."""
        self._note("absences that outlast results")
        for replica in self._world.replicas:
            replica.may_start.clear()
            replica.kill()
        await self._keep_from_looking(RUNPOD_REMEMBERS + 5 * MINUTE)
        for replica in self._world.replicas:
            replica.may_start.set()

    # Slack

    async def slack_outage(self, seconds: float) -> None:
        self._note(f"Slack outages of {seconds / MINUTE:.0f} minutes")
        self._slack.down = True
        await self._slack.drop_sockets()
        with self._slack.bot_cannot_look():
            await asyncio.sleep(seconds / 2)
            await self._kill_at_random(within=1)
            await asyncio.sleep(seconds / 2)
        self._slack.down = False

    async def upload_outage(self) -> None:
        self._note("outages of uploads")
        self._slack.upload_outages += 1
        await asyncio.sleep(self._dice.uniform(5, 3 * MINUTE))
        self._slack.upload_outages -= 1

    async def dropped_sockets(self) -> None:
        await self._slack.connected()
        await self._slack.drop_sockets()
        self._note("dropped sockets")

    async def deleted_card(self) -> None:
        for version in reversed(self._slack.versions):
            card = reading.card_in(version.message.text)
            if card and not (card.ended or version.message.deleted):
                self._slack.deleted_by_people.add(version.message)
                self._slack.delete(version.message)
                self._note("deleted cards")
                return

    async def archived_channel(self) -> None:
        self._slack.archive(self._retire_channel())
        self._note("archived channels")

    async def removed_bot(self) -> None:
        self._slack.remove_bot(channel := self._retire_channel())
        self._slack.removed_at[channel] = self._slack.clock()
        self._note("channels that the bot was removed from")

    async def revoked_token(self) -> None:
        self._note("revoked tokens")
        self._slack.revoked = True
        await self._keep_from_looking(self._dice.uniform(30, 90))
        self._slack.revoked = False

    # Backends

    async def refused_key(self) -> None:
        async with self._key_turn:
            self._note("keys refused and mended")
            self._world.workload.truth.key_refusals += 1
            self._world.backends.refuse_key("runpod")
            await asyncio.sleep(4 * MINUTE)
            self._world.backends.refuse_key("runpod", refusing=False)
            await asyncio.sleep(3 * MINUTE)  # or the bot would take two refusals for one

    async def file_host_outage(self) -> None:
        async with self._file_host_turn:
            self._note("outages of the file host")
            self._world.backends.files.down = True
            await asyncio.sleep(self._dice.uniform(5, 3 * MINUTE))
            self._world.backends.files.down = False

    async def _strike(
        self, wanted: Callable[[Message], bool], blow: Callable[[Replica], object]
    ) -> bool:
        """Hits the replica whose write Slack has just taken, before Slack replies."""
        struck = asyncio.Event()

        def observe(message: Message) -> None:
            replica = self._world.calling_replica()
            if replica and message.from_bot and wanted(message) and not struck.is_set():
                blow(replica)
                struck.set()

        self._slack.observers.append(observe)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(struck.wait(), AIM_FOR)
        self._slack.observers.remove(observe)
        return struck.is_set()

    async def _kill_at_random(self, within: float) -> None:
        replica = self._dice.choice(self._world.replicas)
        while True:
            while not replica.running:
                await asyncio.sleep(0.1)
            await asyncio.sleep(self._dice.uniform(0, within))
            if replica.running:
                replica.kill()
                self._note("kills at other times")
                return

    async def _keep_from_looking(self, seconds: float) -> None:
        with self._slack.bot_cannot_look():
            await asyncio.sleep(seconds)

    def _retire_channel(self) -> str:
        """People move to a new channel, leaving their jobs' threads in the old one."""
        channels = self._world.workload.channels
        old = channels.pop(self._dice.randrange(len(channels)))
        self._slack.closed.add(old)
        channels.append(self._slack.add_channel(f"work-after-{len(self._slack.closed)}"))
        return old

    def _note(self, what: str) -> None:
        self.tally[what] += 1
        self._world.note(what)


def _is_new(message: Message) -> bool:
    return not (message.edits or message.deleted or message.only_for)


def _is_edit(message: Message) -> bool:
    return bool(message.edits) and not message.deleted
