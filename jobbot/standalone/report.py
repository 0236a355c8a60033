"""Words what a poll found, as text or as JSON."""

import json
from collections.abc import Iterator, Sequence
from textwrap import indent
from typing import Any

from jobbot.backends.registry import Backends
from jobbot.core.errors import NeedsAdmin
from jobbot.core.snapshot import Media, Snapshot, State
from jobbot.core.text import count, dollars, duration, progress_bar, short_id
from jobbot.standalone.following import PollResult

# Only Slack's endings use these, and a field that is once printed must stay.
_NOT_PRINTED = {"is_fixed", "text_was_streamed"}


def as_text(result: PollResult, backends: Backends) -> str:
    lines = [_headline(result, backends, result.key.id)]
    if result.snapshot:
        lines += _results(result.snapshot, result.streamed)
        lines += _details(result.snapshot)
    elif backend := backends.get(result.key.backend):
        retention = backend.retention_of(result.key)
        lines.append(f"Check the id, and that it was made with the same account. {retention}")
    return "\n".join(line.rstrip() for line in lines if line)


def as_json(result: PollResult) -> str:
    return json.dumps(as_fields(result))


def as_fields(result: PollResult) -> dict[str, Any]:
    fields: dict[str, Any] = dict(result.key._asdict())
    if result.snapshot:
        fields |= result.snapshot.model_dump(mode="json", exclude=_NOT_PRINTED)
        fields["attachments"] = {
            each.name: each.data.decode(errors="replace")
            for each in result.snapshot.outputs
            if each.media is Media.TEXT and each.data
        }
    elif result.poll_error:
        fields |= {"state": "unknown", "note": str(result.poll_error)}
    else:
        fields["state"] = State.NOT_FOUND
    if result.streamed:
        fields["streamed"] = result.streamed
    if result.streamed_data:
        fields["streamed_data"] = result.streamed_data
    if result.saved_in:
        fields["saved_in"] = result.saved_in
    return fields


def poll_error(result: PollResult, backends: Backends) -> str:
    if isinstance(result.poll_error, NeedsAdmin):
        return str(result.poll_error)
    title = backends.title(result.key.backend)
    return f"No answer from {title} about job {short_id(result.key.id)}: {result.poll_error}"


def progress_of_one(result: PollResult, backends: Backends) -> str:
    if result.poll_error:
        return f"{poll_error(result, backends)}. Asking again."
    line = _headline(result, backends, short_id(result.key.id))
    return f"{line} {result.snapshot.note}" if result.snapshot else f"{line}. Looking again."


def progress_of_many(ended: Sequence[bool]) -> str:
    bar = progress_bar(sum(ended) / len(ended))
    return f"{bar} {sum(ended)} of {count(len(ended), 'job')} ended"


def _headline(result: PollResult, backends: Backends, job_id: str) -> str:
    state = result.state.replace("_", " ").capitalize()
    line = f"{state}: {backends.title(result.key.backend)} job {job_id}"
    progress = result.snapshot.progress if result.snapshot else None
    if progress is None or result.state.ended:
        return line
    return f"{line} {progress_bar(progress)} {progress:.0%}"


def _results(snapshot: Snapshot, streamed: str) -> Iterator[str]:
    yield snapshot.note
    yield snapshot.error
    yield indent(snapshot.traceback, "  ")
    yield indent(snapshot.logs, "  ")
    repeats_stream = snapshot.text.removesuffix("…") in streamed
    if not repeats_stream:
        yield snapshot.text
    for output in snapshot.outputs:
        size = count(len(output.data or b""), "byte")
        copies = f"  (×{output.copies})" if output.copies > 1 else ""
        if output.url:
            yield f"{output.url}{copies}  {output.caption}"
        elif output.media is not Media.TEXT:
            yield f"{output.name}: {output.media} of {size}, sent in the reply with no link{copies}"
        elif not (repeats_stream and output.name == "stream.txt"):
            yield f"{output.name} ({size}) has more than is shown here. The JSON form has it."
    yield from (f"{name}: {value}" for name, value in snapshot.fields)


def _details(snapshot: Snapshot) -> Iterator[str]:
    details = {
        "Prompt": snapshot.prompt,
        "Seed": snapshot.seed,
        "Size": snapshot.size,
        "Model": snapshot.model,
        "Queued for": "" if snapshot.queued_for is None else duration(snapshot.queued_for),
        "Ran for": "" if snapshot.ran_for is None else duration(snapshot.ran_for),
        "Cost": "" if snapshot.cost is None else dollars(snapshot.cost),
        "Dashboard": snapshot.dashboard if snapshot.state.failure else "",
    }
    return (f"{name}: {value}" for name, value in details.items() if value)
