"""Find the results in any JSON that a backend calls complete."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from jobbot.backends import failures
from jobbot.backends.blobs import PLACEHOLDER
from jobbot.backends.facts import read_facts
from jobbot.backends.files import MOST_OUTPUTS, Files, is_link
from jobbot.backends.prose import TEXT_NAMES, prose_in
from jobbot.backends.sifting import Sifted, as_json
from jobbot.backends.values import clean, fields, line, record, snake_case, unquoted
from jobbot.core.snapshot import EXCERPT_LENGTH, Media, Output, Snapshot, State
from jobbot.core.text import clip

_WRAPPERS = ("output", "result", "data", "response", "body")
_NO_FINDING = {"status", "success", "cost", "error", "errors", "warning", "warnings"}
_MOST_WRAPPERS = 4
_MOST_PIECES_CHECKED = 50
_BOOKKEEPING = re.compile(
    r"status|state|success|ok|code|id|type|object|role|model|index|done|usage|metrics|cost|seed"
    r"|errors?|warnings?|created|elapsed|duration|width|height|size|format|file_?name"
    r"|.*_(id|at|time|ms|tokens|reason|type|size|code|duration|count)"
)


def completed(
    output: Any, *, error: Any = None, links_are: Media = Media.FILE, if_empty: str = ""
) -> Snapshot:
    """The ending of a job that its backend calls complete, which may yet be a failure.

    `error` is the job's own error field. `if_empty` is the note for a job with nothing to show.
    """
    layers = list(_layers(output))
    if failures.declares_failure(layers[0]):
        return failed(error, *layers)

    sifted = Sifted(layers[0], links_are)
    data = list(_layers(sifted.data))[-1]
    prose = _prose(data)
    if not sifted.files and not prose and (failures.is_error(error) or _reports_failure(layers)):
        return failed(error, *layers)

    text, extension = _text(sifted, data, prose)
    warning = _warning(error, layers)
    snapshot = succeeded(sifted.files, text, extension, note=warning, if_empty=if_empty)
    visual = any(output.media in (Media.IMAGE, Media.VIDEO) for output in snapshot.outputs)
    return snapshot.model_copy(update=read_facts(layers[0], visual=visual))


def succeeded(
    files: Files, text: str, extension: str, *, note: str = "", if_empty: str = ""
) -> Snapshot:
    """`text` is already clean. `extension` is for the file that holds it, if it is long."""
    text, whole = text.strip(), []
    if len(text) > EXCERPT_LENGTH:
        whole = [Output(media=Media.TEXT, name=f"output.{extension}", data=text.encode())]
    kept = files.outputs[: MOST_OUTPUTS - len(whole)]
    if len(kept) < len(files):
        note = f"Only the first {len(kept)} of {len(files):,} files are shown. {note}"
    elif not kept and not text:
        note = f"{if_empty} {note}"
    return Snapshot(
        state=State.SUCCEEDED,
        outputs=(*kept, *whole),
        text=clip(text, EXCERPT_LENGTH),
        note=line(note),
    )


def failed(*reasons: Any, state: State = State.FAILED) -> Snapshot:
    error, traceback = failures.read_failure(*reasons)
    return Snapshot(state=state, error=error, traceback=traceback)


def _layers(value: Any) -> Iterator[Any]:
    """The value, then what it merely wraps, and so on inwards."""
    for _ in range(_MOST_WRAPPERS):
        yield (value := unquoted(value))
        said = record(value)
        if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
            value = value[0]
        elif len(names := _telling_names(said)) == 1 and names[0] in _WRAPPERS:
            value = said[names[0]]
        else:
            return


def _telling_names(value: Any) -> list[str]:
    return [
        name
        for name, item in record(value).items()
        if item not in (None, "", [], {}) and not _BOOKKEEPING.fullmatch(snake_case(name))
    ]


def _reports_failure(layers: Sequence[Any]) -> bool:
    """For output with no file or text to set against an error."""
    if any(map(failures.declares_failure, layers)):
        return True
    if any(map(failures.declares_success, layers)):
        return False
    inner = layers[-1]
    pieces = inner[:_MOST_PIECES_CHECKED] if isinstance(inner, list) else []
    return (
        any(map(failures.holds_error, layers))
        or (failures.is_error(fields(inner).get("errors")) and not _has_data(inner))
        or (bool(pieces) and all(map(_is_failure, pieces)))
    )


def _is_failure(piece: Any) -> bool:
    return failures.holds_error(piece) or (
        failures.declares_failure(piece) and set(_telling_names(piece)) <= {"message"}
    )


def _warning(error: Any, layers: Sequence[Any]) -> str:
    last_pieces = layers[-1][-_MOST_PIECES_CHECKED:] if isinstance(layers[-1], list) else []
    remarks = [error] + [
        said.get(name)
        for said in map(record, (*layers, *last_pieces))
        for name in ("error", "errors", "warning", "warnings")
    ]
    warning = failures.read_failure(*filter(failures.is_error, remarks)).error
    return warning and "Warning: " + warning.replace("\n", "; ")


def _prose(data: Any) -> str:
    if isinstance(data, list) and not _is_pieces_of_text(data):
        return ""
    text = clean(prose_in(data) or "")  # again, as joined pieces can add up to base64
    return text if text.replace(PLACEHOLDER, "").strip() else ""


def _is_pieces_of_text(items: list[Any]) -> bool:
    """As against labels or rows, which would be nonsense if run together."""
    if all(isinstance(item, str) for item in items):
        return len(items) == 1 or any(item != item.strip() or "data:" in item[:5] for item in items)
    return not any(map(_data_beside_text, items))


def _data_beside_text(value: Any) -> dict[str, Any]:
    if "choices" in record(value):
        return {}
    return {
        name: value[name]
        for name in _telling_names(value)
        if name not in (*TEXT_NAMES, "message") and _has_data(value[name])
    }


def _text(sifted: Sifted, data: Any, prose: str) -> tuple[str, str]:
    """The text to show, and the extension that suits it."""
    if any(output.media is not Media.FILE for output in sifted.files.outputs):
        return prose, "txt"  # pictures speak for themselves
    if prose:
        rest = _data_beside_text(data)
        return f"{prose}\n\n{as_json(rest, indented=True)}" if rest else prose, "txt"
    shown = _has_data(data) or (not sifted.files and _has_findings(data))
    return as_json(data, indented=True) if shown else "", "json"


def _has_data(value: Any) -> bool:
    """Whether there is more to it than files and bookkeeping."""
    if isinstance(value, dict):
        return any(_has_data(value[name]) for name in _telling_names(value))
    if isinstance(value, list):
        return any(map(_has_data, value))
    if isinstance(value, str):
        return value.strip() not in ("", PLACEHOLDER) and not is_link(value)
    return value is not None


def _has_findings(value: Any) -> bool:
    """With nothing else to show, seeming bookkeeping may be the answer: {"word_count": 7}."""
    if isinstance(value, list):
        return any(map(_has_findings, value))
    said = fields(value)
    return any(_has_data(said[name]) or record(said[name]) for name in said.keys() - _NO_FINDING)
