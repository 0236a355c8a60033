"""Everything an operator can set, read from the environment and checked once."""

import codecs
import io
import math
import os
import re
from collections.abc import Mapping
from ipaddress import ip_address
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from dotenv.parser import parse_stream
from pydantic import BaseModel, Field

from jobbot.backends.configured import ConfigFile
from jobbot.backends.registry import Backends
from jobbot.core.errors import NeedsAdmin

MEGABYTE = 1024 * 1024

_LOG_LEVELS = ("DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL")
_ON, _OFF = ("1", "true", "yes", "on"), ("0", "false", "no", "off")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200c\u200d\u2060\ufeff"))
_CURLY_QUOTED = re.compile(r"^([^=\n]*=[^\S\n]*)[“”„‘’](.*?)[“”‘’](?=\s|$)", re.MULTILINE)


class Settings(BaseModel, frozen=True, arbitrary_types_allowed=True):
    slack_bot_token: str = Field(repr=False)
    slack_app_token: str = Field(repr=False)
    slack_signing_secret: str = Field(repr=False)
    slack_api_url: str  # ends in a slash
    host: str
    port: int  # 0 for any free port
    url: str  # where other programs reach this bot, with no slash at the end
    database: str = Field(repr=False)
    admins: frozenset[str]
    allow_users: frozenset[str]
    allow_channels: frozenset[str]
    keep_days: int
    copy_results: bool
    media_allow_hosts: frozenset[str]
    media_max_bytes: int
    api_token: str = Field(repr=False)
    hook_secret: str = Field(repr=False)
    log_level: str
    json_logs: bool
    backends: Backends = Field(repr=False)
    warnings: tuple[str, ...] = ()  # likely mistakes that do not stop the bot, a line each

    @classmethod
    def load(cls) -> Self:
        """Read the environment and `.env`. Raises NeedsAdmin for the first wrong setting."""
        return cls.from_env(read_environment())

    @classmethod
    def from_env(cls, env: Mapping[str, str]) -> Self:
        """Raises NeedsAdmin for the first wrong setting."""
        read = _Variables(env)
        host, port = read.host("JOBBOT_HOST", "127.0.0.1"), read.port("JOBBOT_PORT", 8080)
        return cls(
            slack_bot_token=read.token("SLACK_BOT_TOKEN"),
            slack_app_token=read.token("SLACK_APP_TOKEN"),
            slack_signing_secret=read.token("SLACK_SIGNING_SECRET"),
            slack_api_url=read.url("SLACK_API_URL", "https://slack.com/api") + "/",
            host=host,
            port=port,
            url=read.url("JOBBOT_URL", _own_url(host, port)),
            database=read.path("JOBBOT_DATABASE", "jobbot.db"),
            admins=read.user_ids("JOBBOT_ADMINS"),
            allow_users=read.user_ids("JOBBOT_ALLOW_USERS"),
            allow_channels=read.channel_ids("JOBBOT_ALLOW_CHANNELS"),
            keep_days=read.days("JOBBOT_KEEP_DAYS", 30),
            copy_results=read.switch("JOBBOT_COPY_RESULTS", default=True),
            media_allow_hosts=read.hosts("JOBBOT_MEDIA_ALLOW_HOSTS"),
            media_max_bytes=read.megabytes("JOBBOT_MEDIA_MAX_MB", 100),
            api_token=read.token("JOBBOT_API_TOKEN"),
            hook_secret=read.token("JOBBOT_HOOK_SECRET"),
            log_level=read.log_level("JOBBOT_LOG_LEVEL", "INFO"),
            json_logs=read.choice("JOBBOT_LOG_FORMAT", "text", "json") == "json",
            backends=Backends.from_env(read.values, read.config_file("JOBBOT_CONFIG")),
        )

    @property
    def secrets(self) -> list[str]:
        slack = (self.slack_bot_token, self.slack_app_token, self.slack_signing_secret)
        passwords = re.findall(r"://[^:]*:(.*)@", self.database)
        every = (*slack, self.api_token, self.hook_secret, *passwords, *self.backends.secrets)
        return [secret for secret in every if secret]

    def require_slack(self) -> None:
        """Raises NeedsAdmin unless the bot could both post to Slack and hear from it."""
        bot, app = self.slack_bot_token, self.slack_app_token
        if bot.startswith("xapp-") and app.startswith("xoxb-"):
            raise NeedsAdmin(
                "SLACK_BOT_TOKEN and SLACK_APP_TOKEN are swapped: "
                "the bot token starts with xoxb-, and the app token with xapp-."
            )
        if not bot:
            raise NeedsAdmin(f"SLACK_BOT_TOKEN is not set. {FIND_BOT_TOKEN}")
        if bot.startswith(("xapp-", "xoxp-")):
            raise NeedsAdmin(f"SLACK_BOT_TOKEN holds another kind of token. {FIND_BOT_TOKEN}")
        if app.startswith("xox"):
            raise NeedsAdmin(f"SLACK_APP_TOKEN holds another kind of token. {FIND_APP_TOKEN}")
        if not app and not self.slack_signing_secret:
            raise NeedsAdmin(
                f"SLACK_APP_TOKEN is not set. {FIND_APP_TOKEN} "
                "To take Slack's requests over HTTP instead, set SLACK_SIGNING_SECRET."
            )


