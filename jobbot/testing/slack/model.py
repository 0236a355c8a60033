"""The stand-in's users, files, messages and channels."""

from dataclasses import dataclass, field
from enum import StrEnum

from jobbot.testing.slack import reading
from jobbot.testing.slack.wire import Json, walk

TEAM = "T0DEMO0001"
TEAM_DOMAIN = "demo"
TEAM_URL = f"https://{TEAM_DOMAIN}.slack.example/"
APP = "A0DEMO0001"
BOT = "B0DEMO0001"
BOT_USER = "U0JOBBOT01"
BOT_NAME = "jobbot"


@dataclass(frozen=True)
class User:
    """A person, or the bot."""

    id: str
    name: str
    tz: str = "UTC"
    team: str = TEAM
    email: str = ""
    admin: bool = False
    owner: bool = False


@dataclass(eq=False)
class File:
    """An upload, from the request for its URL onwards."""

    id: str
    name: str
    length: int
    title: str = ""
    alt_text: str = ""
    data: bytes = field(default=b"", repr=False)  # of a large file, only its start
    digest: str = field(default="", repr=False)  # the SHA-256 of all of it
    completed: bool = False
    mimetype: str = ""  # empty until Slack has processed the file
    shares: list["Message"] = field(default_factory=list, repr=False)

    @property
    def permalink(self) -> str:
        name = "".join(c if c.isalnum() or c in ".-" else "_" for c in self.name.lower())
        return f"{TEAM_URL}files/{BOT_USER}/{self.id}/{name}"


@dataclass(eq=False)
class Message:
    """A message, an ephemeral reply or a Home view. Edits change it in place."""

    channel: str  # empty for a Home view
    ts: str
    user: str
    text: str = ""
    blocks: list[Json] = field(default_factory=list, repr=False)
    thread_ts: str | None = None  # set on replies only
    metadata: Json | None = field(default=None, repr=False)
    edits: int = 0
    files: list[File] = field(default_factory=list, repr=False)
    broken: set[str] = field(default_factory=set, repr=False)  # images that cannot be seen
    pings: set[str] = field(default_factory=set, repr=False)  # as posted: edits notify nobody
    only_for: str | None = field(default=None, repr=False)
    deleted: bool = field(default=False, repr=False)
    readable_at: float = field(default=0.0, repr=False)
    names: reading.Names = field(default_factory=dict, repr=False)

    @property
    def from_bot(self) -> bool:
        return self.user == BOT_USER

    @property
    def shown_blocks(self) -> list[Json]:
        return self.blocks or reading.as_blocks(self.text)

    @property
    def reads(self) -> str:
        """The message as plain text, the way a person would read it."""
        return reading.words(self.shown_blocks, self.names)

    @property
    def links(self) -> list[str]:
        return reading.links(self.shown_blocks)

    @property
    def images(self) -> list[str]:
        """Each visible image's URL, or the id of its file."""
        sources = (
            node.get("image_url") or node["slack_file"].get("id") or node["slack_file"]["url"]
            for node in walk(self.blocks)
            if node.get("type") == "image"
        )
        return [source for source in sources if source not in self.broken]

    @property
    def buttons(self) -> list[str]:
        return [node["text"]["text"] for node in walk(self.blocks) if node.get("type") == "button"]


class Kind(StrEnum):
    """A kind of conversation, named as in the scopes that give access to it."""

    PUBLIC = "channels"
    PRIVATE = "groups"
    DIRECT = "im"


@dataclass(eq=False)
class Channel:
    """A channel or a direct conversation, with its messages."""

    id: str
    name: str
    kind: Kind
    has_bot: bool
    people: tuple[str, ...] = ()  # of a direct conversation
    archived: bool = False
    forbids_files: bool = False  # as a Slack Connect channel may
    shared_files: set[str] = field(default_factory=set)  # the ids of those that a post has shown
    by_ts: dict[str, Message] = field(default_factory=dict)
    top_level: list[Message] = field(default_factory=list)  # oldest first, as is each thread
    threads: dict[str, list[Message]] = field(default_factory=dict)


@dataclass
class Grid:
    """Enterprise Grid: which workspaces belong to which organization."""

    enterprise_of: dict[str, str] = field(default_factory=dict)  # by workspace
    wide_install: bool = False  # the app is installed for the whole organization

    def id_field(self, team: str) -> Json:
        """`enterprise_id`, which Slack leaves out for a workspace that is not on Grid."""
        return {"enterprise_id": self.enterprise_of[team]} if team in self.enterprise_of else {}

    def is_colleague(self, team: str) -> bool:
        return self.enterprise_of.get(team, team) == self.enterprise_of.get(TEAM, TEAM)
