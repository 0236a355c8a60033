"""What `jobbot status` says about a job. Pure: a sighting in, text out."""

import json
from collections.abc import Iterator, Sequence
from textwrap import indent

from jobbot.backends.registry import Backends
from jobbot.cli.following import Sighting
from jobbot.core.errors import NeedsAdmin
from jobbot.core.snapshot import Media, Snapshot, State
from jobbot.core.text import count, dollars, duration, progress_bar, short_id


def as_text(sighting: Sighting, backends: Backends) -> str:
    lines = [_headline(sighting, backends, sighting.key.id)]
    if sighting.snapshot:
        lines += _results(sighting.snapshot, sighting.streamed)
        lines += _details(sighting.snapshot)
    elif backend := backends.get(sighting.key.backend):
        retention = backend.retention_of(sighting.key)
        lines.append(f"Check the id, and that it was made with the same account. {retention}")
    return "\n".join(line.rstrip() for line in lines if line)


def as_json(sighting: Sighting) -> str:
    fields: dict[str, object] = dict(sighting.key._asdict())
    if sighting.snapshot:
        fields |= sighting.snapshot.model_dump(mode="json")
    elif sighting.trouble:
        fields |= {"state": "unknown", "note": str(sighting.trouble)}
    else:
        fields["state"] = State.NOT_FOUND
    if sighting.streamed:
        fields["streamed"] = sighting.streamed
    return json.dumps(fields)


def trouble(sighting: Sighting, backends: Backends) -> str:
    if isinstance(sighting.trouble, NeedsAdmin):
        return str(sighting.trouble)
    title = backends.title(sighting.key.backend)
    return f"No answer from {title} about job {short_id(sighting.key.id)}: {sighting.trouble}"


def progress_of_one(sighting: Sighting, backends: Backends) -> str:
    if sighting.trouble:
        return f"{trouble(sighting, backends)}. Asking again."
    line = _headline(sighting, backends, short_id(sighting.key.id))
    return f"{line} {sighting.snapshot.note}" if sighting.snapshot else f"{line}. Looking again."


def progress_of_many(ended: Sequence[bool]) -> str:
    bar = progress_bar(sum(ended) / len(ended))
    return f"{bar} {sum(ended)} of {count(len(ended), 'job')} ended"


def _headline(sighting: Sighting, backends: Backends, job_id: str) -> str:
    state = sighting.state.replace("_", " ").capitalize()
    line = f"{state}: {backends.title(sighting.key.backend)} job {job_id}"
    progress = sighting.snapshot.progress if sighting.snapshot else None
    if progress is None or sighting.state.ended:
        return line
    return f"{line} {progress_bar(progress)} {progress:.0%}"


def _results(snapshot: Snapshot, streamed: str) -> Iterator[str]:
    yield snapshot.note
    yield snapshot.error
    yield indent(snapshot.traceback, "  ")
    repeats_stream = snapshot.text.removesuffix("…") in streamed
    if not repeats_stream:
        yield snapshot.text
    for output in snapshot.outputs:
        size = count(len(output.data or b""), "byte")
        if output.url:
            yield output.url
        elif output.media is not Media.TEXT:
            yield f"{output.name}: {output.media} of {size}, sent in the reply with no link"
        elif not repeats_stream:
            yield f"That is an excerpt of {size}."


def _details(snapshot: Snapshot) -> Iterator[str]:
    details = {
        "Prompt": snapshot.prompt,
        "Seed": snapshot.seed,
        "Size": snapshot.size,
        "Queued for": "" if snapshot.queued_for is None else duration(snapshot.queued_for),
        "Ran for": "" if snapshot.ran_for is None else duration(snapshot.ran_for),
        "Cost": "" if snapshot.cost is None else dollars(snapshot.cost),
        "Dashboard": snapshot.dashboard if snapshot.state.failure else "",
    }
    return (f"{name}: {value}" for name, value in details.items() if value)
