"""The snapshot of a job that has ended: its state, cause, files, text and other fields."""

from collections.abc import Iterable, Iterator
from typing import Any

from jobbot.backends.extraction import names
from jobbot.backends.extraction.errors import Cause, carried_error, is_error
from jobbot.backends.extraction.events import parse_events
from jobbot.backends.extraction.fields import short_fields, take_text
from jobbot.backends.extraction.metadata import take_metadata
from jobbot.backends.extraction.shapes import Shapes
from jobbot.backends.extraction.values import fits, last_name, line, record
from jobbot.backends.extraction.walk import Contents, as_json
from jobbot.core.snapshot import EXCERPT_LENGTH, MOST_OUTPUTS, Media, Output, Snapshot, State
from jobbot.core.text import clip

NO_OUTPUT = "The job returned no output."
ONLY_INPUT = "The job returned only its input or secrets, which are not shown."
_NOTE_LENGTH = 500


def completed(output: Any, links_are: Media = Media.FILE, **more: Any) -> Snapshot:
    """The ending of a job that its backend calls complete, which may yet have failed."""
    return ending(State.SUCCEEDED, Contents(parse_events(output), links_are), **more)


def failed(error: Any, output: Any = None, *, state: State = State.FAILED, **more: Any) -> Snapshot:
    """The ending of a job that did not succeed, with whatever it did make."""
    return ending(state, Contents(parse_events(output)), error=error, **more)


def reason_in(body: Any) -> str:
    """What an error reply says went wrong, in one line."""
    return line(body if isinstance(body, str) else Cause(None, Contents(body).data).error, 200)


def ending(
    state: State,
    contents: Contents,
    *,
    error: Any = None,
    logs: str = "",
    request: Any = None,
    text: str = "",
    text_name: str = "output.txt",
    warnings: Iterable[str] = (),
    has_cost: bool = False,
) -> Snapshot:
    """`error`, `logs`, `request`, and a clean `text` and `warnings` come from beside the output.

    `has_cost` says that a field called `cost` is the job's, in dollars.
    """
    is_code = state.failure and error and not isinstance(error, str)
    error = contents.add_error(error) if is_error(error) or is_code else None
    shapes = Shapes(contents)
    text = (text or take_text(contents, shapes.text)).strip()
    if state is State.SUCCEEDED and not contents.is_plain:
        state = State.FAILED if shapes.failed else _true_state(contents, error, bool(text))
    request = {} if contents.is_plain else _take_echo(contents) or request
    has_result = text or contents.files.outputs or shapes.has_pieces
    is_data = state is State.SUCCEEDED and bool(contents.values) and not has_result
    found = {} if contents.is_plain else take_metadata(contents, request, has_cost=has_cost)
    if state is not State.SUCCEEDED:
        found |= _take_cause(contents, error, logs)
        text = "" if text in found["error"] or text in found["traceback"] else text
    shapes.set_aside()
    note = "; ".join(dict.fromkeys([*warnings, *_take_warnings(contents)]))

    attachments = {text_name: text} if len(text) > EXCERPT_LENGTH else {}
    if is_data:
        text, contents.values = as_json(contents.data), {}  # the data reads best as it came
        contents.has_more = len(text) > EXCERPT_LENGTH
    fields = short_fields(contents, shapes.encodings)
    if contents.has_more or not fits(note, _NOTE_LENGTH):
        whole = contents.data if error is None else {"error": error, "output": contents.data}
        attachments["output.json"] = as_json(whole)
    for name, whole in attachments.items():
        contents.files.add_output(Output(media=Media.TEXT, name=name, data=whole.encode()))

    note = note and f"Warning: {line(note, _NOTE_LENGTH)}"
    if state is State.SUCCEEDED and not (contents.files.outputs or text or fields):
        note = f"{ONLY_INPUT if contents.has_hidden else NO_OUTPUT} {note}".strip()
    outputs, excerpt = tuple(contents.files.outputs), clip(text, EXCERPT_LENGTH)
    return Snapshot(state=state, outputs=outputs, text=excerpt, fields=fields, note=note, **found)


def _true_state(contents: Contents, error: Any, has_text: bool) -> State:
    """A job that made no result and carries an error has failed."""
    if contents.files.has_result:
        return State.SUCCEEDED
    carried = State.FAILED if error and not has_text else carried_error(contents.data, has_text)
    return carried or State.SUCCEEDED


def _take_echo(contents: Contents) -> Any:
    """The request, if the worker sent it back."""
    data = record(contents.data)
    echoes = [name for name in names.REQUEST if record(data.get(name))]
    for path in [path for path in contents.values if path.partition(".")[0] in echoes]:
        del contents.values[path]
    contents.has_hidden |= bool(echoes)
    return {key: value for name in echoes for key, value in contents.data.pop(name).items()}


def _take_cause(contents: Contents, error: Any, logs: str) -> dict[str, Any]:
    cause = Cause(error, None if contents.is_plain else contents.data, logs=logs)
    contents.has_more |= not cause.is_whole
    for path, values in contents.values.items():
        values[:] = [each for each in values if (last_name(path), each) not in cause.used]
    return {"error": cause.error, "traceback": cause.traceback, "logs": cause.logs}


def _take_warnings(contents: Contents) -> Iterator[str]:
    yield from contents.warnings
    if left_out := contents.files.left_out:
        yield f"only the first {MOST_OUTPUTS} of {MOST_OUTPUTS + left_out:,} files are kept"
    for path, values in {}.items() if contents.is_plain else contents.values.items():
        outer, name = last_name(path.rpartition(".")[0]), last_name(path)
        if names.SAFETY_FLAG.fullmatch(name) and any(each is True for each in values):
            yield f"a safety check flagged the result ({name})"
            values[:] = values if values[1:] else []  # a list tells which picture it was
        elif name in names.WARNING or (outer in names.WARNING and name in names.MESSAGE):
            yield from (each for each in values if isinstance(each, str) and is_error(each))
            values[:] = [each for each in values if not (isinstance(each, str) and is_error(each))]
