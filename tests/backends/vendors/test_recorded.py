"""Replies that a real ComfyUI and RunPod's real worker gave, read by our backends."""

from urllib.parse import parse_qs, urlsplit

import pytest

from jobbot.backends.extraction.ending import NO_OUTPUT
from jobbot.core.snapshot import Media, State, Stream
from tests.backends.exchanges import BACKENDS, job_at, poll, run, saved, saved_poll


def recorded(backend, name):
    return poll(backend, *saved_poll(f"recorded/{backend}", name))


def path_on_server(output):
    query = parse_qs(urlsplit(output.url).query)
    return "/".join(query.get("subfolder", []) + query["filename"])


@pytest.mark.parametrize(
    ("backend", "name", "state"),
    [
        ("comfyui", "queued", State.QUEUED),
        ("comfyui", "running", State.RUNNING),
        ("comfyui", "preview_only", State.SUCCEEDED),
        ("comfyui", "interrupted", State.CANCELLED),
        ("runpod", "progress", State.RUNNING),
    ],
)
def test_states(backend, name, state):
    assert recorded(backend, name).state is state


@pytest.mark.parametrize(
    ("backend", "name", "cause"),
    [
        ("comfyui", "crash_after_save", "The upscaler ran out of memory."),
        ("runpod", "key_error", "KeyError: 'prompt'"),
        ("runpod", "nested_value_error", "width must be a multiple of 8, not 1001"),
        ("runpod", "error_string", "No face was found in the picture."),
        ("runpod", "error_dict", "The picture is too large."),
        ("runpod", "generator_raises", "The model stopped answering."),
    ],
)
def test_a_failure_gives_its_cause_apart_from_the_traceback(backend, name, cause):
    snapshot = recorded(backend, name)
    assert snapshot.state is State.FAILED
    assert cause in snapshot.error
    assert 'File "' not in snapshot.error


@pytest.mark.parametrize(
    ("backend", "name", "frame"),
    [
        ("comfyui", "crash_after_save", "comfyui_nodes.py"),
        ("runpod", "key_error", "in key_error"),
        ("runpod", "nested_value_error", "in check_width"),
        ("runpod", "generator_raises", "in generator_raises"),
    ],
)
def test_a_traceback_keeps_the_frame_that_raised(backend, name, frame):
    assert frame in recorded(backend, name).traceback


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("saved", "fox_00001_.png"),
        ("cached", "fox_00001_.png"),
        ("skipped_output", "kept_00001_.png"),
        ("text_to_image", "ComfyUI_00001_.png ComfyUI_00002_.png"),
        (
            "several_outputs",
            "drafts/fox_00001_.png drafts/fox_00002_.png negative_00001_.png negative_00002_.png",
        ),
    ],
)
def test_comfyui_results_are_the_saved_files(name, files):
    snapshot = recorded("comfyui", name)
    assert snapshot.state is State.SUCCEEDED
    assert sorted(path_on_server(each) for each in snapshot.outputs if each.url) == files.split()


def test_comfyui_counts_the_running_job_as_ahead():
    assert recorded("comfyui", "queued").note == "1 job ahead"


def test_runpod_picture():
    snapshot = recorded("runpod", "picture")
    (picture,) = snapshot.outputs
    assert (picture.media, picture.data[:4], snapshot.seed) == (Media.IMAGE, b"\x89PNG", "42")


def test_runpod_progress_is_step_over_total():
    assert recorded("runpod", "progress").progress == 3 / 8


def test_runpod_says_when_a_handler_returned_nothing():
    snapshot = recorded("runpod", "empty_output")
    assert (snapshot.state, snapshot.note) == (State.SUCCEEDED, NO_OUTPUT)


def test_runpod_joins_a_generators_aggregate():
    assert recorded("runpod", "generator").text == "The quick brown fox jumps."


@pytest.mark.parametrize(
    ("name", "text"),
    [("generator_stream", "The quick brown fox jumps."), ("generator_raises_stream", "The quick ")],
)
def test_runpod_keeps_chunks_that_come_with_a_final_state(name, text):
    reading = BACKENDS.get("runpod").read_stream(job_at("runpod"), Stream())
    assert run(reading, saved("recorded/runpod", name)).text == text


def test_comfyui_says_what_made_the_picture():
    snapshot = recorded("comfyui", "text_to_image")
    assert (snapshot.prompt, snapshot.seed, snapshot.size, snapshot.model) == (
        "a red fox in the snow",
        "156680208700286",
        "768x512",
        "empty.safetensors",
    )


def test_comfyui_previews_are_the_result_when_nothing_was_saved():
    (picture,) = recorded("comfyui", "preview_only").outputs
    assert picture.url.endswith("type=temp")


def test_comfyui_shows_what_it_saved_before_a_crash():
    assert [each.media for each in recorded("comfyui", "crash_after_save").outputs] == [Media.IMAGE]


def test_comfyui_warns_of_a_skipped_output():
    assert recorded("comfyui", "skipped_output").note.startswith("Warning: ComfyUI skipped")
