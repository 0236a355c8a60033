"""The backend that a table describes: it polls, fetches the result, and cancels."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urljoin

from jobbot.backends import replies
from jobbot.backends.base import LONGEST_ID, NO_SUCH_ID, Backend, Limits
from jobbot.backends.configured import defaults, rules
from jobbot.backends.configured.contents import Content, Kind, read_content
from jobbot.backends.configured.reading import Reader, linked_result
from jobbot.backends.configured.requests import RequestTemplate, origin_of, read_url
from jobbot.backends.configured.rules import Decision
from jobbot.backends.configured.schema import BackendTable, BadKey, NoState
from jobbot.backends.configured.templates import (
    Filling,
    NothingToFill,
    Scope,
    UrlTemplate,
    Variables,
)
from jobbot.backends.extraction.files import is_link
from jobbot.backends.extraction.values import line, record
from jobbot.backends.wire import Exchange, Reply, retry_after
from jobbot.core.commands import BackendAlias
from jobbot.core.errors import GiveUp, Mistake, TryLater
from jobbot.core.secrets import Scrubber
from jobbot.core.snapshot import JobKey, Snapshot, State

# No quote, bracket or backslash, so that an id cannot break out of GraphQL or XML either.
_ID_SEGMENT = re.compile(r"[\w.:~=+@|$-]*[A-Za-z0-9][\w.:~=+@|$-]*", re.ASCII)
_ENDPOINT_SEGMENT = re.compile(r"[\w~@.-]*[A-Za-z0-9][\w~@.-]*", re.ASCII)  # job keys hold no colon
_ABOUT_THE_BODY = ("accept", "content-type")

Say = Callable[[str], None]


class Configured(Backend):
    """A backend whose requests and replies are described by a table."""

    hook_id_paths = (
        *("job_id", "task_id", "jobId", "taskId", "data.job_id", "data.task_id", "data.id"),
        *("id", "request_id"),
    )

    def __init__(self, name: str, table: BackendTable, env: Mapping[str, str]) -> None:
        """Raises BadKey for a mistake in the table's templates."""
        super().__init__()
        self._table, self._place = table, f"backends.{name}"
        self._variables = Variables(env)
        scope = Scope(self._variables, (*table.endpoint, "id"))
        later = scope._replace(has_reply=True)
        self._status = RequestTemplate(table, scope)
        self._result = table.result and RequestTemplate(table.result, later, "result.")
        self._cancel = table.cancel and RequestTemplate(table.cancel, later, "cancel.", "POST")
        self._download = _shown_url("download", table.download, later)
        self._dashboard = _shown_url("dashboard", table.dashboard, later)
        if self._result and self._download:
            raise BadKey("download", "cannot be used together with result. Keep one.")
        templates = (self._status, self._result, self._cancel, self._download, self._dashboard)
        used = [piece for each in templates if each for piece in each.placeholders]
        self._with_slashes = {piece.text for piece in used if piece.keeps_slashes}
        if table.id_pattern:
            self._with_slashes.add("id")
        if not any(piece.text == "id" for piece in self._status.placeholders):
            raise BadKey("url", "never says which job. Put {id} in the url, query or body.")
        if unused := [part for part in table.endpoint if all(each.text != part for each in used)]:
            raise BadKey("endpoint", f"is not used. Put {{{unused[0]}}} in a request.")
        self._reader = Reader(table, self._place)

        self.name, self.title = name.lower(), line(table.title, 40) or name
        self.retention = line(table.retention)
        self.limits = Limits(table.limits.per_second, int(table.limits.at_once))
        summary = line(table.summary, 100) or f"{self.title} jobs"
        self._placeholder = f"<{'/'.join(table.endpoint)}>" if table.endpoint else ""
        guessable = rules.tells_unknown_ids(table)
        alias = BackendAlias(
            self.name, self.name, summary, placeholder=self._placeholder, guessable=guessable
        )
        self.aliases = (alias,)
        # Messages tell people to set or check these.
        variables = self._variables.missing or self._variables.secret_variables
        self.key_variable = " and ".join(variables) or f"{self._place}.headers"
        self.url_variable = f"{self._place}.url"
        self._no_job = Filling(dict.fromkeys(scope.names, "jobbot") | {"id": NO_SUCH_ID})
        self._origin = origin_of(self._status.address(self._no_job))

    @property
    def is_on(self) -> bool:
        return not self._variables.missing

    @property
    def secrets(self) -> Sequence[str]:
        return tuple(self._variables.secrets)

    def key(self, endpoint: str, job_id: str) -> JobKey:
        """Raises Mistake, which quotes neither the endpoint nor the id, as one may be a key."""
        job = JobKey(self.name, endpoint, job_id)
        if endpoint and not self._table.endpoint:
            raise Mistake(f"{self.title} has no endpoints: give the id alone.", field="endpoint")
        values = self._filling(job).values
        for part in self._table.endpoint:
            if not _fits(values.get(part, ""), _ENDPOINT_SEGMENT, part in self._with_slashes):
                problem = f"{self.title} needs {self._placeholder} before the id."
                raise Mistake(problem, field="endpoint")
        if not self.is_id(job_id):
            raise Mistake(f"That is not a valid job id for {self.title}.", field="job_ids")
        return job

    def is_id(self, text: str) -> bool:
        pattern = self._table.id_pattern
        fits = _fits(text, _ID_SEGMENT, "id" in self._with_slashes)
        return fits and bool(not pattern or pattern.fullmatch(text))

    def key_in_url(self, url: str) -> JobKey | None:
        parts = self._table.endpoint
        with suppress(Mistake):
            if found := self._status.values_in(url, (*parts, "id"), self._with_slashes):
                endpoint = "/".join(found.get(part, "") for part in parts)
                return self.key(endpoint, found.get("id", ""))
        return None

    def hook_job_id(self, body: Any) -> str | None:
        if not self._table.webhook_id:
            return super().hook_job_id(body)
        found = self._table.webhook_id.find(body)
        return str(found) if type(found) in (str, int) and self.is_id(str(found)) else None

    def download_headers(self, url: str) -> Mapping[str, str] | None:
        if origin_of(url) != self._origin:
            return None
        headers = self._status.fixed_headers
        return {name: value for name, value in headers.items() if name not in _ABOUT_THE_BODY}

    def probe(self) -> Exchange[None]:
        content = read_content((yield self._status.build(self._no_job)))
        reply, decision = content.reply, rules.decide(self._table, self._place, content)
        if decision.outcome in (NoState.KEY_REFUSED, NoState.NO_BALANCE):
            self._state_in(decision, reply)
        if (code := content.error_code) or reply.status >= 300:
            # A made-up id that is refused as malformed also shows that the key was accepted.
            recognised = replies.says_unknown_job(code or reply.status, content.document)
        else:
            # Some queues call every unknown id pending. Any later state cannot be about this id.
            recognised = content.document and decision.outcome in (NoState.NOT_FOUND, State.QUEUED)
        if not recognised:
            raise replies.not_recognised(self, content.problem)

    def poll(self, job: JobKey) -> Exchange[Snapshot | None]:
        return self.poll_aloud(job, lambda _: None)

    def poll_aloud(self, job: JobKey, say: Say) -> Exchange[Snapshot | None]:
        filling = self._filling(job)
        content = read_content((yield self._status.build(filling)))
        decision = rules.decide(self._table, self._place, content)
        say(decision.because)
        state = self._state_in(decision, content.reply)
        if state is None:
            return None
        if self._table.reply_id and content.reply.status < 300:
            replies.require_same_job(job, self._table.reply_id.find(content.document))

        filling = filling._replace(reply=content.document)
        if state is not State.SUCCEEDED:
            snapshot = self._reader.read(state, content, say, decision.word)
        else:
            try:
                snapshot = yield from self._results(content, filling, say)
            except NothingToFill as missing:
                say(f"nothing in the reply fills {{{missing}}}")
                note = f"The result could not be fetched: {self.title} gave no {missing}."
                snapshot = Snapshot(state=state, note=note)
        snapshot = self._reader.with_facts(snapshot, content.document)
        return snapshot.model_copy(update={"dashboard": self._dashboard_url(filling)})

    def _filling(self, job: JobKey) -> Filling:
        parts = self._table.endpoint
        typed = job.endpoint.split("/", len(parts) - 1)
        return Filling(dict(zip(parts, typed, strict=False)) | {"id": job.id})

    def _dashboard_url(self, filling: Filling) -> str:
        with suppress(NothingToFill):
            origin = urljoin(self._status.url.address(filling), "/")
            url = self._dashboard.address(filling, origin) if self._dashboard else ""
            return url if is_link(url) else ""
        return ""

    def _state_in(self, decision: Decision, reply: Reply) -> State | None:
        """The job's state, or None if it is unknown. Raises if the reply says nothing of it."""
        match decision.outcome:
            case State():
                return decision.outcome
            case NoState.NOT_FOUND:
                return None
            case NoState.KEY_REFUSED:
                raise replies.refused_key(self)
            case NoState.NO_BALANCE:
                raise replies.no_balance(self)
            case NoState.TRY_LATER:
                raise TryLater(decision.poll_error, after=retry_after(reply.headers))

    def _results(self, status: Content, filling: Filling, say: Say) -> Exchange[Snapshot]:
        """Read a finished job's result from the status reply, or send the second request."""
        asked = self._status.url.address(filling)
        if self._download:
            return linked_result(self._download.address(filling, asked))
        if not self._result:
            elsewhere = self._redirected(asked, status.reply)
            return elsewhere or self._reader.read(State.SUCCEEDED, status, say)
        if self._leads_elsewhere(self._result, filling):
            say("the result is on another host, so it is downloaded from there with no key")
            return linked_result(self._result.url.address(filling, asked))

        request = self._result.build(filling, self._status)
        content = read_content((yield request))
        assert self._table.result
        decision = rules.by_rules(self._table.result.rules, f"{self._place}.result", content)
        if not decision and (elsewhere := self._redirected(request.url, content.reply)):
            return elsewhere
        if not decision and content.reply.status == 202:
            raise TryLater("HTTP 202 in place of the result")
        decision = decision or rules.by_status(content) or rules.by_code(content)
        decision = decision or Decision(State.SUCCEEDED, "this is the result")
        say(decision.because)
        if state := self._state_in(decision, content.reply):
            return self._reader.read(state, content, say)
        note = f"{self.title} no longer has the result ({content.problem})."
        return Snapshot(state=State.SUCCEEDED, note=line(note))

    def _redirected(self, asked: str, reply: Reply) -> Snapshot | None:
        """A success that links to where the reply redirects, if it does."""
        if 300 <= reply.status < 400 and "location" in reply.headers:
            with suppress(ValueError):
                # Secrets are not yet hidden in headers, and a redirect may repeat our query's key.
                url = urljoin(asked, reply.headers["location"])
                return linked_result(Scrubber(self.secrets).text(url))
        return None

    def _leads_elsewhere(self, request: RequestTemplate, filling: Filling) -> bool:
        """Whether the reply chose another origin, which could be anywhere, even a private one."""
        chosen_by_reply = request.url.pieces[0].path or request.url.pieces[0].text.startswith("/")
        address = request.address(filling, self._status)
        return bool(chosen_by_reply) and origin_of(address) != self._origin