FIND_BOT_TOKEN = "Copy the xoxb- token from your Slack app's OAuth & Permissions page."
FIND_APP_TOKEN = (
    "Make an xapp- token with the scope connections:write "
    "on your Slack app's Basic Information page."
)


class _Variables:
    """One method per kind of value. No error repeats a value, which may be a misplaced key."""

    def __init__(self, env: Mapping[str, str]) -> None:
        cleaned = {name: value.translate(_INVISIBLE).strip() for name, value in env.items()}
        self.values = {name: value for name, value in cleaned.items() if value}

    def token(self, name: str) -> str:
        value = self.values.get(name, "")
        if not (value.isascii() and value.isprintable()) or " " in value:
            raise NeedsAdmin(f"{name} holds a space or an unusual character. Copy it again.")
        if value.startswith(("'", '"')):
            raise NeedsAdmin(f"{name} starts with a quotation mark. Set it without quotes.")
        return value

    def url(self, name: str, default: str) -> str:
        value = self.values.get(name, default)
        if not _is_base_url(value):
            raise NeedsAdmin(f"{name} must be an http:// or https:// address, such as {default}.")
        return value.rstrip("/")

    def host(self, name: str, default: str) -> str:
        host = _host(self.values.get(name, default))
        if not host:
            raise NeedsAdmin(f"{name} must be a host name or address alone, such as {default}.")
        return host

    def hosts(self, name: str) -> frozenset[str]:
        hosts = frozenset(map(_host, self._items(name)))
        if "" in hosts:
            raise NeedsAdmin(
                f"{name} must list host names or addresses with no scheme, port or wildcard, "
                "such as files.internal,10.0.0.5."
            )
        return hosts

    def port(self, name: str, default: int) -> int:
        value = self.values.get(name, str(default))
        if not re.fullmatch(r"[0-9]{1,5}", value) or int(value) > 65535:
            raise NeedsAdmin(f"{name} must be a number from 0 to 65535, such as {default}.")
        return int(value)

    def path(self, name: str, default: str) -> str:
        value = self.values.get(name, default)
        if re.search(r"[\x00-\x1f]", value):
            raise NeedsAdmin(
                f"{name} holds a control character. In .env, put a path with backslashes "
                "in single quotes."
            )
        return value

    def config_file(self, name: str) -> ConfigFile | None:
        path = self.path(name, "")
        try:
            return ConfigFile(path, _decode(Path(path).expanduser().read_bytes())) if path else None
        except OSError as error:
            raise NeedsAdmin(
                f"Cannot read {path} ({error.strerror}). Set {name} to a TOML file, or unset it."
            ) from None

    def user_ids(self, name: str) -> frozenset[str]:
        ids = frozenset(self._items(name))
        if not all(re.fullmatch(r"[UW][A-Z0-9]+", user_id) for user_id in ids):
            raise NeedsAdmin(
                f"{name} must list Slack user ids, such as U012AB3CD,U045EF6GH. "
                "A person's profile menu has Copy member ID."
            )
        return ids

    def channel_ids(self, name: str) -> frozenset[str]:
        ids = frozenset(self._items(name))
        if not all(re.fullmatch(r"[CGD][A-Z0-9]+", channel_id) for channel_id in ids):
            raise NeedsAdmin(
                f"{name} must list Slack channel ids, such as C012AB3CD,C045EF6GH. "
                "A channel's id is at the foot of its details."
            )
        return ids

    def days(self, name: str, default: int) -> int:
        value = self.values.get(name, str(default))
        if not re.fullmatch(r"[0-9]{1,5}", value) or not int(value):
            raise NeedsAdmin(f"{name} must be a whole number of days above 0, such as {default}.")
        return int(value)

    def choice(self, name: str, default: str, *others: str) -> str:
        value = self.values.get(name, default).lower()
        if value not in (default, *others):
            raise NeedsAdmin(f"{name} must be {' or '.join((default, *others))}.")
        return value

    def switch(self, name: str, *, default: bool) -> bool:
        value = self.values.get(name, str(default)).lower()
        if value not in _ON + _OFF:
            raise NeedsAdmin(f"{name} must be on or off.")
        return value in _ON

    def megabytes(self, name: str, default: int) -> int:
        value = self.values.get(name, str(default))
        found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)\s*(?:MB)?", value, re.IGNORECASE)
        if not found or not float(found[1]):
            raise NeedsAdmin(f"{name} must be a number of megabytes above 0, such as {default}.")
        return math.ceil(float(found[1]) * MEGABYTE)

    def log_level(self, name: str, default: str) -> str:
        value = self.values.get(name, default).upper()
        level = "WARNING" if value == "WARN" else value
        if level not in _LOG_LEVELS:
            raise NeedsAdmin(f"{name} must be one of {', '.join(_LOG_LEVELS).lower()}.")
        return level

    def _items(self, name: str) -> list[str]:
        return re.findall(r"[^\s,;]+", self.values.get(name, ""))


