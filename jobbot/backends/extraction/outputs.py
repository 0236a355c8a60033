"""Find the results in any JSON that a backend calls complete."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from jobbot.backends.extraction import failures
from jobbot.backends.extraction.blobs import PLACEHOLDER
from jobbot.backends.extraction.failures import WRAPPER_NAMES
from jobbot.backends.extraction.files import MOST_OUTPUTS, Files, is_link
from jobbot.backends.extraction.findings import BOOKKEEPING, holds_findings, is_finding
from jobbot.backends.extraction.metadata import read_facts
from jobbot.backends.extraction.prose import TEXT_NAMES, prose_in
from jobbot.backends.extraction.values import clean, fields, line, record, snake_case, unquoted
from jobbot.backends.extraction.walk import Sifted, as_json
from jobbot.core.snapshot import EXCERPT_LENGTH, Media, Output, Snapshot, State
from jobbot.core.text import clip

_NO_FINDING = {"status", "success", "cost", "error", "errors", "warning", "warnings"}
_MOST_WRAPPERS = 4
_MOST_PIECES_CHECKED = 50
_SURELY_DATA = 5000  # items in a list
_RESULT_FIELD = re.compile(r"(^|_)(images?|videos?|outputs?|results?)(_urls?)?$")
_REMARK_NAMES = {"message", "msg", "reason", "detail"}
_ONLY_INPUTS = "The job returned only what looks like its input or settings, which is not shown."


def completed(
    output: Any, *, error: Any = None, links_are: Media = Media.FILE, if_empty: str = ""
) -> Snapshot:
    """The ending of a job that its backend calls complete, which may yet be a failure.

    `error` is the job's own error field. `if_empty` is the note for a job with nothing to show.
    """
    output = _opened(output)
    layers = _layers(output)
    if any(map(failures.declares_failure, layers)):
        return failed(error, *layers)

    sifted = Sifted(output, links_are)
    data = _layers(sifted.data)[-1]
    prose = _prose(data)
    files, written_prompt = sifted.files, ""
    if not files and (ending := _bare_ending(layers)):
        return ending
    if not files and not prose:
        if reports := _failure_reports(error, layers):
            return failed(*reports)
        files, written_prompt = _seeming_inputs(sifted, layers)

    text, extension = _text(files, sifted.data, data, prose or written_prompt)
    if_empty = _ONLY_INPUTS if sifted.withheld else if_empty
    snapshot = succeeded(files, text, extension, note=_warning(error, layers), if_empty=if_empty)
    visual = any(output.media in (Media.IMAGE, Media.VIDEO) for output in snapshot.outputs)
    facts = read_facts(output, visual=visual) | ({"prompt": ""} if written_prompt else {})
    return snapshot.model_copy(update=facts)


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


def _opened(value: Any, depth: int = 0) -> Any:
    """Reads JSON that was sent as a string, except under a name that marks it as a model's text."""
    value = unquoted(value)
    if not isinstance(value, dict) or depth == _MOST_WRAPPERS:
        return value
    names = [name for name in WRAPPER_NAMES if name in value and name not in TEXT_NAMES]
    return value | {name: _opened(value[name], depth + 1) for name in names}


def _layers(value: Any) -> list[Any]:
    """The value, then what it merely wraps, and so on inwards."""
    layers = [value]
    while len(layers) <= _MOST_WRAPPERS:
        if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
            value = value[0]
        elif (name := _only_name(value)) in WRAPPER_NAMES:
            value = value[name]
        else:
            break
        layers.append(value)
    return layers


def _telling_names(value: Any) -> Iterator[str]:
    for name, item in record(value).items():
        if item not in (None, "", [], {}) and not BOOKKEEPING.fullmatch(snake_case(name)):
            yield name


def _only_name(value: Any) -> str:
    """The name of the one field that is not bookkeeping, if there is just one."""
    names = list(islice(_telling_names(value), 2))
    return names[0] if len(names) == 1 else ""


