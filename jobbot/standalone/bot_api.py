"""Hands jobs to a running bot through its HTTP API."""

import asyncio
import json
from collections.abc import Mapping
from typing import Any

from jobbot.backends.wire import Exchange, Request
from jobbot.core.errors import Mistake, NeedsAdmin, TryLater
from jobbot.core.pacing import after_failures
from jobbot.net.client import BackendClient
from jobbot.settings import Settings

Json = dict[str, Any]

TRIES = 3


async def create_watch(
    settings: Settings, client: BackendClient, body: Mapping[str, str | None]
) -> Json:
    """The watch. Raises Mistake if the bot refuses, and NeedsAdmin if it cannot be reached."""
    if not settings.api_token:
        raise NeedsAdmin("JOBBOT_API_TOKEN is not set. Set it to the same value as on the bot.")
    for attempt in range(1, TRIES + 1):
        try:
            status, answer = await client.run(_create(settings, body))
            if status < 500 or attempt == TRIES:
                break
        except TryLater as fault:  # sending it twice does no harm
            if attempt == TRIES:
                advice = "Check that it is running, and JOBBOT_URL."
                raise NeedsAdmin(f"Cannot reach {settings.url}: {fault}. {advice}") from None
        await asyncio.sleep(after_failures(attempt))
    if "error" in answer:
        raise Mistake(str(answer["error"]))
    return answer


def _create(settings: Settings, body: Mapping[str, str | None]) -> Exchange[tuple[int, Json]]:
    headers = {"Authorization": f"Bearer {settings.api_token}", "Content-Type": "application/json"}
    url = f"{settings.url}/api/v1/watches"
    reply = yield Request("POST", url, headers, json.dumps(body).encode())
    answer = reply.json()
    is_ours = isinstance(answer, dict) and {"id", "error"} & answer.keys()
    if not is_ours or (reply.status >= 500 and reply.status != 503):  # 503 says what is down
        raise TryLater(f"HTTP {reply.status}")
    return reply.status, answer
