"""One request of a configured backend, as a template."""

import base64
import json
import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from jobbot.backends.configured.literals import refuse_written_secret
from jobbot.backends.configured.tables import Table
from jobbot.backends.configured.templates import Filling, Piece, Scope, Template, UrlTemplate
from jobbot.backends.wire import Request

REQUEST_KEYS = ("url", "method", "headers", "query", "basic_auth", "body", "form")

_METHODS = {method.lower(): method for method in ("GET", "POST", "PUT", "PATCH", "DELETE")}
_HEADER_NAME = re.compile(r"[A-Za-z0-9_-]+")
_JSON, _FORM = "application/json", "application/x-www-form-urlencoded"
_USUAL_PORTS = {"http": 80, "https": 443}

Origin = tuple[str, str, int]


def origin_of(url: str) -> Origin | None:
    """None for anything but a plain http or https URL."""
    try:
        parts = urlsplit(url)
        if (
            parts.scheme in _USUAL_PORTS
            and parts.hostname
            and not re.search(r"[@\\]", parts.netloc)
        ):
            return parts.scheme, parts.hostname, parts.port or _USUAL_PORTS[parts.scheme]
    except ValueError:
        pass
    return None


def read_url(table: Table, key: str, scope: Scope) -> UrlTemplate:
    """Neither a person's words nor a reply can choose the host that a written URL names."""
    source = table.text(key).strip()
    if not source:
        raise table.mistake(key, f'is missing. Add {key} = "https://api.example.com/jobs/{{id}}".')
    url = UrlTemplate(table, key, source, scope)
    refuse_written_secret(table, key, source)
    outline = "".join("{}" if piece.is_placeholder else piece.text for piece in url.pieces)
    if re.search(r"[\s#]", "".join(piece.text for piece in url.pieces if piece.is_written)):
        raise table.mistake(key, "holds a space or a #. Write them as %20 and %23.")
    if scope.has_reply and (url.pieces[0].path or outline.startswith("/")):
        return url
    if not origin_of(outline):
        raise table.mistake(key, "must start with https:// or http:// and a host, or a ${URL}.")
    if "{" in urlsplit(outline).netloc:
        raise table.mistake(key, "has a placeholder in its host. Give each host its own table.")
    return url


class RequestTemplate:
    def __init__(self, table: Table, scope: Scope, usual_method: str = "GET") -> None:
        self._scope = scope
        self.url = read_url(table, "url", scope)
        self.placeholders: list[Piece] = self.url.placeholders
        self._query = self._fields(table.table("query", 'key = "${SOME_API_KEY}"'))
        self._headers = self._read_headers(table)
        self._body, self._content_type = self._read_body(table)
        self._method: str = table.choice("method", _METHODS, "POST" if self._body else usual_method)

    @property
    def fixed_headers(self) -> dict[str, str]:
        """Those that are the same for every job."""
        return {
            name: _filled(value, Filling({}))
            for name, value in self._headers.items()
            if isinstance(value, str) or not value.placeholders
        }

    def headers(self, filling: Filling) -> dict[str, str]:
        return dict(_filled(self._headers, filling))

    def address(self, filling: Filling, status: "RequestTemplate | None" = None) -> str:
        url = self.url.address(filling, status.url.address(filling) if status else "")
        return _with_query(url, _filled(self._query, filling))

    def build(self, filling: Filling, status: "RequestTemplate | None" = None) -> Request:
        """A later request takes the headers and query of the `status` one, on its origin only."""
        url, headers = self.address(filling, status), self.headers(filling)
        if status and origin_of(url) == origin_of(status.url.address(filling)):
            inherited = {n: v for n, v in status.headers(filling).items() if n != "content-type"}
            headers = inherited | headers
            query = _filled(status._query, filling)
            url = _with_query(url, {n: v for n, v in query.items() if not _has_field(url, n)})
        if self._body is None:
            return Request(self._method, url, headers)
        headers = {"content-type": self._content_type} | headers
        return Request(self._method, url, headers, self._body(filling).encode())

    def _template(self, table: Table, key: str, source: str) -> Template:
        template = Template(table, key, source, self._scope)
        refuse_written_secret(table, key, source)
        self.placeholders += template.placeholders
        return template

    def _fields(self, table: Table) -> dict[str, Template]:
        fields = {}
        for name, value in table.values.items():
            source = json.dumps(value) if isinstance(value, int | float) else table.text(name)
            fields[name] = self._template(table, name, source)
        return fields

    def _read_headers(self, table: Table) -> dict[str, Template | str]:
        given = table.table("headers", 'Authorization = "Bearer ${SOME_API_KEY}"')
        fields = self._fields(given)
        for name, template in fields.items():
            text = "".join(piece.text for piece in template.pieces)
            if not (_HEADER_NAME.fullmatch(name) and text.isascii() and text.isprintable()):
                raise given.mistake(name, "is not a valid header. Use plain ASCII on one line.")
        headers: dict[str, Template | str] = {name.lower(): each for name, each in fields.items()}
        if "basic_auth" in table:
            headers["authorization"] = f"Basic {self._basic_credentials(table)}"
        return headers

    def _basic_credentials(self, table: Table) -> str:
        source = table.text("basic_auth")
        template = Template(table, "basic_auth", source, Scope(self._scope.environment, ()))
        user, _, password = source.rpartition(":")
        # Where the key is the user's name, vendors ask for an empty password or an "x".
        if "${" not in source or (user and len(password) > 3 and "}" not in password):
            raise table.mistake(
                "basic_auth", 'must take its secret from a variable: "user:${SOME_PASSWORD}".'
            )
        pair = template.fill(Filling({}))
        encoded = base64.b64encode((pair if ":" in pair else f"{pair}:").encode()).decode()
        self._scope.environment.keep_secret(encoded)
        return encoded

    def _read_body(self, table: Table) -> tuple[Callable[[Filling], str] | None, str]:
        if "form" in table:
            if "body" in table:
                raise table.mistake("form", "cannot be sent together with body. Keep one.")
            form = self._fields(table.table("form", 'id = "{id}"'))
            return lambda filling: urlencode(_filled(form, filling)), _FORM
        if table.holds("body", str):
            text = self._template(table, "body", table.text("body"))
            return lambda filling: text.fill(filling, lambda value: json.dumps(value)[1:-1]), _JSON
        if "body" in table:
            tree = self._tree(table, "body", table.values["body"])
            return lambda filling: json.dumps(_filled(tree, filling)), _JSON
        return None, ""

    def _tree(self, table: Table, key: str, value: Any) -> Any:
        """JSON with a template in place of each string."""
        if isinstance(value, dict):
            inner = Table(table.file, f"{table.place}.{key}", value)
            return {name: self._tree(inner, name, item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._tree(table, key, item) for item in value]
        if isinstance(value, str):
            return self._template(table, key, value)
        if not isinstance(value, int | float):
            raise table.mistake(key, "is a date or time, which JSON lacks. Put it in quotes.")
        return value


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
