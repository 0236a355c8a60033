"""Checks a table's requests at start-up, and builds them for each job."""

import base64
import json
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from jobbot.backends.base import LONGEST_ID
from jobbot.backends.configured.schema import BadKey, RequestTable
from jobbot.backends.configured.templates import Filling, Piece, Scope, Template, UrlTemplate
from jobbot.backends.wire import Request
from jobbot.core.names import normalize
from jobbot.core.secrets import KEY_PREFIXES

_HEADER_NAME = re.compile(r"[A-Za-z0-9_-]+")
_JSON, _FORM = "application/json", "application/x-www-form-urlencoded"
_MARKER = re.compile(r"JOBBOT0(\w+?)0JOBBOT")
_USUAL_PORTS = {"http": 80, "https": 443}
_SECRET_NAME = re.compile(
    r"^x?(key|auth)$|(api|access|client|secret|subscription|auth)key$"
    r"|(authorization|token|secret|password|cookie)$"
)
_NAMED_VALUE = re.compile(r'[?&]([\w-]+)=([^&]+)|"([\w-]+)"\s*:\s*"([^"]+)"')
_KEY_BY_SHAPE = re.compile(
    rf"(?<![\w-])({'|'.join(KEY_PREFIXES)}|Bearer )[\w.-]{{16,}}"
    r"|://[^/?#{]*@"
)


def origin_of(url: str) -> tuple[str, str, int] | None:
    """The scheme, host and port of a plain http or https URL. None for anything else."""
    with suppress(ValueError):
        parts = urlsplit(url)
        usual_port = _USUAL_PORTS.get(parts.scheme)
        if usual_port and parts.hostname and not re.search(r"[@\\]", parts.netloc):
            return parts.scheme, parts.hostname, parts.port or usual_port
    return None


def read_url(key: str, source: str, scope: Scope) -> UrlTemplate:
    """Check a URL. Its host may hold no placeholder, or a person could send the key elsewhere."""
    if not (source := source.strip()):
        raise BadKey(key, 'is empty. Write an address such as "https://api.example.com/jobs/{id}".')
    url = UrlTemplate(key, source, scope)
    _refuse_written_secret(key, source)
    outline = "".join("{}" if piece.is_placeholder else piece.text for piece in url.pieces)
    if re.search(r"[\s#]", "".join(piece.text for piece in url.pieces if piece.is_written)):
        raise BadKey(key, "holds a space or a #. Write them as %20 and %23.")
    if scope.has_reply and (url.pieces[0].path or outline.startswith("/")):
        return url
    if not origin_of(outline):
        raise BadKey(key, "must start with https:// or http:// and a host, or a ${URL}.")
    if "{" in urlsplit(outline).netloc:
        raise BadKey(key, "has a placeholder in its host. Give each host its own table.")
    return url


