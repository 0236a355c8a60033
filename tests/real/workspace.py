"""`jobbot run` in a workspace of vercel-labs/emulate, a Slack emulator that others wrote."""

import contextlib
import io
import json
import sys
import time
import uuid
from pathlib import Path
from urllib.parse import urlencode

import httpx
from PIL import Image
from slack_sdk import WebClient
from slack_sdk.signature import SignatureVerifier

from jobbot.slack.manifest import SCOPES
from tests.real.processes import free_port, process, wait_for, wait_for_port

PROGRAMS = Path(sys.prefix, "emulator/node_modules/.bin")  # `make test-real` installs them
TEAM, USER = "T000000001", "U000000001"  # the emulator starts with these
BOT_TOKEN, USER_TOKEN, SIGNING_SECRET = "xoxb-emulated", "xoxp-emulated", "emulated-secret"
APP = {"app_id": "A000000001", "bot_id": "B000000002", "bot_user_id": "U000000002"}
SEED = {
    "strict_scopes": True,  # the bot may do only what its manifest asks for
    "oauth_apps": [APP | {"name": "jobbot", "client_id": "1.2", "client_secret": "unused"}],
    "tokens": [
        APP | {"token": BOT_TOKEN, "type": "bot", "user_id": APP["bot_user_id"], "scopes": SCOPES},
        {"token": USER_TOKEN, "type": "user", "user_id": USER},
    ],
}


@contextlib.contextmanager
def bot_in_workspace(folder, **settings):
    slack_port, bot_port = free_port(), free_port()
    slack_url, bot_url = f"http://127.0.0.1:{slack_port}", f"http://127.0.0.1:{bot_port}"
    slack_log, bot_log = folder / "emulator.log", folder / "jobbot.log"
    (folder / "seed.json").write_text(json.dumps({"slack": SEED}))
    emulate = [PROGRAMS / "node", PROGRAMS / "emulate", "start", "--service=slack"]
    emulate += ["--seed=seed.json", f"--port={slack_port}", f"--base-url={slack_url}"]
    settings |= {
        "SLACK_API_URL": f"{slack_url}/api/",
        "SLACK_BOT_TOKEN": BOT_TOKEN,
        "SLACK_SIGNING_SECRET": SIGNING_SECRET,
        "JOBBOT_PORT": str(bot_port),
    }
    with process(emulate, slack_log) as emulator:
        wait_for_port(slack_port, emulator, slack_log)
        with process([sys.executable, "-m", "jobbot", "run"], bot_log, settings) as bot:
            wait_for_port(bot_port, bot, bot_log)
            yield Workspace(slack_url, bot_url, bot_log, settings)


class Workspace:
    def __init__(self, slack_url, bot_url, bot_log, settings):
        self.user = WebClient(USER_TOKEN, base_url=f"{slack_url}/api/")
        self._response_url = f"{slack_url}/services/{TEAM}/{APP['bot_id']}/any"  # posts to #general
        self.bot_url, self.bot_log, self.settings = bot_url, bot_log, settings
        self.last_answer = ""  # the body of the latest command's acknowledgement

    def new_channel(self):
        return self.user.conversations_create(name=uuid.uuid4().hex)["channel"]["id"]

    def command(self, text):
        """Type /jobstatus in a new channel. The emulator has no commands, so this signs its own."""
        channel = self.new_channel()
        form = {"team_id": TEAM, "user_id": USER, "channel_id": channel}
        form["response_url"] = self._response_url
        self.last_answer = self._deliver(form | {"command": "/jobstatus", "text": text}).text
        return Thread(self.user, channel)

    def press(self, thread, message, label):
        """Press a button. The emulator has none either."""
        elements = [each for block in message["blocks"] for each in block.get("elements", [])]
        (button,) = [e for e in elements if e["type"] == "button" and e["text"]["text"] == label]
        payload = {
            "type": "block_actions",
            "team": {"id": TEAM},
            "user": {"id": USER, "team_id": TEAM},
            "channel": {"id": thread.channel},
            "message": message,
            "actions": [button],
            "response_url": self._response_url,
        }
        self._deliver({"payload": json.dumps(payload)})

    def _deliver(self, form):
        body, now = urlencode(form), str(int(time.time()))
        signature = SignatureVerifier(SIGNING_SECRET).generate_signature(timestamp=now, body=body)
        headers = {
            "Content-Type": "application/x-www-form-urlencoded",
            "X-Slack-Request-Timestamp": now,
            "X-Slack-Signature": signature,
        }
        url = f"{self.bot_url}/slack/events"
        return httpx.post(url, content=body, headers=headers, trust_env=False).raise_for_status()


class Thread:
    """The card in a channel and its replies, as the person who asked reads them."""

    def __init__(self, user, channel, about=""):
        self._user, self.channel, self._about = user, channel, about

    def of(self, job):
        """The thread of one job, in a channel that has several."""
        return Thread(self._user, self.channel, about=job[:8])

    def card(self):
        (card,) = wait_for(lambda: [m for m in self._messages() if self._about in m["text"]])
        return card

    def _messages(self):
        return self._user.conversations_history(channel=self.channel)["messages"]

    def replies(self):
        thread = self._user.conversations_replies(channel=self.channel, ts=self.card()["ts"])
        return thread["messages"][1:]

    def ending(self):
        """Wait for the one reply that mentions the person."""
        (ending,) = wait_for(lambda: [r for r in self.replies() if f"<@{USER}>" in r["text"]])
        return ending

    def pictures(self):
        """Download the pictures that the ending shows."""
        blocks = self.ending()["blocks"]
        return [self._picture(b["slack_file"]["id"]) for b in blocks if b["type"] == "image"]

    def _picture(self, file_id):
        # Slack shares a file that a message shows. The emulator leaves it to its uploader.
        uploader = WebClient(BOT_TOKEN, base_url=self._user.base_url)
        url = uploader.files_info(file=file_id)["file"]["url_private"]
        reply = httpx.get(url, headers={"Authorization": f"Bearer {BOT_TOKEN}"}, trust_env=False)
        return Image.open(io.BytesIO(reply.raise_for_status().content))


def words(message):
    """A message's text and blocks, as one string to search."""
    return json.dumps([message["text"], message.get("blocks")], ensure_ascii=False)
