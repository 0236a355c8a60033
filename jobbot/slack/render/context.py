"""Names and links that depend on the workspace and on its backends."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from jobbot.backends.registry import Backends
from jobbot.core.snapshot import JobKey
from jobbot.core.text import count
from jobbot.core.watch import Watch
from jobbot.slack.render.blocks import inline, link, literal
from jobbot.slack.render.phrases import COMMAND, short


@dataclass(frozen=True)
class RenderContext:
    """What wording needs to know beyond the message itself."""

    backends: Backends
    workspace_url: str
    now: float
    names: Mapping[str, str] = field(default_factory=dict)  # display names, by user id

    def title(self, key: JobKey) -> str:
        return inline(self.backends.title(key.backend), 60)

    def job(self, key: JobKey) -> str:
        return f"{self.title(key)} job {short(key)}"

    def batch(self, watch: Watch, size: int) -> str:
        """Such as "3 RunPod jobs". The backend is left out unless it is one, and known."""
        unknown = watch.mixed or (watch.bare and watch.open)
        return count(size, "job" if unknown else f"{self.title(watch.first)} job")

    def person(self, user: str) -> str:
        """Link to a person without pinging them."""
        name = inline(self.names.get(user, "").replace("|", " "), 80) or user
        return link(f"{self.workspace_url}team/{user}", name)

    def thread(self, watch: Watch, label: str = "thread") -> str:
        """A link to the watch's card, or to its channel until the card is posted."""
        url = f"{self.workspace_url}archives/{watch.channel}"
        if watch.card_ts:
            url += f"/p{watch.card_ts.replace('.', '')}"
        if watch.card_ts and watch.thread:
            url += f"?thread_ts={watch.thread}&cid={watch.channel}"
        return link(url, label) if watch.channel else ""

    def command_for(self, key: JobKey) -> str:
        """The command that watches this job, for a person to copy."""
        return literal(f"{COMMAND} {self.backends.words_for(key)}", 500)
