"""Ways to break the bot. Each is called in the bot's own process, before it starts."""

import itertools

from jobbot.alerts import recoveries, rules
from jobbot.core.errors import TryLater
from jobbot.core.job import Missing
from jobbot.polling.poll_state import PollState
from jobbot.slack.api import SlackApi
from jobbot.slack.outbox.composer import Composer
from jobbot.slack.outbox.post_lookup import PostLookup


def never_look_in_history():
    async def no_copies(*_):
        return []

    PostLookup.copies_of = no_copies


def drop_some_messages_and_believe_any_error():
    compose, observation, serial = Composer.compose, PollState.observation, itertools.count(1)

    async def forgetful(composer, message):
        dropped = not message.ts and next(serial) % 4 == 0
        return None if dropped else await compose(composer, message)

    def credulous(job, answer, *args, **kwargs):
        seen = observation(job, answer, *args, **kwargs)
        return Missing(final=True) if isinstance(answer, TryLater) else seen

    Composer.compose, PollState.observation = forgetful, credulous


def drop_repeat_and_swap_pictures():
    call, serial, first = SlackApi.call, itertools.count(), []

    def spoiled(block):
        if "slack_file" not in block:
            return [block]
        first[:] = first or [block]
        return [[], [block, block], first, [block]][next(serial) % 4]

    async def careless(api, method, **arguments):
        if method == "chat.postMessage" and arguments.get("blocks"):
            arguments["blocks"] = [new for old in arguments["blocks"] for new in spoiled(old)]
        return await call(api, method, **arguments)

    SlackApi.call = careless


def tell_recoveries_twice():
    tell = recoveries._tell

    async def twice(*args):
        await tell(*args)
        await tell(*args)

    recoveries._tell, rules.RECOVERY_WAIT = twice, 30