class Cancellable(Configured):
    """A configured backend with `cancel`. Any backend with that method gets a Cancel button."""

    def cancel(self, job: JobKey) -> Exchange[None]:
        assert self._cancel
        filling = self._filling(job)
        if any(piece.path for piece in self._cancel.placeholders):
            status = read_content((yield self._status.build(filling)))
            self._state_in(rules.decide(self._table, self._place, status), status.reply)
            filling = filling._replace(reply=status.document)
        try:
            if self._leads_elsewhere(self._cancel, filling):
                raise GiveUp(f"{self.title} gave a cancel address on another host.")
            request = self._cancel.build(filling, self._status)
        except NothingToFill as missing:
            raise GiveUp(f"{self.title} gave no {missing} to cancel it by.") from None

        content = read_content((yield request))
        reply, said = content.reply, record(content.document)
        if content.kind in (Kind.TEXT, Kind.EMPTY):  # read_action expects JSON
            reply = replace(reply, body=json.dumps(content.document).encode())
        replies.read_action(self, reply)
        if False in (said.get("success"), said.get("ok")) or defaults.has_error(said, "errors"):
            raise GiveUp(f"{self.title} declined ({content.problem}).")


def _fits(text: str, segment: re.Pattern[str], slashes: bool) -> bool:
    segments = text.split("/") if slashes else [text]
    return len(text) <= LONGEST_ID and all(map(segment.fullmatch, segments))


def _shown_url(key: str, source: str | None, scope: Scope) -> UrlTemplate | None:
    """Check a URL that Slack will show."""
    if source is None:
        return None
    url = read_url(key, source, scope)
    if any(piece.is_secret for piece in url.pieces):
        raise BadKey(key, "is shown in Slack, so it cannot hold a secret. Take that out.")
    return url
