"""Declares each setting, with its variable and its default, and loads them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from jobbot.backends.configured import ConfigFile, is_secret, misplaced_keys
from jobbot.backends.registry import Backends
from jobbot.commands import RESERVED, YIELDING
from jobbot.core.decoding import decode
from jobbot.core.errors import NeedsAdmin
from jobbot.core.names import normalize
from jobbot.settings import kinds
from jobbot.settings.environment import NETWORK_VARIABLES, Environment
from jobbot.settings.mistakes import find_mistakes, is_reference
from jobbot.store.drivers.location import passwords_in

FIND_BOT_TOKEN = "Copy the xoxb- token from your Slack app's OAuth & Permissions page."
FIND_APP_TOKEN = (
    "Make an xapp- token with the scope connections:write "
    "on your Slack app's Basic Information page."
)


class Settings(BaseSettings):
    """What the operator has set. .env.example explains each variable."""

    model_config = SettingsConfigDict(
        frozen=True, case_sensitive=True, validate_default=False, arbitrary_types_allowed=True
    )

    slack_bot_token: kinds.Token = Field("", alias="SLACK_BOT_TOKEN", repr=False)
    slack_app_token: kinds.Token = Field("", alias="SLACK_APP_TOKEN", repr=False)
    slack_signing_secret: kinds.Token = Field("", alias="SLACK_SIGNING_SECRET", repr=False)
    slack_base_url: kinds.BaseUrl = Field("https://slack.com/api", alias="SLACK_API_URL")
    host: kinds.Host = Field("127.0.0.1", alias="JOBBOT_HOST")
    port: kinds.Port = Field(8080, alias="JOBBOT_PORT")  # 0 for any free port
    public_url: kinds.BaseUrl = Field("", alias="JOBBOT_URL")
    database: kinds.Location = Field("jobbot.db", alias="JOBBOT_DATABASE", repr=False)
    config_path: kinds.Location = Field("", alias="JOBBOT_CONFIG")
    admins: kinds.UserIds = Field(frozenset(), alias="JOBBOT_ADMINS")
    allow_users: kinds.UserIds = Field(frozenset(), alias="JOBBOT_ALLOW_USERS")
    allow_channels: kinds.ChannelIds = Field(frozenset(), alias="JOBBOT_ALLOW_CHANNELS")
    keep_days: kinds.Days = Field(30, alias="JOBBOT_KEEP_DAYS")
    copy_results: kinds.Switch = Field(True, alias="JOBBOT_COPY_RESULTS")
    media_allow_hosts: kinds.Hosts = Field(frozenset(), alias="JOBBOT_MEDIA_ALLOW_HOSTS")
    media_max_bytes: kinds.Megabytes = Field(100 * kinds.MEGABYTE, alias="JOBBOT_MEDIA_MAX_MB")
    api_token: kinds.Token = Field("", alias="JOBBOT_API_TOKEN", repr=False)
    hook_secret: kinds.Token = Field("", alias="JOBBOT_HOOK_SECRET", repr=False)
    log_level: kinds.LogLevel = Field("INFO", alias="JOBBOT_LOG_LEVEL")
    log_format: kinds.LogFormat = Field("text", alias="JOBBOT_LOG_FORMAT")

    # These have no variable of their own.
    backends: Backends = Field(Backends(()), repr=False)
    warnings: tuple[str, ...] = ()  # likely mistakes that do not stop the bot, a line each
    no_dotenv: str = ""  # a sentence that says so, if .env was not found
    proxy_passwords: tuple[str, ...] = Field((), repr=False)

    @classmethod
    def load(cls) -> Self:
        """Read the environment and `.env`. Raises NeedsAdmin for the first wrong setting."""
        environment = Environment.read()
        environment.export_network_variables()
        return cls._from(environment)

    @classmethod
    def from_env(cls, env: Mapping[str, str]) -> Self:
        """Read only these variables. Raises NeedsAdmin for the first wrong setting."""
        return cls._from(Environment(env))

    @classmethod
    def settings_customise_sources(
        cls, *_: Any, **sources: Any
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """Take only what is passed in, so that the demo never sees the operator's variables."""
        return (sources["init_settings"],)

    @classmethod
    def _from(cls, environment: Environment) -> Self:
        variables = _Variables(environment.values)
        warnings: list[str] = []
        try:
            settings = cls._validated(variables)
            config = _read_config(settings.config_path) if settings.config_path else None
            warnings += misplaced_keys(config) if config else ()
            backends = Backends.from_env(variables, config)
        except NeedsAdmin as error:
            warnings += find_mistakes(environment, variables.asked_for)
            raise _explained(str(error), warnings) from None
        warnings += find_mistakes(environment, variables.asked_for)
        warnings += (
            f"The backend {each.word} hides the command of that name. Rename it to have both."
            for each in backends.aliases
            if normalize(each.word) in YIELDING
        )
        if environment.no_dotenv and not backends.on:
            warnings.append(f"No backend's key is set. {environment.no_dotenv}")
        proxies = (environment.values.get(name, "") for name in NETWORK_VARIABLES)
        return settings.model_copy(
            update={
                "backends": backends,
                "warnings": tuple(warnings),
                "no_dotenv": environment.no_dotenv,
                "proxy_passwords": tuple(each for url in proxies for each in passwords_in(url)),
            }
        )

    @classmethod
    def _validated(cls, variables: Mapping[str, str]) -> Self:
        given: dict[str, Any] = {name: value for name in _FIELDS if (value := variables.get(name))}
        try:
            return cls(**given)
        except ValidationError as error:
            # pydantic's own message repeats the value, which may be a misplaced key.
            name = str(error.errors()[0]["loc"][0])
            raise NeedsAdmin(f"{name} must be {_FIELDS[name].description}.") from None

    @property
    def slack_api_url(self) -> str:
        return f"{self.slack_base_url}/"

    @property
    def url(self) -> str:
        """Where other programs reach this bot, with no slash at the end."""
        return self.public_url or self.local_url

    @property
    def local_url(self) -> str:
        """Where a program on this machine reaches this bot."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}"

    @property
    def json_logs(self) -> bool:
        return self.log_format == "json"

    @property
    def secrets(self) -> list[str]:
        """Every value that must be kept out of Slack, logs and the database."""
        slack = (self.slack_bot_token, self.slack_app_token, self.slack_signing_secret)
        passwords = (*passwords_in(self.database), *self.proxy_passwords)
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
            raise self.not_set("SLACK_BOT_TOKEN", FIND_BOT_TOKEN)
        if bot.startswith(("xapp-", "xoxp-")):
            raise NeedsAdmin(f"SLACK_BOT_TOKEN holds another kind of token. {FIND_BOT_TOKEN}")
        if app.startswith("xox"):
            raise NeedsAdmin(f"SLACK_APP_TOKEN holds another kind of token. {FIND_APP_TOKEN}")
        if not app and not self.slack_signing_secret:
            over_http = "To take Slack's requests over HTTP instead, set SLACK_SIGNING_SECRET."
            raise self.not_set("SLACK_APP_TOKEN", f"{FIND_APP_TOKEN} {over_http}")

    def not_set(self, variable: str, advice: str) -> NeedsAdmin:
        """The error for a required variable, with anything that may explain why it is unset."""
        return _explained(f"{variable} is not set. {advice} {self.no_dotenv}", self.warnings)


_FIELDS = {field.alias: field for field in Settings.model_fields.values() if field.alias}


class _Variables(dict[str, str]):
    """The variables. It records each name that is read, so that we know which backends use."""

    def __init__(self, values: Mapping[str, str]) -> None:
        # Anyone could guess the token "${CI_TOKEN}", so it counts as unset.
        super().__init__(
            (name, value)
            for name, value in values.items()
            if not (is_reference(value) and _holds_a_secret(name))
        )
        self.asked_for: list[str] = []

    def get(self, name: str, default: Any = None) -> Any:
        self.asked_for.append(name)
        return super().get(name, default)


def _holds_a_secret(name: str) -> bool:
    return name.endswith(("_TOKEN", "_SECRET")) if name in _FIELDS else is_secret(name)


def _explained(error: str, warnings: Iterable[str]) -> NeedsAdmin:
    """Make the error, with any warnings about the variable or file that it starts with."""
    subject = error.split()[0]
    return NeedsAdmin(" ".join([error.strip(), *(each for each in warnings if subject in each)]))


def _read_config(path: str) -> ConfigFile:
    try:
        text = decode(Path(path).expanduser().read_bytes())
        return ConfigFile(path, text, RESERVED)
    except OSError as error:
        raise NeedsAdmin(
            f"Cannot read {path} ({error.strerror}). Set JOBBOT_CONFIG to a TOML file, or unset it."
        ) from None
