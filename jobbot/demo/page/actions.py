"""What the page can ask for. Each request becomes something that a person does in Slack."""

import re
from collections.abc import Mapping
from urllib.parse import quote

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ValidationError

from jobbot.demo.page.updates import Updates
from jobbot.demo.samples import SAMPLES, cause_storm, start_feed
from jobbot.demo.world import World
from jobbot.testing.slack import NotAcknowledged
from jobbot.testing.slack.wire import Refusal

COMMAND = "/jobstatus"
SHORTCUT = "watch_job"

_SHOWN_AS_IS = ("image/png", "image/jpeg", "image/gif", "video/", "audio/")
_SHOWN_AS_TEXT = ("text/", "application/json")

_LINKABLE = re.compile(
    r"""(?P<url>https?://[^\s<>"'`|]*[^\s<>"'`|.,;:!?)])|(?<![\w/])(?P<name>[@#][\w-]+)|[&<>]"""
)


class ByUser(BaseModel):
    """A request made as one of the demo's people."""

    user: str


class Typed(ByUser):
    """Text sent from a message box."""

    channel: str
    text: str
    thread: str | None = None


class Chosen(ByUser):
    """A message chosen for the shortcut."""

    message: str


class Pressed(Chosen):
    """A button pressed: the nth with this label."""

    label: str
    nth: int = 0


class Actions:
    """The handlers of the page's requests."""

    def __init__(self, world: World, updates: Updates) -> None:
        self._world, self._slack, self._updates = world, world.slack, updates

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/api/samples/{name}", self._launch),
            web.post("/api/storm", self._storm),
            web.post("/api/feed", self._feed),
            web.post("/api/send", self._send),
            web.post("/api/press", self._press),
            web.post("/api/shortcut", self._shortcut),
            web.post("/api/home", self._open_home),
            web.get("/files/{id}", self._download),
        ]

    async def _launch(self, request: web.Request) -> web.Response:
        words = SAMPLES[request.match_info["name"]].launch(self._world.backends)
        return web.json_response({"words": words})

    async def _storm(self, _: web.Request) -> web.Response:
        self._slack.in_background(cause_storm(self._world))
        return web.json_response({"channel": self._world.team_alerts})

    async def _feed(self, _: web.Request) -> web.Response:
        self._slack.in_background(start_feed(self._world))
        return web.json_response({"channel": self._world.studio})

    async def _send(self, request: web.Request) -> web.Response:
        typed = Typed.model_validate_json(await request.read())
        slack = self._slack
        user, channel = slack.users[typed.user].id, slack.channels[typed.channel].id
        text = as_delivered(typed.text.strip(), slack.names)
        if text.startswith("/"):
            await slack.command(user, channel, _command_words(text, typed.thread))
            return web.json_response({})
        said = slack.say(user, channel, text, typed.thread)
        if f"<@{slack.bot_user}>" in text:
            await slack.report_mention(said)
        return web.json_response({"ts": said.ts})

    async def _press(self, request: web.Request) -> web.Response:
        pressed = Pressed.model_validate_json(await request.read())
        message = self._updates.messages[pressed.message]
        await self._slack.press(pressed.user, message, pressed.label, pressed.nth)
        return web.json_response({})

    async def _shortcut(self, request: web.Request) -> web.Response:
        chosen = Chosen.model_validate_json(await request.read())
        await self._slack.shortcut(chosen.user, self._updates.messages[chosen.message], SHORTCUT)
        return web.json_response({})

    async def _open_home(self, request: web.Request) -> web.Response:
        opened = ByUser.model_validate_json(await request.read())
        await self._slack.open_home(self._slack.users[opened.user].id)
        return web.json_response({})

    async def _download(self, request: web.Request) -> web.Response:
        file = self._slack.files[request.match_info["id"]]
        # A result is untrusted, so only kinds that cannot run are opened in the browser.
        if file.mimetype.startswith(_SHOWN_AS_IS):
            return web.Response(body=file.data, content_type=file.mimetype)
        if file.mimetype.startswith(_SHOWN_AS_TEXT):
            return web.Response(body=file.data, content_type="text/plain", charset="utf-8")
        disposition = f"attachment; filename*=UTF-8''{quote(file.name, safe='')}"
        return web.Response(body=file.data, headers={"Content-Disposition": disposition})


def _command_words(text: str, thread: str | None) -> str:
    command, *words = text.split(maxsplit=1)
    if command.lower() != COMMAND:
        raise web.HTTPBadRequest(text=f"That is not a command here. Try {COMMAND} help.")
    if thread:
        raise web.HTTPBadRequest(
            text=f"Slack does not run {COMMAND} in threads. Write @jobbot and the same words."
        )
    return "".join(words)


@web.middleware
async def explain_failures(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Turn a failure into an error reply, whose text the page shows to the person."""
    try:
        return await handler(request)
    except ValidationError:
        raise web.HTTPBadRequest(text="The demo could not read that request.") from None
    except LookupError:
        raise web.HTTPNotFound(text="That is no longer here.") from None
    except NotAcknowledged as error:
        raise web.HTTPBadGateway(text=f"That failed because {error}.") from None
    except Refusal as refusal:
        raise web.HTTPBadGateway(text=f"Slack would refuse jobbot's answer: {refusal}.") from None


def as_delivered(typed: str, names: Mapping[str, str]) -> str:
    """Escape typed text and mark its links and mentions, as Slack does. `names` is by id."""
    controls = {"@here": "<!here>", "@channel": "<!channel>"}
    for slack_id, name in names.items():
        sigil = "@" if slack_id.startswith("U") else "#"
        controls[sigil + name] = f"<{sigil}{slack_id}>"

    def convert(found: re.Match[str]) -> str:
        if found["url"]:
            return f"<{_escape(found['url'])}>"
        return controls.get(found[0].lower()) or _escape(found[0])

    return _LINKABLE.sub(convert, typed)


def _escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
