import json

import pytest

from jobbot.backends.extraction.ending import NO_OUTPUT, completed, failed
from jobbot.backends.extraction.streams import read_chunks, with_stream
from jobbot.core.snapshot import State, Stream
from tests.backends.exchanges import FILES, RED, RED_BASE64, inline, link

EVENTS = "".join(
    f"data: {json.dumps({'choices': [{'delta': {'content': word}}]})}\n\n" for word in ("A", " fox")
)
EVENTS += "data: [DONE]\n\n"


def streamed(*reads, final=None):
    """The ending of a job whose stream gave these lists of chunks."""
    stream, text, data = Stream(), "", ""
    for chunks in reads:
        read = read_chunks(chunks, stream)
        text, data = text + read.text, data + read.data
        stream = Stream(
            len(text), data_length=len(data), outputs=read.outputs, cut_event=read.cut_event
        )
    return with_stream(final or completed(None), stream, text, data)


@pytest.mark.parametrize(
    ("chunks", "text"),
    [
        (["Once", " upon", "\n"], "Once upon\n"),
        (["data", " is", " data", ":"], "data is data:"),
        ([{"text": ["a", "b"], "input_tokens": 2}, ["c", "d"]], "abcd"),
        ([{"choices": [{"tokens": ["a", " b"]}]}], "a b"),
        ([{"choices": [{"delta": d}]} for d in ({"role": "assistant"}, {"content": "Hi"})], "Hi"),
    ],
)
def test_chunks_read_as_text(chunks, text):
    assert read_chunks(chunks, Stream()).text == text


def test_events_are_joined_wherever_they_were_cut():
    whole = streamed([EVENTS])
    assert (whole.text, whole.fields, whole.outputs) == ("A fox", (), ())
    for cut in range(len(EVENTS)):
        start, end = EVENTS[:cut], EVENTS[cut:]
        assert streamed([start, end]) == streamed([start], [end]) == whole
        assert completed([start, end]).text == "A fox"
    assert streamed(*([letter] for letter in EVENTS)) == whole


def test_an_event_that_never_ends_is_kept():
    assert "half" in streamed(['data: {"text": "A"}\n\ndata: {"text": "half']).model_dump_json()


def test_files_and_other_fields_are_results():
    snapshot = streamed([{"frame": RED_BASE64}], [{"url": FILES + "fox.png", "voice_id": "v7"}])
    assert snapshot.outputs == (inline("image-1.png", RED), link("fox.png"))
    assert (snapshot.fields, snapshot.note) == ((("voice_id", "v7"),), "")


def test_a_file_sent_in_small_pieces_is_kept():
    pieces = [RED_BASE64[start : start + 20] for start in range(0, len(RED_BASE64), 20)]
    assert streamed(pieces).outputs == (inline("image-1.png", RED),)


def test_progress_moves_the_bar_and_its_other_figures_are_kept():
    chunks = [{"progress": 10}, {"step": 3, "total": 4, "loss": 0.5}]
    read = read_chunks(chunks, Stream())
    assert (read.snapshot.progress, read.snapshot.note) == (0.75, "step 3 of 4 · loss 0.5")
    assert (read.text, json.loads(streamed(chunks).text)) == ("", chunks[1:])


@pytest.mark.parametrize("chunks", [["A", " fox"], ["un", "seen"], ["A", {"image": RED_BASE64}]])
def test_an_aggregate_output_repeats_nothing(chunks):
    snapshot = streamed(chunks, final=completed(chunks))
    assert snapshot.text_was_streamed
    assert snapshot.outputs == streamed(chunks).outputs


def test_a_stream_of_nothing_but_an_error_has_failed():
    snapshot = streamed([{"error": "No such model"}])
    assert (snapshot.state, snapshot.error) == (State.FAILED, "No such model")


def test_an_error_after_some_text_is_a_warning():
    snapshot = streamed(["A", {"error": "Cut off"}])
    assert (snapshot.state, snapshot.note) == (State.SUCCEEDED, "Warning: Cut off")


def test_a_failed_job_keeps_its_stream():
    snapshot = streamed(["A", FILES + "fox.png"], final=failed("No memory"))
    assert (snapshot.state, snapshot.error, snapshot.text) == (State.FAILED, "No memory", "A")
    assert snapshot.outputs == (link("fox.png"),)


def test_only_a_success_is_said_to_lack_output():
    assert (streamed([]).note, streamed([], final=failed("No memory")).note) == (NO_OUTPUT, "")
