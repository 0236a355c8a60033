"""Remember which Slack events were handled, since Slack may deliver one again."""

from hashlib import sha256

from jobbot.store.change import Context


class Receipts:
    """The set of handled events."""

    def __init__(self, context: Context) -> None:
        self._context = context

    async def has(self, event: str) -> bool:
        return await self._context.store.read.receipts.has(_key(event))

    async def add(self, event: str) -> None:
        async with self._context.change() as change:
            await change.db.receipts.add(_key(event), change.now)


def _key(event: str) -> str:
    """Hash the event, since its text may hold a pasted key."""
    return sha256(event.encode(errors="replace")).hexdigest()[:32]
