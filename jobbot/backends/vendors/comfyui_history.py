"""Reads an entry of ComfyUI's history: how a workflow ended, and what its nodes made."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, NamedTuple
from urllib.parse import quote, urlencode

from pydantic import BeforeValidator, Field, PlainValidator

from jobbot.backends.envelope import LONGEST_DURATION, Envelope, Items, Number, Object, Text, Word
from jobbot.backends.extraction.ending import NO_OUTPUT, ending
from jobbot.backends.extraction.files import Files
from jobbot.backends.extraction.values import line, number, printable, record, word
from jobbot.backends.extraction.walk import Contents
from jobbot.backends.vendors.comfyui_graph import Graph, has_seed, settings_of, title_of
from jobbot.core.errors import TryLater
from jobbot.core.snapshot import Snapshot, State

NOTHING_MADE = "The workflow has no output. If it ran before unchanged, every node was cached."

_LAST_EVENTS = ("execution_success", "execution_error", "execution_interrupted")
_MESHES = (".glb", ".gltf", ".obj", ".fbx", ".stl", ".ply")


class Event(Envelope):
    """A step in a job's execution. Only `execution_error` has more than a timestamp."""

    timestamp: Number = None  # in milliseconds
    node_type: Text = ""
    node: Annotated[str, PlainValidator(lambda value: line(str(value), 20))] = Field(
        "", alias="node_id"
    )
    exception_type: Any = None
    exception_message: Any = None
    traceback: Any = None


class Status(Envelope):
    """How a job ended."""

    status_str: Word = ""
    messages: Items = ()  # of [name, Event]


class HistoryEntry(Envelope):
    """What the reply to `GET /history/<id>` holds under the job's id."""

    prompt: Items = ()  # its turn, its id, its graph, the client's data, and the output nodes run
    status: Annotated[Status | None, BeforeValidator(lambda value: record(value) or None)] = None
    outputs: Object = Field(default_factory=dict)  # by node


class NodeFile(NamedTuple):
    """A file that a node made."""

    node: str
    name: str
    url: str
    is_saved: bool  # if not, it is a preview
    details: Mapping[str, Any]  # what else the node says of it, such as a video's frame rate


def read_entry(body: Any, base_url: str) -> Snapshot:
    entry = HistoryEntry.read(body)
    events = _events(entry.status.messages if entry.status else ())
    state = _state(entry, events)
    submitted = dict(enumerate(entry.prompt))
    graph, run = record(submitted.get(2)), submitted.get(4)

    made, values = _sort_outputs(entry.outputs, graph, base_url)
    results = [file for file in made if file.is_saved] or made
    nodes = dict.fromkeys(file.node for file in results) or entry.outputs
    settings = {node: settings_of(graph, node) for node in nodes}
    contents = Contents(values, files=_captioned(results, graph, settings))
    if previews := [file.url for file in made if file not in results]:
        contents.data["previews"], contents.has_more = previews, True
    if details := {file.name: file.details for file in made if file.details}:
        contents.data["files"], contents.has_more = Contents(details, links_are=None).data, True
    contents.warnings += _skipped(graph, run)

    failure = events.get("execution_error") if state is State.FAILED else None
    request = _agreed(list(settings.values())) or (failure and settings_of(graph, failure.node))
    snapshot = ending(state, contents, error=failure and _cause(failure, graph), request=request)
    note = snapshot.note.replace(NO_OUTPUT, NOTHING_MADE)
    return snapshot.model_copy(
        update={
            "note": note,
            "ran_for": _run_time(events),
            "dashboard": base_url,
            "is_fixed": bool(graph) and not has_seed(graph),
        }
    )


def times_of(body: Any) -> tuple[float | None, float | None]:
    """When a job was submitted, or else started, and when it ended. By the server's clock."""
    entry = HistoryEntry.read(body)
    events = _events(entry.status.messages if entry.status else ())
    times = [event.timestamp / 1000 for event in events.values() if event.timestamp]
    return created_at(entry.prompt) or min(times, default=None), max(times, default=None)


def created_at(item: Sequence[Any]) -> float | None:
    """When a queue's item was submitted, which only newer servers say."""
    extra_data = record(dict(enumerate(item)).get(3))
    milliseconds = number(extra_data.get("create_time"), 1e13)
    return milliseconds / 1000 if milliseconds else None


def graph_in(item: Sequence[Any]) -> Graph:
    """The graph in a queue's item, without the client's data, which may hold account tokens."""
    return record(dict(enumerate(item)).get(2))


