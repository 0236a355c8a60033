"""What a configured backend's jobs are called: in a command, and in a pasted URL."""

import re
from collections.abc import Sequence
from urllib.parse import parse_qsl, unquote, urlsplit

from jobbot.backends.base import LONGEST_ID
from jobbot.backends.configured.requests import RequestTemplate, origin_of
from jobbot.backends.configured.tables import Table
from jobbot.backends.configured.templates import Filling, Piece
from jobbot.core.errors import Mistake

# No quote, bracket or backslash, so that an id cannot break out of GraphQL or XML either.
_ID_SEGMENT = re.compile(r"[\w.:~=+@|$-]*[A-Za-z0-9][\w.:~=+@|$-]*", re.ASCII)
_ENDPOINT_SEGMENT = re.compile(r"[\w~@.-]*[A-Za-z0-9][\w~@.-]*", re.ASCII)  # job keys hold no colon
_PART_NAMES = re.compile(r"[a-z][a-z0-9_]*(/[a-z][a-z0-9_]*)*")
_MARKER = re.compile(r"JOBBOT0(\w+?)0JOBBOT")


def endpoint_parts(table: Table) -> tuple[str, ...]:
    """`endpoint = "owner/repo"` has people type both, and offers {owner} and {repo}."""
    text = table.text("endpoint")
    parts = tuple(text.split("/")) if text else ()
    distinct = len({*parts, "id", "reply"}) == len(parts) + 2
    if parts and not (_PART_NAMES.fullmatch(text) and distinct):
        raise table.mistake(
            "endpoint",
            'must name what people type before the id, such as "model" or "owner/repo". '
            "The address goes in url.",
        )
    return parts


class Naming:
    def __init__(self, table: Table, status: RequestTemplate, used: Sequence[Piece]) -> None:
        self.parts = endpoint_parts(table)
        self._status = status
        self._pattern = _id_pattern(table)
        self._with_slashes = {piece.text for piece in used if piece.keeps_slashes}
        if not any(piece.text == "id" for piece in status.placeholders):
            raise table.mistake("url", "never says which job. Put {id} in the url, query or body.")
        if unused := [part for part in self.parts if all(piece.text != part for piece in used)]:
            raise table.mistake("endpoint", f"is not used. Put {{{unused[0]}}} in a request.")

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
        """Raises Mistake, which quotes neither part, since one may be a misplaced key."""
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


def _id_pattern(table: Table) -> re.Pattern[str] | None:
    try:
        return re.compile(table.text("id_pattern")) if "id_pattern" in table else None
    except re.error as error:
        problem = f"is not a regular expression ({error.msg}). One for numbers is '[0-9]+'."
        raise table.mistake("id_pattern", problem) from None
