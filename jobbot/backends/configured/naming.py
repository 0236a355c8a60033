"""Checks a job's endpoint and id as typed in a command, and finds them in a pasted URL."""

import re
from collections.abc import Sequence
from urllib.parse import parse_qsl, unquote, urlsplit

from jobbot.backends.base import LONGEST_ID
from jobbot.backends.configured.requests import RequestTemplate, origin_of
from jobbot.backends.configured.schema import BackendTable, BadKey
from jobbot.backends.configured.templates import Filling, Piece
from jobbot.core.errors import Mistake

# No quote, bracket or backslash, so that an id cannot break out of GraphQL or XML either.
_ID_SEGMENT = re.compile(r"[\w.:~=+@|$-]*[A-Za-z0-9][\w.:~=+@|$-]*", re.ASCII)
_ENDPOINT_SEGMENT = re.compile(r"[\w~@.-]*[A-Za-z0-9][\w~@.-]*", re.ASCII)  # job keys hold no colon
_MARKER = re.compile(r"JOBBOT0(\w+?)0JOBBOT")


class Naming:
    """The endpoints and ids that a backend takes. `used` holds all its table's placeholders."""

    def __init__(self, table: BackendTable, status: RequestTemplate, used: Sequence[Piece]) -> None:
        self.parts, self._pattern, self._status = table.endpoint, table.id_pattern, status
        self._with_slashes = {piece.text for piece in used if piece.keeps_slashes}
        if not any(piece.text == "id" for piece in status.placeholders):
            raise BadKey("url", "never says which job. Put {id} in the url, query or body.")
        if unused := [part for part in self.parts if all(piece.text != part for piece in used)]:
            raise BadKey("endpoint", f"is not used. Put {{{unused[0]}}} in a request.")

    @property
    def placeholder(self) -> str:
        return f"<{'/'.join(self.parts)}>" if self.parts else ""

    def values(self, endpoint: str, job_id: str) -> dict[str, str]:
        typed = endpoint.split("/", len(self.parts) - 1)
        return dict(zip(self.parts, typed, strict=False)) | {"id": job_id}

    def is_id(self, text: str) -> bool:
        if self._pattern:
            return _fits(text, _ID_SEGMENT, slashes=True) and bool(self._pattern.fullmatch(text))
        return _fits(text, _ID_SEGMENT, slashes="id" in self._with_slashes)

    def check(self, title: str, endpoint: str, job_id: str) -> None:
        """Raise Mistake for a wrong endpoint or id. It quotes neither, as one may be a key."""
        if endpoint and not self.parts:
            raise Mistake(f"{title} has no endpoints: give the id alone.", field="endpoint")
        values = self.values(endpoint, job_id)
        for part in self.parts:
            if not _fits(values.get(part, ""), _ENDPOINT_SEGMENT, part in self._with_slashes):
                raise Mistake(f"{title} needs {self.placeholder} before the id.", field="endpoint")
        if not self.is_id(job_id):
            raise Mistake(f"That is not a valid job id for {title}.", field="job_ids")

    def find_in(self, url: str) -> tuple[str, str] | None:
        """The endpoint and id in a URL that has the form of the status request's."""
        # Fill in the request with markers, then turn each marker into a regex group.
        markers = {name: f"JOBBOT0{name}0JOBBOT" for name in (*self.parts, "id")}
        form = self._status.address(Filling(markers))
        if origin_of(url) != origin_of(form):
            return None
        ours, theirs = urlsplit(form), urlsplit(url)
        query = dict(parse_qsl(theirs.query))
        pairs = [(unquote(ours.path).rstrip("/"), unquote(theirs.path).rstrip("/"))]
        pairs += [(v, query.get(n, "")) for n, v in parse_qsl(ours.query) if _MARKER.search(v)]
        found: dict[str, str] = {}
        for marked, text in pairs:
            match = re.fullmatch(_MARKER.sub(self._group, re.escape(marked)), text)
            if not match:
                return None
            found |= zip(_MARKER.findall(marked), match.groups(), strict=True)
        return "/".join(found.get(part, "") for part in self.parts), found.get("id", "")

    def _group(self, marker: re.Match[str]) -> str:
        slashes = marker[1] in self._with_slashes or (marker[1] == "id" and self._pattern)
        return f"({'.' if slashes else '[^/]'}{{1,{LONGEST_ID}}})"


def _fits(text: str, segment: re.Pattern[str], slashes: bool) -> bool:
    segments = text.split("/") if slashes else [text]
    return len(text) <= LONGEST_ID and all(map(segment.fullmatch, segments))