class RequestTemplate:
    """A request with placeholders. `prefix` starts its keys' names in errors, as in "cancel."."""

    def __init__(
        self, table: RequestTable, scope: Scope, prefix: str = "", default_method: str = "GET"
    ) -> None:
        self._scope, self._prefix = scope, prefix
        self.url = read_url(f"{prefix}url", table.url, scope)
        self.placeholders: list[Piece] = self.url.placeholders
        self._query = self._templates("query", table.query)
        self._headers = self._read_headers(table)
        self._body, self._content_type = self._read_body(table)
        self._method = table.method or ("POST" if self._body else default_method)

    @property
    def fixed_headers(self) -> dict[str, str]:
        """The headers that are the same for every job."""
        return {
            name: _filled(value, Filling({}))
            for name, value in self._headers.items()
            if isinstance(value, str) or not value.placeholders
        }

    def address(self, filling: Filling, status: "RequestTemplate | None" = None) -> str:
        url = self.url.address(filling, status.url.address(filling) if status else "")
        return _with_query(url, _filled(self._query, filling))

    def build(self, filling: Filling, status: "RequestTemplate | None" = None) -> Request:
        """Fill in the request. On the `status` request's origin, inherit its headers and query."""
        url, headers = self.address(filling, status), _filled(self._headers, filling)
        if status and origin_of(url) == origin_of(status.url.address(filling)):
            inherited = _filled(status._headers, filling)
            inherited.pop("content-type", None)
            headers = inherited | headers
            query = _filled(status._query, filling)
            url = _with_query(url, {n: v for n, v in query.items() if not _has_field(url, n)})
        if self._body is None:
            return Request(self._method, url, headers)
        headers = {"content-type": self._content_type} | headers
        return Request(self._method, url, headers, self._body(filling).encode())

    def values_in(
        self, url: str, names: Collection[str], with_slashes: Collection[str]
    ) -> dict[str, str]:
        """The placeholders' values in a pasted URL, if it has the form of this request's."""

        def group(marker: re.Match[str]) -> str:
            return f"({'.' if marker[1] in with_slashes else '[^/]'}{{1,{LONGEST_ID}}})"

        # Fill in the request with markers, then turn each marker into a regex group.
        form = self.address(Filling({name: f"JOBBOT0{name}0JOBBOT" for name in names}))
        if origin_of(url) != origin_of(form):
            return {}
        ours, theirs = urlsplit(form), urlsplit(url)
        query = dict(parse_qsl(theirs.query))
        pairs = [(unquote(ours.path).rstrip("/"), unquote(theirs.path).rstrip("/"))]
        pairs += [(v, query.get(n, "")) for n, v in parse_qsl(ours.query) if _MARKER.search(v)]
        found: dict[str, str] = {}
        for marked, text in pairs:
            match = re.fullmatch(_MARKER.sub(group, re.escape(marked)), text)
            if not match:
                return {}
            found |= zip(_MARKER.findall(marked), match.groups(), strict=True)
        return found

    def _templates(self, key: str, value: Any) -> Any:
        """Copy a TOML value, with a template in place of each string."""
        if isinstance(value, dict):
            return {name: self._templates(f"{key}.{name}", item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._templates(key, item) for item in value]
        if isinstance(value, int | float):
            return value
        key = self._prefix + key
        if not isinstance(value, str):
            raise BadKey(key, "is a date or time, which JSON lacks. Put it in quotes.")
        template = Template(key, value, self._scope)
        _refuse_written_secret(key, value)
        self.placeholders += template.placeholders
        return template

    def _read_headers(self, table: RequestTable) -> dict[str, Template | str]:
        headers: dict[str, Template | str] = {}
        for name, template in self._templates("headers", table.headers).items():
            text = "".join(piece.text for piece in template.pieces)
            if not (_HEADER_NAME.fullmatch(name) and text.isascii() and text.isprintable()):
                problem = "is not a valid header. Use plain ASCII on one line."
                raise BadKey(f"{self._prefix}headers.{name}", problem)
            headers[name.lower()] = template
        if table.basic_auth is not None:
            headers["authorization"] = f"Basic {self._basic_credentials(table.basic_auth)}"
        return headers

    def _basic_credentials(self, source: str) -> str:
        key = f"{self._prefix}basic_auth"
        template = Template(key, source, Scope(self._scope.variables, ()))
        user, _, password = source.rpartition(":")
        # Where the key is the user's name, vendors ask for an empty password or an "x".
        if "${" not in source or (user and len(password) > 3 and "}" not in password):
            raise BadKey(key, 'must take its secret from a variable: "user:${SOME_PASSWORD}".')
        pair = template.fill(Filling({}))
        encoded = base64.b64encode((pair if ":" in pair else f"{pair}:").encode()).decode()
        self._scope.variables.keep_secret(encoded)
        return encoded

    def _read_body(self, table: RequestTable) -> tuple[Callable[[Filling], str] | None, str]:
        """A function that writes the body, and its content type."""
        if table.form is not None:
            if table.body is not None:
                raise BadKey(f"{self._prefix}form", "cannot be sent together with body. Keep one.")
            form = self._templates("form", table.form)
            return lambda filling: urlencode(_filled(form, filling)), _FORM
        if table.body is None:
            return None, ""
        body = self._templates("body", table.body)
        if isinstance(body, Template):
            return lambda filling: body.fill(filling, lambda value: json.dumps(value)[1:-1]), _JSON
        return lambda filling: json.dumps(_filled(body, filling)), _JSON


def _refuse_written_secret(key: str, text: str) -> None:
    """Raise BadKey if a secret is written into the file, which people share and commit."""
    named = [(a or c, b or d) for a, b, c, d in _NAMED_VALUE.findall(text)]
    named.append((key.rpartition(".")[2], text))
    if _KEY_BY_SHAPE.search(text) or any(
        value and "{" not in value and _SECRET_NAME.search(normalize(name)) for name, value in named
    ):
        raise BadKey(
            key,
            "seems to hold a secret. Write ${SOME_API_KEY} in its place, "
            "and set that variable in the environment or in .env.",
        )


def _filled(tree: Any, filling: Filling) -> Any:
    if isinstance(tree, dict):
        return {name: _filled(item, filling) for name, item in tree.items()}
    if isinstance(tree, list):
        return [_filled(item, filling) for item in tree]
    return tree.fill(filling) if isinstance(tree, Template) else tree


def _with_query(url: str, fields: Mapping[str, str]) -> str:
    query = urlencode(fields, quote_via=quote)
    return f"{url}{'&' if '?' in url else '?'}{query}" if query else url


def _has_field(url: str, name: str) -> bool:
    return bool(re.search(rf"[?&]{re.escape(quote(name, safe=''))}=", url))
