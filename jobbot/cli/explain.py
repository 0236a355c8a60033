"""`jobbot status --explain`: one poll, with each request, its reply and how that was read."""

import json
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

from jobbot.backends.base import Backend, ExplainsPolls
from jobbot.backends.configured.contents import Kind, read_content
from jobbot.backends.extraction.values import clean
from jobbot.backends.wire import Exchange, Reply, Request
from jobbot.cli.terminal import say
from jobbot.core.errors import GiveUp, NeedsAdmin, TryLater
from jobbot.core.secrets import HIDDEN, SHORTEST_SECRET, Scrubber
from jobbot.core.snapshot import JobKey, Snapshot
from jobbot.core.sniff import sniff
from jobbot.core.text import clip, count
from jobbot.net.client import BackendClient
from jobbot.standalone.following import PollResult

MOST_LINES = 80
LONGEST_LINE = 240
MOST_ITEMS = 5  # of a list, so that a long one does not crowd out what follows it
DEEPEST = 12


class Explainer:
    """Polls a job once, and prints what is sent and received."""

    def __init__(self, client: BackendClient, secrets: Sequence[str]) -> None:
        self._client, self._scrubber = client, Scrubber(secrets)
        self._short_secrets = [secret for secret in secrets if len(secret) < SHORTEST_SECRET]

    async def poll(self, backend: Backend, key: JobKey) -> PollResult:
        try:
            snapshot = await self._client.run(self._printing(backend, key))
        except (TryLater, NeedsAdmin, GiveUp) as error:
            self._say(f"No snapshot: {error}")
            return PollResult(key, poll_error=error)
        if snapshot:
            self._say(f"Snapshot: {_shown_snapshot(snapshot)}")
        else:
            self._say(f"No snapshot: {backend.title} does not know this job.")
        return PollResult(key, snapshot)

    def _printing(self, backend: Backend, key: JobKey) -> Exchange[Snapshot | None]:
        """Wrap a backend's poll so that it prints each request and reply."""
        if isinstance(backend, ExplainsPolls):
            exchange = backend.poll_aloud(key, lambda reason: self._say(f"Why: {reason}"))
        else:
            self._say(f"{backend.title} is built in, so its own code reads these replies.")
            exchange = backend.poll(key)
        try:
            request = next(exchange)
            while True:
                self._say(*(f"> {self._masked(line)}" for line in _shown_request(request)))
                reply = yield request
                self._say(*(f"< {line}" for line in _shown_reply(reply)))
                request = exchange.send(reply)
        except StopIteration as finished:
            snapshot: Snapshot | None = finished.value
            return snapshot

    def _masked(self, text: str) -> str:
        """Hide every secret in a request, even one too short for the scrubber."""
        text = self._scrubber.text(text)
        for secret in self._short_secrets:
            text = text.replace(secret, HIDDEN).replace(quote(secret, safe=""), HIDDEN)
        return text

    def _say(self, *lines: str) -> None:
        say(self._scrubber.text("\n".join(lines)))


def _shown_request(request: Request) -> Iterator[str]:
    yield f"{request.method} {request.url}"
    yield from (f"{name}: {value}" for name, value in request.headers.items())
    yield from (request.body or b"").decode(errors="replace").splitlines()


def _shown_reply(reply: Reply) -> Iterator[str]:
    about = [
        f"HTTP {reply.status}",
        reply.headers.get("content-type"),
        count(len(reply.body), "byte"),
    ]
    yield ", ".join(filter(None, about))
    if "location" in reply.headers:
        yield f"location: {reply.headers['location']}"
    content = read_content(reply)
    if content.kind is Kind.FILE:
        text = f"(a .{sniff(reply.body)[1]} file)"
    elif content.kind is Kind.JSON:
        text = json.dumps(_abridged(content.document), indent=2, ensure_ascii=False)
    else:
        text = clean(reply.body[: MOST_LINES * LONGEST_LINE].decode(errors="replace"))
    lines = text.splitlines()
    yield from (clip(line, LONGEST_LINE) for line in lines[:MOST_LINES])
    if len(lines) > MOST_LINES:
        yield "… and more"


def _shown_snapshot(snapshot: Snapshot) -> str:
    fields = snapshot.model_dump(mode="json", exclude_defaults=True)
    return json.dumps(fields, ensure_ascii=False)


def _abridged(value: Any, depth: int = 0) -> Any:
    """Shorten long texts, long lists and deep nesting in parsed JSON."""
    if isinstance(value, str):
        return clip(clean(value), LONGEST_LINE)
    if isinstance(value, dict | list) and depth == DEEPEST:
        return "…"
    if isinstance(value, dict):
        return {clean(name): _abridged(item, depth + 1) for name, item in value.items()}
    if isinstance(value, list):
        rest = [f"… {len(value) - MOST_ITEMS:,} more"] if len(value) > MOST_ITEMS else []
        return [_abridged(item, depth + 1) for item in value[:MOST_ITEMS]] + rest
    return value
