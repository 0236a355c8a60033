"""Turns a reply whose state is known into a snapshot."""

from collections.abc import Callable
from typing import Any

from jobbot.backends.configured import defaults
from jobbot.backends.configured.contents import Content, Kind
from jobbot.backends.configured.paths import Path
from jobbot.backends.configured.schema import BackendTable
from jobbot.backends.envelope import epoch_time, seconds_between
from jobbot.backends.extraction.ending import completed, ending, failed
from jobbot.backends.extraction.errors import is_error
from jobbot.backends.extraction.files import Files, is_link
from jobbot.backends.extraction.metadata import HIGHEST_COST, metadata_of
from jobbot.backends.extraction.progress import percentage, ratio, running
from jobbot.backends.extraction.values import clean, fields, line, number
from jobbot.backends.extraction.walk import Contents
from jobbot.core.snapshot import Snapshot, State

_ENDED_AT = ("completed_at", "finished_at", "ended_at")


class Reader:
    """Reads replies by a table's paths, or else the defaults. `place` is its dotted name."""

    def __init__(self, table: BackendTable, place: str) -> None:
        self._table, self._place = table, place
        self._progress: dict[str, Path] = {form: path for form, path in table.progress if path}

    def read(
        self, state: State, content: Content, say: Callable[[str], None], word: str = ""
    ) -> Snapshot:
        """Make the snapshot, and `say` which paths found nothing. `word` is the state word."""
        for key, path in self._paths_for(state, content).items():
            if path and path.misses(content.document):
                say(self._describe_miss(key, path))
        if state is State.SUCCEEDED:
            return self._success(content)
        document = content.document
        if state.failure:
            return self._failure(state, document, word)
        if state is State.CANCELLED:
            return failed(None, self._partial_output(document), state=state)
        if state.ended or content.reply.status >= 300:
            return Snapshot(state=state)
        note = line(self._table.note.find(document)) if self._table.note else ""
        if state is State.QUEUED:
            return Snapshot(state=state, note=note)
        report = dict(defaults.progress_in(document))
        if self._progress and number(report.get("progress"), 100) is not None:
            del report["progress"]  # the table says what it means
        guess = running(report)
        progress = self._fraction(document) if self._progress else guess.progress
        return Snapshot(
            state=state, progress=progress, note=note if self._table.note else guess.note
        )

    def _success(self, content: Content) -> Snapshot:
        if content.kind is Kind.FILE:
            files = Files()
            files.add(data=content.reply.body, filename="result")
            return ending(State.SUCCEEDED, Contents(None, files=files))
        if content.kind is Kind.TEXT and not is_link(content.document):
            extension = "jsonl" if content.document.startswith("{") else "txt"
            text, name = clean(content.document), f"output.{extension}"
            return ending(State.SUCCEEDED, Contents(None), text=text, text_name=name)
        document = content.document
        output = (
            self._table.output.find(document)
            if self._table.output
            else defaults.output_in(document)
        )
        said = defaults.report_in(document).said
        error, warnings = said.get("error"), defaults.warnings_in(said)
        if self._table.output and self._table.output.misses(document):
            miss = self._describe_miss("output", self._table.output)
            note = f"No result is shown: {miss}."
            return completed(None, error=error).model_copy(update={"note": note})
        return completed(output, error=error, warnings=warnings)

    def with_facts(self, snapshot: Snapshot, document: Any) -> Snapshot:
        """Add the prompt, seed, size, cost and times that the status reply gives."""
        said = fields(defaults.report_in(document).said)
        facts = metadata_of(defaults.request_in(document), snapshot.outputs)
        facts = {name: getattr(snapshot, name) or value for name, value in facts.items()}
        # Vendors count cost in credits as often as in dollars, so it is never guessed.
        facts["cost"] = self._table.cost and number(self._table.cost.find(document), HIGHEST_COST)
        created, started = said.get("created_at"), said.get("started_at")
        facts["queued_for"] = seconds_between(created, started)
        if snapshot.state.ended:
            ended = next(filter(None, map(said.get, _ENDED_AT)), None)
            facts["ran_for"] = seconds_between(started or created, ended)
            facts["finished_at"] = epoch_time(ended)
        return snapshot.model_copy(update=facts)

    def _failure(self, state: State, document: Any, word: str) -> Snapshot:
        stated = self._table.error and self._table.error.find(document)
        error = stated if is_error(stated) else defaults.errors_in(document)
        if not is_error(error) and defaults.normalize_state(word) not in defaults.STATES:
            error = word  # such as "Content Moderated"
        return failed(error, self._partial_output(document), state=state)

    def _partial_output(self, document: Any) -> Any:
        path = self._table.output
        return path.find(document) if path else defaults.named_output(document)

    def _paths_for(self, state: State, content: Content) -> dict[str, Path | None]:
        """The paths that are read in this state, by key."""
        if state is State.SUCCEEDED and content.kind is Kind.JSON:
            return {"output": self._table.output}
        if state.ended:
            return {"error": self._table.error} if state.failure else {}
        progress = self._progress if state is State.RUNNING else {}
        return {
            "note": self._table.note,
            **{f"progress.{form}": path for form, path in progress.items()},
        }

    def _describe_miss(self, key: str, path: Path) -> str:
        return f'{self._place}.{key} = "{path.source}" matches nothing in the reply'

    def _fraction(self, document: Any) -> float | None:
        found = {form: path.find(document) for form, path in self._progress.items()}
        if "percent" in found:
            return percentage(found["percent"])
        return number(found["fraction"], 1) if "fraction" in found else ratio(found)


def linked_result(url: str) -> Snapshot:
    """A success with one file, which is downloaded later like any other link."""
    if not is_link(url):
        return Snapshot(state=State.SUCCEEDED, note="The result's address is not an http(s) link.")
    return completed(url)