def _state(entry: HistoryEntry, events: Mapping[str, Event]) -> State:
    outcome = entry.status.status_str if entry.status else ""
    if outcome == "error":
        return State.CANCELLED if "execution_interrupted" in events else State.FAILED
    if outcome == "success" or ("outputs" in entry.model_fields_set and not entry.status):
        return State.SUCCEEDED
    raise TryLater("a history with no outcome in it")


def _sort_outputs(
    by_node: Mapping[str, Any], graph: Graph, base_url: str
) -> tuple[list[NodeFile], dict[str, Any]]:
    """The files, and all other values under their nodes' titles. A node names its kinds freely."""
    files: list[NodeFile] = []
    values: dict[str, list[Any]] = {}
    for node, kinds in by_node.items():
        for kind, items in record(kinds).items():
            others = []
            for item in items if isinstance(items, list) else [items]:
                if not (place := _place_of(item)):
                    others += [] if item is None else [item]
                elif place["type"] != "input":  # which is the job's own upload
                    url = f"{base_url}/view?{urlencode(place, quote_via=quote)}"
                    details = {n: each for n, each in record(item).items() if n not in place}
                    is_saved = place["type"] != "temp"
                    files.append(NodeFile(node, place["filename"], url, is_saved, details))
            if all(isinstance(each, str) and len(each) == 1 for each in others):
                others = ["".join(others)] if others else []  # ComfyUI takes a bare string apart
            if others and kind != "animated":  # that only tells its page how to show the files
                title = title_of(graph, node) or f"node {node}"
                values.setdefault(f"{title}.{kind}", []).extend(others)
    if len(values) == 1 and all(isinstance(each, str) for each in next(iter(values.values()))):
        return files, {"text": values.popitem()[1]}
    return files, dict(values)


def _place_of(item: Any) -> dict[str, str] | None:
    """The arguments of /view, if the item is a file. A 3D preview gives only a path."""
    if isinstance(item, str) and item.lower().endswith(_MESHES) and "://" not in item:
        subfolder, _, filename = item.rpartition("/")
        item = {"filename": filename, "subfolder": subfolder, "type": "output"}
    if not isinstance(record(item).get("filename"), str) or not item.get("type"):
        return None
    return {n: printable(str(item.get(n) or "")) for n in ("filename", "subfolder", "type")}


def _captioned(
    results: Sequence[NodeFile], graph: Graph, settings: Mapping[str, Mapping[str, str]]
) -> Files:
    """The files, each with its node's title and any setting in which it differs from the rest."""
    files, agreed = Files(), _agreed(list(settings.values()))
    for file in results:
        own = settings[file.node].items()
        parts = [title_of(graph, file.node), *(f"{n} {v}" for n, v in own if n not in agreed)]
        caption = line(" · ".join(filter(None, parts))) if len(settings) > 1 else ""
        files.add(file.url, filename=file.name, caption=caption)
    return files


def _agreed(settings: Sequence[Mapping[str, str]]) -> dict[str, str]:
    every = [pair for each in settings for pair in each.items()]
    values = {name: {other for key, other in every if key == name} for name, _ in every}
    return {name: each.pop() for name, each in values.items() if len(each) == 1}


def _skipped(graph: Graph, run: Any) -> Iterator[str]:
    """Name the Save nodes that failed validation. The history shows only that they were not run."""
    for node_id, node in graph.items() if run and isinstance(run, list) else ():
        if word(record(node).get("class_type")).startswith("save") and node_id not in run:
            yield f"ComfyUI skipped {title_of(graph, node_id)} (node {line(node_id, 20)})"


def _cause(error: Event, graph: Graph) -> list[Any]:
    names = dict.fromkeys(filter(None, (title_of(graph, error.node), line(error.node_type, 80))))
    where = f"In {', '.join(names)} (node {error.node})" if names else ""
    return [error.model_dump(include={"exception_type", "exception_message", "traceback"}), where]


def _events(messages: Sequence[Any]) -> dict[str, Event]:
    pairs = (each for each in messages if isinstance(each, list) and len(each) == 2)
    return {word(name): Event.read(event) for name, event in pairs}


def _run_time(events: Mapping[str, Event]) -> float | None:
    start = events.get("execution_start", Event.read({})).timestamp
    end = next((events[name].timestamp for name in _LAST_EVENTS if name in events), None)
    return number((end - start) / 1000, LONGEST_DURATION) if start and end else None
