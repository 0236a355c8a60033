"""The variables that one backend's table names: which are unset, and which are secrets."""

import re
from collections.abc import Mapping

from jobbot.backends.variables import read_base_url
from jobbot.core.errors import NeedsAdmin

# Secrets are blanked out of replies, which would break any link that held a host or an account.
_NOT_SECRET = re.compile(
    r"(^|_)(URL|HOST|PORT|ID|SID|USER|USERNAME|ACCOUNT|PROJECT|REGION|MODEL|VERSION)$", re.I
)


def is_secret(variable: str) -> bool:
    return not _NOT_SECRET.search(variable)


class Environment:
    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self.missing: dict[str, None] = {}  # each of these in order, without repeats
        self.secret_variables: dict[str, None] = {}
        self.secrets: dict[str, None] = {}

    def value(self, variable: str, default: str | None) -> str:
        value = self._env.get(variable, "").strip()
        if not (value.isascii() and value.isprintable()):
            raise NeedsAdmin(
                f"{variable} holds a line break or a character outside ASCII. Copy it again."
            )
        if is_secret(variable):
            self.secret_variables[variable] = None
            # A variable may hold "Bearer …" whole, and a backend echo only the key.
            self.keep_secret(value, re.sub(r"(?i)^(bearer|basic|token|key) +", "", value))
        return self._or_default(variable, value, default)

    def base_url(self, variable: str, default: str | None) -> str:
        url = self._or_default(variable, read_base_url(self._env, variable), default)
        return url.rstrip("/") if variable not in self.missing else "https://unset.invalid"

    def keep_secret(self, *forms: str) -> None:
        self.secrets |= dict.fromkeys(filter(None, forms))

    def _or_default(self, variable: str, value: str, default: str | None) -> str:
        if value or default is not None:
            return value or default or ""
        self.missing[variable] = None
        return "unset"  # so that the rest of the table can still be checked
