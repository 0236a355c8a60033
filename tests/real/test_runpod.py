"""Jobs that the RunPod SDK's own worker runs, from the command to the ending."""

from tests.real.processes import wait_for
from tests.real.workspace import words


def test_a_base64_picture_is_shown_in_the_ending(runpod, workspace):
    job = runpod.submit("plain", "picture", color="#c83214")
    thread = workspace.command(f"runpod plain {job}")
    assert thread.ending()["text"].startswith("✅")
    (picture,) = thread.pictures()
    assert picture.size == (64, 48)
    assert picture.getcolors() == [(64 * 48, (0xC8, 0x32, 0x14))]
    wait_for(lambda: thread.card()["text"].startswith("✅"))


def test_a_raised_exception_ends_with_its_message_and_where_it_was_raised(runpod, workspace):
    job = runpod.submit("plain", "nested_value_error")
    ending = workspace.command(f"runpod plain {job}").ending()
    assert ending["text"].startswith("❌")
    assert "width must be a multiple of 8, not 1001" in words(ending)
    assert "in check_width" in words(ending)
    assert "error_traceback" not in words(ending)


def test_a_returned_error_is_quoted(runpod, workspace):
    job = runpod.submit("plain", "error_string")
    ending = workspace.command(f"runpod plain {job}").ending()
    assert ending["text"].startswith("❌")
    assert "No face was found in the picture." in words(ending)


def test_a_progress_note_is_on_the_card_until_the_job_ends(runpod, workspace, tmp_path):
    seen = tmp_path / "seen"
    job = runpod.submit("plain", "progress", note="Loading weights", until_exists=str(seen))
    thread = workspace.command(f"runpod plain {job}")
    try:
        wait_for(lambda: "Loading weights" in words(thread.card()))
    finally:
        seen.touch()
    assert "Training is done." in words(thread.ending())
    wait_for(lambda: "Loading weights" not in words(thread.card()))


def test_a_generators_chunks_are_joined_in_the_thread(runpod, workspace):
    job = runpod.submit("streaming", "generator")
    thread = workspace.command(f"stream streaming {job}")
    assert thread.ending()["text"].startswith("✅")
    assert any("The quick brown fox jumps." in words(reply) for reply in thread.replies())


def test_a_generator_that_raises_keeps_its_text_and_ends_with_the_error(runpod, workspace):
    job = runpod.submit("streaming", "generator_raises")
    thread = workspace.command(f"stream streaming {job}")
    assert thread.ending()["text"].startswith("❌")
    assert "The model stopped answering." in words(thread.ending())
    assert any("The quick" in words(reply) for reply in thread.replies())
