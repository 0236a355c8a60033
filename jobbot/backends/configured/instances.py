"""Makes another instance of a built-in backend, for a second account or server, from a table."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from jobbot.backends.base import Backend
from jobbot.backends.configured.requests import RequestTemplate, read_url
from jobbot.backends.configured.schema import BadKey, InstanceTable, RequestTable, choose
from jobbot.backends.configured.templates import Filling, Scope, Template, Variables
from jobbot.backends.extraction.values import line
from jobbot.backends.variables import Credentials, is_base_url
from jobbot.core.commands import BackendAlias

_KEY = re.compile(r"\$\{\w+\}(:\$\{\w+\})?", re.ASCII)  # fal's has two halves
_PLACEHOLDER = re.compile(r"(?<!\$)\{\+?[\w.:-]+\}")
_NOTHING = Filling({})


def instance_of(
    kinds: Sequence[type[Backend]], name: str, values: Mapping[str, Any], env: Mapping[str, str]
) -> Backend:
    """Raises BadKey for the first mistake in the table."""
    table = InstanceTable.read(values)
    try:
        kind: type[Backend] = choose({each.name: each for each in kinds}, table.kind)
    except ValueError as error:
        raise BadKey("kind", str(error)) from None
    _check_keys(kind, table)

    variables = Variables(env)
    scope = Scope(variables, ())
    key = _read_key(table.key, scope) if table.key else ""
    url = _read_base("url", table.url, scope) if table.url else ""
    api_url = _read_base("api_url", table.api_url, scope) if table.api_url else ""
    to_server = RequestTable(
        url=url or kind.default_url, headers=table.headers, basic_auth=table.basic_auth
    )
    headers = RequestTemplate(to_server, scope).fixed_headers

    backend = kind() if variables.missing else kind(key, url, api_url)  # the first is off
    backend.credentials = Credentials(headers, tuple(variables.secrets))
    if taken := headers.keys() & map(str.lower, backend.default_headers):
        place = "basic_auth" if table.basic_auth else f"headers.{min(taken)}"
        raise BadKey(place, f"would replace a header that {kind.title} needs. Remove it.")

    backend.name, backend.title = name.lower(), line(table.title, 40) or name
    backend.aliases = tuple(_aliases(kind, backend.name, line(table.summary, 100)))
    # Messages tell people to set or check these.
    place = f"backends.{name}"
    named = variables.missing or variables.secret_variables
    backend.key_variable = " and ".join(named) or f"{place}.{'key' if key else 'url'}"
    backend.url_variable, backend.api_url_variable = f"{place}.url", f"{place}.api_url"
    backend.how_to_sign_in = kind.how_to_sign_in and f"Add basic_auth or headers to [{place}]."
    return backend


def _check_keys(kind: type[Backend], table: InstanceTable) -> None:
    takes_key = kind.key_variable != kind.url_variable
    if takes_key and not table.key:
        raise BadKey("key", 'is missing. Add key = "${SOME_API_KEY}".')
    if not takes_key and table.key is not None:
        raise BadKey("key", f"is not used by {kind.title}. Use headers or basic_auth.")
    if not (table.url or kind.default_url):
        raise BadKey("url", 'is missing. Add url = "https://gpu2.example.com".')
    if table.api_url and not kind.default_api_url:
        raise BadKey("api_url", f"is not used by {kind.title}. Remove it.")
    texts = {"url": table.url, "api_url": table.api_url, "basic_auth": table.basic_auth}
    for key, text in (texts | {f"headers.{n}": v for n, v in table.headers.items()}).items():
        if _PLACEHOLDER.search(text or ""):
            fix = "Write a variable as ${NAME}, and give only the server's address as url."
            raise BadKey(key, f"has a placeholder, which a table with kind cannot use. {fix}")


def _read_key(source: str, scope: Scope) -> str:
    if not _KEY.fullmatch(source):
        fix = "Write ${SOME_API_KEY}, and set that variable in the environment or in .env."
        raise BadKey("key", f"must be a variable. {fix}")
    key = Template("key", source, scope).fill(_NOTHING)
    if " " in key:
        raise BadKey("key", "has a space in its variable. Set that to the key alone.")
    return key


def _read_base(key: str, source: str, scope: Scope) -> str:
    if re.search("://[^/]*@", source):
        raise BadKey(key, 'holds a password. Move it to basic_auth = "user:${SOME_PASSWORD}".')
    url = read_url(key, source, scope).address(_NOTHING)
    if not is_base_url(url):
        raise BadKey(key, "must be an http:// or https:// URL with a host, and no query.")
    return url.rstrip("/")


def _aliases(kind: type[Backend], name: str, summary: str) -> Iterator[BackendAlias]:
    """Its name, and `<name>_stream` if it streams. Words such as `seedream` stay the default's."""
    for alias in kind.aliases:
        own = replace(alias, backend=name, fallback="")
        if alias.word == kind.name:
            yield replace(own, word=name, summary=summary or f"{kind.title} jobs on {name}")
        elif alias.streams:
            yield replace(own, word=f"{name}_{alias.word}", summary=f"{alias.word}, for {name}")
