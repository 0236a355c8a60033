"""Enterprise Grid: which workspaces belong to which organization."""

from dataclasses import dataclass, field

from jobbot.testing.slack.model import TEAM
from jobbot.testing.slack.wire import Json


@dataclass
class Grid:
    enterprise_of: dict[str, str] = field(default_factory=dict)  # by workspace
    wide_install: bool = False  # the app is installed for the whole organization

    def id_field(self, team: str) -> Json:
        """`enterprise_id`, which Slack leaves out for a workspace that is not on Grid."""
        return {"enterprise_id": self.enterprise_of[team]} if team in self.enterprise_of else {}

    def is_colleague(self, team: str) -> bool:
        return self.enterprise_of.get(team, team) == self.enterprise_of.get(TEAM, TEAM)