def _host(text: str) -> str:
    """The one spelling of a host name or address; empty if it is neither."""
    try:
        return str(ip_address(text.removeprefix("[").removesuffix("]")))
    except ValueError:
        return text.lower().rstrip(".") if re.fullmatch(r"[\w-]+(\.[\w-]+)*\.?", text) else ""


def _is_base_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        _ = parts.port  # reading it checks it
    except ValueError:
        return False
    plain = not re.search(r"[\s?#@]", text)
    return plain and parts.scheme in ("http", "https") and bool(parts.hostname)


def _own_url(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def read_environment() -> dict[str, str]:
    """The real environment, and for what it leaves unset, `.env` in the working directory."""
    try:
        saved = parse_dotenv(Path(".env").read_bytes())
    except (FileNotFoundError, IsADirectoryError):  # some people call their virtualenv .env
        saved = {}
    except OSError as error:
        raise NeedsAdmin(f"Cannot read .env ({error.strerror}). Check its permissions.") from None
    return saved | {name: value for name, value in os.environ.items() if value.strip()}


def parse_dotenv(data: bytes) -> dict[str, str]:
    """Values are taken as written: a `$` in a key is not the start of a variable."""
    text = re.sub(r"\r\n?", "\n", _decode(data)).translate(_INVISIBLE)
    values = {}
    for name, value, (source, line), failed in parse_stream(
        io.StringIO(_CURLY_QUOTED.sub(r"\1'\2'", text))
    ):
        if name and value is not None and name.isprintable():
            values[name] = value
        elif name or failed:
            line += source.removesuffix(source.lstrip()).count("\n")  # blank lines before it
            raise NeedsAdmin(
                f"Cannot read line {line} of .env. Write it as NAME=value with any quotes closed, "
                "or start it with # to make it a comment."
            )
    return values


def _decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")  # what Notepad calls ANSI
