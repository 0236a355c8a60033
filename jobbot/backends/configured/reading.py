"""Turn a reply whose state is known into a snapshot."""

from collections.abc import Iterator
from typing import Any

from jobbot.backends.configured import defaults
from jobbot.backends.configured.contents import Content, Kind
from jobbot.backends.configured.paths import Path, path_at
from jobbot.backends.configured.tables import Table
from jobbot.backends.extraction.files import Files, is_link
from jobbot.backends.extraction.metadata import HIGHEST_COST, read_facts
from jobbot.backends.extraction.outputs import completed, failed, succeeded
from jobbot.backends.extraction.progress import percentage, ratio, running
from jobbot.backends.extraction.values import clean, fields, line, number, seconds_between
from jobbot.core.snapshot import Media, Snapshot, State

READING_KEYS = ("progress", "note", "output", "error", "cost")
NO_OUTPUT = "The job returned no output."

_PROGRESS_FORMS = ({"fraction"}, {"percent"}, {"done", "total"})
_ENDED_AT = ("completed_at", "finished_at", "ended_at")


class Reader:
    def __init__(self, table: Table) -> None:
        self._progress = _progress_paths(table)
        self._note, self._output, self._error, self._cost = (
            path_at(table, key) for key in ("note", "output", "error", "cost")
        )

    def without_results(self, state: State, content: Content, word: str) -> Snapshot:
        """For every state but success."""
        document = content.document
        if state.failure:
            return self._failure(state, document, word)
        if state.ended or content.reply.status >= 300:
            return Snapshot(state=state)
        note = line(self._note.find(document)) if self._note else ""
        if state is State.QUEUED:
            return Snapshot(state=state, note=note)
        guess = running(defaults.progress_in(document))
        progress = self._fraction(document) if self._progress else guess.progress
        return Snapshot(state=state, progress=progress, note=note if self._note else guess.note)

    def success(self, content: Content) -> Snapshot:
        if content.kind is Kind.FILE:
            files = Files()
            files.add_bytes(content.reply.body, "result")
            return succeeded(files, "", "txt")
        if content.kind is Kind.TEXT and not is_link(content.document):
            extension = "jsonl" if content.document.startswith("{") else "txt"
            return succeeded(Files(), clean(content.document), extension)
        document = content.document
        output = self._output.find(document) if self._output else defaults.output_in(document)
        error = defaults.report_in(document).said.get("error")
        if self._output and self._output.misses(document):
            return completed(
                None, error=error, if_empty=f"No result is shown: {_miss(self._output)}."
            )
        return completed(output, error=error, if_empty=NO_OUTPUT)

    def misses(self, state: State, content: Content) -> Iterator[str]:
        """Tells of each path that is read in this state and finds nothing."""
        paths: list[Path | None] = []
        if state is State.SUCCEEDED and content.kind is Kind.JSON:
            paths = [self._output]
        elif state.failure:
            paths = [self._error]
        elif not state.ended:
            paths = [self._note, *(self._progress.values() if state is State.RUNNING else ())]
        return (_miss(path) for path in paths if path and path.misses(content.document))

    def with_facts(self, snapshot: Snapshot, document: Any) -> Snapshot:
        said = fields(defaults.report_in(document).said)
        visual = any(output.media in (Media.IMAGE, Media.VIDEO) for output in snapshot.outputs)
        facts = read_facts(said, visual=visual)
        facts = {name: getattr(snapshot, name) or value for name, value in facts.items()}
        # Vendors count cost in credits as often as in dollars, so it is never guessed.
        facts["cost"] = self._cost and number(self._cost.find(document), HIGHEST_COST)
        created, started = said.get("created_at"), said.get("started_at")
        facts["queued_for"] = seconds_between(created, started)
        if snapshot.state.ended:
            ended = next(filter(None, map(said.get, _ENDED_AT)), None)
            facts["ran_for"] = seconds_between(started or created, ended)
        return snapshot.model_copy(update=facts)

    def _failure(self, state: State, document: Any, word: str) -> Snapshot:
        snapshot = failed(self._error and self._error.find(document), state=state)
        if not snapshot.error:
            snapshot = failed(*defaults.errors_in(document), state=state)
        if not snapshot.error and defaults.spelling_of(word) not in defaults.STATES:
            snapshot = failed(word, state=state)  # such as "Content Moderated"
        return snapshot

    def _fraction(self, document: Any) -> float | None:
        found = {form: path.find(document) for form, path in self._progress.items()}
        if "percent" in found:
            return percentage(found["percent"])
        return number(found["fraction"], 1) if "fraction" in found else ratio(found)


def linked_result(url: str) -> Snapshot:
    """A success whose one file is left for the copier to fetch."""
    files = Files()
    if is_link(url):
        files.add_link(url, Media.FILE)
    return succeeded(files, "", "txt", if_empty="The result's address is not an http(s) link.")


def _miss(path: Path) -> str:
    return f'{path.key} = "{path.source}" matches nothing in the reply'


def _progress_paths(parent: Table) -> dict[str, Path]:
    table = parent.table("progress", 'percent = "<path>"')
    table.allow("fraction", "percent", "done", "total")
    if table.values and set(table) not in _PROGRESS_FORMS:
        raise parent.mistake("progress", "needs fraction, or percent, or both done and total.")
    return {form: Path(table, form, table.text(form)) for form in table}
