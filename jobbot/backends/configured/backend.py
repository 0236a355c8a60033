"""A backend that does what its table says."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urljoin

from jobbot.backends import replies
from jobbot.backends.base import NO_SUCH_ID, Backend, Limits
from jobbot.backends.configured.codes import error_code_in
from jobbot.backends.configured.contents import Content, Kind, read_content
from jobbot.backends.configured.environment import Environment
from jobbot.backends.configured.naming import Naming, endpoint_parts
from jobbot.backends.configured.paths import path_at
from jobbot.backends.configured.reading import READING_KEYS, Reader, linked_result
from jobbot.backends.configured.requests import REQUEST_KEYS, RequestTemplate, origin_of, read_url
from jobbot.backends.configured.rules import (
    Judge,
    NoState,
    Rules,
    Verdict,
    by_code,
    by_status,
    complaint,
)
from jobbot.backends.configured.tables import Table
from jobbot.backends.configured.templates import Filling, NothingToFill, Scope, UrlTemplate
from jobbot.backends.extraction.failures import is_error
from jobbot.backends.extraction.files import is_link
from jobbot.backends.extraction.values import line, record
from jobbot.backends.wire import Exchange, Reply, retry_after
from jobbot.core.commands import BackendAlias
from jobbot.core.errors import GiveUp, Mistake, TryLater
from jobbot.core.secrets import Scrubber
from jobbot.core.snapshot import JobKey, Snapshot, State

TABLE_KEYS = (
    *(*REQUEST_KEYS, "endpoint", "id_pattern", "state", "states", "rules", *READING_KEYS),
    *("result", "download", "cancel", "reply_id", "webhook_id", "limits"),
    *("title", "summary", "retention", "dashboard"),
)
_ABOUT_THE_BODY = ("accept", "content-type")

Say = Callable[[str], None]


def from_table(name: str, table: Table, env: Mapping[str, str]) -> Backend:
    # Cancel is offered wherever the method exists, so only a class of its own may have it.
    return (Cancellable if "cancel" in table else Configured)(name, table, env)


class Configured(Backend):
    hook_id_paths = (
        *("job_id", "task_id", "jobId", "taskId", "data.job_id", "data.task_id", "data.id"),
        *("id", "request_id"),
    )

    def __init__(self, name: str, table: Table, env: Mapping[str, str]) -> None:
        super().__init__()
        table.allow(*TABLE_KEYS)
        self._environment = Environment(env)
        scope = Scope(self._environment, (*endpoint_parts(table), "id"))
        self._status = RequestTemplate(table, scope)
        self._result = _later_request(table, "result", scope, "GET", "rules")
        self._cancel = _later_request(table, "cancel", scope, "POST")
        self._download = _shown_url(table, "download", scope)
        self._dashboard = _shown_url(table, "dashboard", scope)
        if self._result and self._download:
            raise table.mistake("download", "cannot be used together with result. Keep one.")
        templates = (self._status, self._result, self._cancel, self._download, self._dashboard)
        used = [piece for each in templates if each for piece in each.placeholders]
        self._naming = Naming(table, self._status, used)
        self._judge, self._result_rules = Judge(table), Rules(table.table("result"))
        self._reader = Reader(table)
        self._reply_id, self._webhook_id = path_at(table, "reply_id"), path_at(table, "webhook_id")

        self.name, self.title = name.lower(), line(table.text("title"), 40) or name
        self.retention = line(table.text("retention"))
        self.limits = _limits(table.table("limits", "per_second = 5"))
        summary = line(table.text("summary"), 100) or f"{self.title} jobs"
        self.aliases = (
            BackendAlias(
                self.name,
                self.name,
                summary,
                placeholder=self._naming.placeholder,
                guessable=self._judge.tells_unknown_ids,
            ),
        )
        # Messages tell people to set or check these.
        variables = self._environment.missing or self._environment.secret_variables
        self.key_variable = " and ".join(variables) or f"{table.place}.headers"
        self.url_variable = f"{table.place}.url"
        self._no_job = Filling(dict.fromkeys(scope.names, "jobbot") | {"id": NO_SUCH_ID})
        self._origin = origin_of(self._status.address(self._no_job))

    @property
    def is_on(self) -> bool:
        return not self._environment.missing

    @property
    def secrets(self) -> Sequence[str]:
        return tuple(self._environment.secrets)

    def key(self, endpoint: str, job_id: str) -> JobKey:
        self._naming.check(self.title, endpoint, job_id)
        return JobKey(self.name, endpoint, job_id)

    def is_id(self, text: str) -> bool:
        return self._naming.is_id(text)

    def key_in_url(self, url: str) -> JobKey | None:
        with suppress(Mistake):
            if found := self._naming.find_in(url):
                return self.key(*found)
        return None

    def hook_job_id(self, body: Any) -> str | None:
        if not self._webhook_id:
            return super().hook_job_id(body)
        found = self._webhook_id.find(body)
        return str(found) if type(found) in (str, int) and self.is_id(str(found)) else None

    def download_headers(self, url: str) -> Mapping[str, str] | None:
        if origin_of(url) != self._origin:
            return None
        headers = self._status.fixed_headers
        return {name: value for name, value in headers.items() if name not in _ABOUT_THE_BODY}

    def probe(self) -> Exchange[None]:
        content = read_content((yield self._status.build(self._no_job)))
        reply, verdict = content.reply, self._judge.verdict(content)
        if verdict.outcome in (NoState.KEY_REFUSED, NoState.NO_BALANCE):
            self._state_in(verdict, reply)
        code = error_code_in(content.document) if reply.status == 200 else None
        if reply.status >= 300 or code:
            # A made-up id that is refused as malformed also shows that we got in.
            recognised = replies.says_unknown_job(code or reply.status, content.document)
        else:
            # Some queues call every unknown id pending. None has run or finished it.
            recognised = content.document and verdict.outcome in (NoState.NOT_FOUND, State.QUEUED)
        if not recognised:
            raise replies.not_recognised(self, complaint(content))

    def poll(self, job: JobKey) -> Exchange[Snapshot | None]:
        return self.poll_aloud(job, lambda _: None)

    def poll_aloud(self, job: JobKey, say: Say) -> Exchange[Snapshot | None]:
        filling = self._filling(job)
        content = read_content((yield self._status.build(filling)))
        verdict = self._judge.verdict(content)
        say(verdict.because)
        state = self._state_in(verdict, content.reply)
        if state is None:
            return None
        if self._reply_id and content.reply.status < 300:
            replies.require_same_job(job, self._reply_id.find(content.document))

        filling = filling._replace(reply=content.document)
        if state is not State.SUCCEEDED:
            snapshot = self._read(state, content, say, verdict.word)
        else:
            try:
                snapshot = yield from self._results(content, filling, say)
            except NothingToFill as missing:
                say(f"nothing in the reply fills {{{missing}}}")
                note = f"The result could not be fetched: {self.title} gave no {missing}."
                snapshot = Snapshot(state=state, note=note)
        snapshot = self._reader.with_facts(snapshot, content.document)
        return snapshot.model_copy(update={"dashboard": self._page(filling)})

    def _filling(self, job: JobKey) -> Filling:
        return Filling(self._naming.values(job.endpoint, job.id))

    def _page(self, filling: Filling) -> str:
        with suppress(NothingToFill):
            origin = urljoin(self._status.url.address(filling), "/")
            url = self._dashboard.address(filling, origin) if self._dashboard else ""
            return url if is_link(url) else ""
        return ""

    def _state_in(self, verdict: Verdict, reply: Reply) -> State | None:
        """None for an unknown job. Raises if the reply says nothing about it."""
        match verdict.outcome:
            case State():
                return verdict.outcome
            case NoState.NOT_FOUND:
                return None
            case NoState.KEY_REFUSED:
                raise replies.refused_key(self)
            case NoState.NO_BALANCE:
                raise replies.no_balance(self)
            case NoState.TRY_LATER:
                raise TryLater(verdict.poll_error, after=retry_after(reply.headers))

    def _results(self, status: Content, filling: Filling, say: Say) -> Exchange[Snapshot]:
        asked = self._status.url.address(filling)
        if self._download:
            return linked_result(self._download.address(filling, asked))
        if not self._result:
            return self._redirected(asked, status.reply) or self._read(State.SUCCEEDED, status, say)
        if self._leads_elsewhere(self._result, filling):
            say("the result is on another host, so it is downloaded from there with no key")
            return linked_result(self._result.url.address(filling, asked))

        request = self._result.build(filling, self._status)
        content = read_content((yield request))
        verdict = self._result_rules.verdict(content)
        if not verdict and (elsewhere := self._redirected(request.url, content.reply)):
            return elsewhere
        if not verdict and content.reply.status == 202:
            raise TryLater("HTTP 202 in place of the result")
        verdict = verdict or by_status(content) or by_code(content)
        verdict = verdict or Verdict(State.SUCCEEDED, "this is the result")
        say(verdict.because)
        if state := self._state_in(verdict, content.reply):
            return self._read(state, content, say)
        note = f"{self.title} no longer has the result ({complaint(content)})."
        return Snapshot(state=State.SUCCEEDED, note=line(note))

    def _read(self, state: State, content: Content, say: Say, word: str = "") -> Snapshot:
        for miss in self._reader.misses(state, content):
            say(miss)
        if state is State.SUCCEEDED:
            return self._reader.success(content)
        return self._reader.without_results(state, content, word)

    def _redirected(self, asked: str, reply: Reply) -> Snapshot | None:
        if 300 <= reply.status < 400 and "location" in reply.headers:
            with suppress(ValueError):
                # Headers come unscrubbed, and a redirect may carry on a key from our query.
                url = urljoin(asked, reply.headers["location"])
                return linked_result(Scrubber(self.secrets).text(url))
        return None

    def _leads_elsewhere(self, request: RequestTemplate, filling: Filling) -> bool:
        """Whether the reply chose another origin, which could be anywhere, even a private one."""
        chosen_by_reply = request.url.pieces[0].path or request.url.pieces[0].text.startswith("/")
        address = request.address(filling, self._status)
        return bool(chosen_by_reply) and origin_of(address) != self._origin


class Cancellable(Configured):
    def cancel(self, job: JobKey) -> Exchange[None]:
        assert self._cancel
        filling = self._filling(job)
        if any(piece.path for piece in self._cancel.placeholders):
            status = read_content((yield self._status.build(filling)))
            self._state_in(self._judge.verdict(status), status.reply)
            filling = filling._replace(reply=status.document)
        try:
            if self._leads_elsewhere(self._cancel, filling):
                raise GiveUp(f"{self.title} gave a cancel address on another host.")
            request = self._cancel.build(filling, self._status)
        except NothingToFill as missing:
            raise GiveUp(f"{self.title} gave no {missing} to cancel it by.") from None

        content = read_content((yield request))
        reply, said = content.reply, record(content.document)
        if content.kind in (Kind.TEXT, Kind.EMPTY):  # which built-in backends take for noise
            reply = replace(reply, body=json.dumps(content.document).encode())
        replies.read_action(self, reply)
        if False in (said.get("success"), said.get("ok")) or is_error(said.get("errors")):
            raise GiveUp(f"{self.title} declined ({complaint(content)}).")


def _later_request(
    parent: Table, key: str, scope: Scope, usual_method: str, *other_keys: str
) -> RequestTemplate | None:
    if key not in parent:
        return None
    table = parent.table(key, 'url = "…"')
    table.allow(*REQUEST_KEYS, *other_keys)
    return RequestTemplate(table, scope.with_reply(), usual_method)


def _shown_url(table: Table, key: str, scope: Scope) -> UrlTemplate | None:
    if key not in table:
        return None
    url = read_url(table, key, scope.with_reply())
    if any(piece.is_secret for piece in url.pieces):
        raise table.mistake(key, "is shown in Slack, so it cannot hold a secret. Take that out.")
    return url


def _limits(table: Table) -> Limits:
    table.allow("per_second", "at_once")
    return Limits(
        per_second=table.number("per_second", Limits.per_second, 0.01, 1000),
        at_once=int(table.number("at_once", Limits.at_once, 1, 100)),
    )