def _bare_ending(layers: Sequence[Any]) -> Snapshot | None:
    """For output that is nothing but "Error: …", or word that the work was stopped."""
    inner = layers[-1]
    if not set(_telling_names(inner)) <= _REMARK_NAMES:
        return None
    if state := failures.stopped_as(inner):
        return failed(inner, state=state)
    said = record(inner).get(_only_name(inner), inner)
    is_models_text = any(_only_name(layer) in TEXT_NAMES for layer in layers)
    if is_models_text or any(map(failures.declares_success, layers)):
        return None
    return failed(said) if failures.is_error_line(said) else None


def _seeming_inputs(sifted: Sifted, layers: Sequence[Any]) -> tuple[Files, str]:
    """With no other result, a mask or a prompt is what the job made, not what it was given."""
    said = {name: value for layer in layers for name, value in fields(layer).items()}
    if any(_RESULT_FIELD.search(name) and not value for name, value in said.items()):
        return Files(), ""  # its result has a place, and is missing
    if sifted.guides or holds_findings(sifted.data):
        return sifted.guides, ""
    prompt = said.get("prompt")
    return sifted.sources, clean(prompt) if isinstance(prompt, str) and not sifted.sources else ""


def _failure_reports(error: Any, layers: Sequence[Any]) -> list[Any]:
    """The parts that tell of a failure, in output with no file or text to set against them."""
    if failures.is_error(error):
        return [error, *layers]
    inner = layers[-1]
    parts = [*layers, *(record(record(inner).get(name)) for name in WRAPPER_NAMES)]
    if any(map(failures.declares_success, layers)):
        return list(filter(failures.declares_failure, parts))
    if failures.is_error(fields(inner).get("errors")) and not _has_data(inner):
        return [inner]
    if isinstance(inner, list) and inner and all(map(_is_failure, inner[:_MOST_PIECES_CHECKED])):
        return [inner]
    return [part for part in parts if failures.holds_error(part) or failures.declares_failure(part)]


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
    if len(items) > _SURELY_DATA and prose_in(items[:_SURELY_DATA]) is None:
        return False
    return all(isinstance(item, str | dict) and not _data_beside_text(item) for item in items)


def _data_beside_text(value: Any) -> dict[str, Any]:
    if "choices" in record(value):
        return {}
    return {
        name: value[name]
        for name in _telling_names(value)
        if name not in (*TEXT_NAMES, "message") and _has_data(value[name])
    }


def _text(files: Files, whole: Any, data: Any, prose: str) -> tuple[str, str]:
    """The text to show, and the extension that suits it."""
    has_media = any(output.media is not Media.FILE for output in files.outputs)
    if prose:
        rest = _findings(_data_beside_text(data)) if has_media else _data_beside_text(data)
        return f"{prose}\n\n{as_json(rest, indented=True)}" if rest else prose, "txt"
    if has_media:
        return as_json(found, indented=True) if (found := _findings(data)) else "", "json"
    if _only_name(data) == "message" and isinstance(data["message"], str):
        return data["message"] if _has_data(data) else "", "txt"
    shown = _has_data(data) or (not files and _may_be_the_answer(data))
    return as_json(whole, indented=True) if shown else "", "json"


def _findings(data: Any) -> Any:
    """Pictures speak for themselves, so their sizes, seeds and timings are left out."""
    if isinstance(data, dict):
        return {name: value for name, value in data.items() if is_finding(name, value)}
    return data if holds_findings(data) else None


def _has_data(value: Any) -> bool:
    """Whether there is more to it than files and bookkeeping."""
    if isinstance(value, dict):
        return any(_has_data(value[name]) for name in _telling_names(value))
    if isinstance(value, list):
        return len(value) > _SURELY_DATA or any(map(_has_data, value))
    if isinstance(value, str):
        return value.strip() not in ("", PLACEHOLDER) and not is_link(value)
    return value is not None


def _may_be_the_answer(value: Any) -> bool:
    """With nothing else to show, seeming bookkeeping may be the answer: {"word_count": 7}."""
    if isinstance(value, list):
        return any(map(_may_be_the_answer, value))
    said = fields(value)
    return any(_has_data(said[name]) or record(said[name]) for name in said.keys() - _NO_FINDING)
