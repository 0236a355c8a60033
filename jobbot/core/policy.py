"""The operator's choices about who may use the bot, and what it keeps."""

from dataclasses import dataclass

from jobbot.core.errors import Mistake
from jobbot.core.watch import Asker


@dataclass(frozen=True)
class Policy:
    """The settings that the tracker enforces."""

    admins: frozenset[str] = frozenset()
    copying: bool = True
    keep_days: float = 30
    allowed_users: frozenset[str] = frozenset()  # empty for everyone
    allowed_channels: frozenset[str] = frozenset()

    def admit(self, asker: Asker) -> None:
        """Raise Mistake if this person or channel may not use the bot."""
        users = self.allowed_users and self.allowed_users | self.admins
        if asker.user and users and asker.user not in users:
            raise Mistake(
                "jobbot is limited to certain people.",
                hint="An admin can add a person to JOBBOT_ALLOW_USERS.",
                field="user",
            )
        if asker.channel and self.allowed_channels and asker.channel not in self.allowed_channels:
            raise Mistake(
                "jobbot is limited to certain channels.",
                hint="An admin can add a channel to JOBBOT_ALLOW_CHANNELS.",
                field="channel",
            )
