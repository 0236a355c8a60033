import base64
import json
import random

import pytest

from jobbot.backends.extraction.ending import NO_OUTPUT, ONLY_INPUT, completed, failed, reason_in
from jobbot.core.snapshot import EXCERPT_LENGTH, Media, State
from tests.backends.exchanges import (
    FILES,
    RED,
    RED_BASE64,
    assert_fit_to_store,
    inline,
    link,
    success,
)

FOX, INPUT = FILES + "fox.png", FILES + "input.png"
TRACE = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\n'
NOISE = random.Random(1).randbytes(601)
ENCODINGS = {
    "plain": lambda data: base64.b64encode(data).decode(),
    "wrapped": lambda data: base64.encodebytes(data).decode(),
    "crlf": lambda data: base64.encodebytes(data).decode().replace("\n", "\r\n"),
    "escaped": lambda data: base64.encodebytes(data).decode().replace("\n", "\\n"),
    "url_safe_unpadded": lambda data: base64.urlsafe_b64encode(data).decode().rstrip("="),
    "mislabelled_uri": lambda data: "data:text/plain;a=b;base64," + base64.b64encode(data).decode(),
}
every_encoding = pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)


@pytest.mark.parametrize(
    ("output", "error"),
    [
        ({"status": "FAILED", "reason": "No face found"}, "No face found"),
        ({"success": False, "message": "No face found"}, "No face found"),
        ({"error": "No face found", "input": {"image": INPUT}}, "No face found"),
        ({"error": "No face found", "docs_url": FILES, "node": 3}, "No face found"),
        ({"error": {"code": 7, "message": "No face found", "see": FILES}}, "No face found"),
        ({"error": True, "message": "No face found"}, "No face found"),
        ({"errorMessage": "No face found", "images": []}, "No face found"),
        ({"errors": ["one", {"msg": "two"}], "images": []}, "one\ntwo"),
        ({"result": {"status": "error", "message": "No face found"}}, "No face found"),
        ({"result": {"success": False, "message": "No face found"}, "gpu": "A40"}, "No face found"),
        ([{"error": "No face found"}], "No face found"),
        ([{"error": "one"}, {"status": "error", "message": "two"}], "one\ntwo"),
        ('{"status": "error", "message": "No face found"}', "No face found"),
        ({"statusCode": 500, "body": '{"message": "No face found"}'}, "No face found"),
        ({"statusCode": 502, "body": "Bad Gateway"}, "Bad Gateway"),
        ({"status_code": 503, "response": "No upstream"}, "No upstream"),
        ({"detail": "Not Found"}, "Not Found"),
        ({"message": "Error: no face"}, "Error: no face"),
        ({"result": "failed", "error": "No face found"}, "No face found"),
        ([{"object": "error", "message": "No such model", "code": 404}], "No such model"),
        ([{"url": None, "finish_reason": "ERROR"}], ""),
        ({"status": "error", "text": "No face found"}, ""),
        ({"ok": False, "message": "No face found"}, "No face found"),
        ({"status": "validation_error", "message": "Too wide"}, "Too wide"),
        ({"status": "error: no such model"}, ""),
        ({"status": "error", "type": "KeyError", "message": "'seed'"}, "KeyError: 'seed'"),
        (
            {"message": "Job failed", "traceback": TRACE + "KeyError: 'seed'"},
            "KeyError: 'seed'\nJob failed",
        ),
    ],
)
def test_a_completed_job_may_have_failed(output, error):
    snapshot = completed(output)
    assert (snapshot.state, snapshot.error) == (State.FAILED, error)


@pytest.mark.parametrize(
    "output",
    [
        False,
        {"success": False},
        {"success": False, "message": "Not upscaled", "image": FOX},
        {"error": None, "errors": [], "score": 1},
        {"error": "", "score": 1},
        {"error": "None", "score": 1},
        {"error": {"code": 0, "message": "fine"}, "score": 1},
        {"error": 0.02, "epochs": 3},
        {"error": "Upscaler skipped", "image": FOX},
        {"error": "Upscaler skipped", "status": "success"},
        {"errors": ["Comma missing on line 3"], "sentences": 40},
        {"status_code": 404, "page": "/about"},
        {"status": "ok", "details": "Model loaded"},
        {"status": 200, "detail": "Model loaded"},
        {"status": "no_error"},
        {"ok": False, "score": 0.9},
        {"returncode": 0, "stdout": "", "stderr": "ERROR: a noisy library"},
        {"text": "Error: the build failed because of a typo."},
        {"text": '{"status": "error"}'},
        {"choices": [{"message": {"content": '{"error": "an example"}'}}]},
        {"response": '{"error": "an example"}', "done": True},
        [{"status": "failed", "test": "a"}, {"status": "passed", "test": "b"}],
        [{"error": "one of two"}, {"image": FOX}],
    ],
)
def test_talk_of_errors_is_not_a_failure(output):
    assert completed(output).state is State.SUCCEEDED


@pytest.mark.parametrize(
    "name",
    [
        "input",
        "request",
        "echo",
        "parameters",
        "init_images",
        "inputImage",
        "webhook",
        "callback_url",
    ],
)
def test_what_went_in_is_not_a_result(name):
    assert completed({name: [INPUT, RED_BASE64], "out": FOX}) == success(link("fox.png"))


@pytest.mark.parametrize("name", ["mask_image", "original", "source_url", "masked_input"])
def test_any_other_file_is_a_result(name):
    assert completed({name: INPUT, "image": FOX}) == success(link("input.png"), link("fox.png"))


def test_a_link_with_an_effect_is_shown_and_not_fetched():
    snapshot = completed({"cancel_url": FILES + "stop", "out": FOX})
    assert snapshot == success(link("fox.png"), fields=[("cancel_url", FILES + "stop")])


def test_inputs_and_secrets_are_left_out_of_data():
    output = {"score": 1, "input": {"a": 1}, "api_key": "k"}
    assert json.loads(completed(output).text) == {"score": 1, "api_key": "[hidden]"}


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (FOX, link("fox.png")),
        ([FOX, {"again": FOX}], link("fox.png")),
        (json.dumps({"image": FOX}), link("fox.png")),
        ({"body": json.dumps({"image": FOX})}, link("fox.png")),
        ({"a": [{"b": {"c": [FOX]}}]}, link("fox.png")),
        ({"images": [{"url": FILES + "abc"}]}, link("abc")),
        ({"url": FILES + "abc"}, link("abc", Media.FILE)),
        ({"images": FILES + "all.zip"}, link("all.zip", Media.FILE)),
        ({"image": FILES + "clip.mp4"}, link("clip.mp4", Media.VIDEO)),
    ],
)
def test_links_are_found_and_typed(output, expected):
    assert completed(output) == success(expected)


@pytest.mark.parametrize(
    "url",
    [
        "s3://b/a.png",
        "file:///a.png",
        "https://",
        "https://[/a",
        FILES + "a b",
        FILES + "a\x7f.png",
    ],
)
def test_only_a_sound_web_address_is_a_link(url):
    assert completed({"image_url": url}).outputs == ()


def test_names_are_safe_and_distinct():
    output = [{"filename": "../../.e<v>il.exe", "data": RED_BASE64}, FOX, FOX + "?v=2"]
    assert [each.name for each in completed(output).outputs] == [
        "e_v_il.png",
        "fox.png",
        "fox-3.png",
    ]


@every_encoding
def test_base64_becomes_a_file_typed_by_its_bytes(encode):
    assert completed({"a": encode(RED)}) == success(inline("image-1.png", RED))
    assert completed({"image": encode(NOISE)}) == success(inline("file-1.bin", NOISE, Media.FILE))


@every_encoding
@pytest.mark.parametrize("data", [RED, NOISE, bytes(400), b"plain words " * 30], ids=len)
def test_base64_inside_text_is_never_printed(encode, data):
    sentence = f"Cannot read '{encode(data).strip()}' at all"
    clean = "Cannot read '[binary data]' at all"
    assert failed(sentence).error == clean
    assert failed({"traceback": sentence}).traceback == clean
    snapshot = completed({"text": sentence, "prompt": sentence})
    assert (snapshot.text, snapshot.prompt) == (clean, clean)


def test_a_picture_inside_text_is_a_result():
    assert completed(f"Here: ![fox](data:image/png;base64,{RED_BASE64})") == success(
        inline("image-1.png", RED), text="Here: ![fox]([binary data])"
    )


@pytest.mark.parametrize(
    "text",
    [
        "/volume/cache/hub/models--Qwen--Qwen2-VL-7B-Instruct/snapshots/" + "9f2c" * 10 + "/model",
        "9F2C" * 32,
        "MKTAYIAKQRQISFVKSHFSRQ" * 8,
        "x" * 1000,
        f"Saved to {FILES}a?token={base64.b64encode(NOISE).decode()} just now",
    ],
)
def test_what_only_resembles_base64_is_kept(text):
    assert completed(text) == success(text=text)


@pytest.mark.parametrize(
    ("output", "text"),
    [
        ({"choices": [{"message": {"role": "assistant", "content": "Hi"}}], "x": 1}, "Hi"),
        ([{"choices": [{"text": "Hel"}]}, {"choices": [{"text": "lo"}]}], "Hello"),
        ([{"generated_text": "Hi"}], "Hi"),
        ({"result": '{"a": "\\ud83d"}'}, '{\n  "result": {\n    "a": "\ufffd"\n  }\n}'),
        ({"result": "Hi", "execution_time": 2}, "Hi"),
        (["Hello", " there"], "Hello there"),
        (["cat", "dog"], "cat\ndog"),
        ({"transcription": "Hi", "language": "en"}, "Hi"),
        ({"word_count": 7}, '{\n  "word_count": 7\n}'),
        ({"loss": float("nan"), "città": 1}, '{\n  "loss": "NaN",\n  "città": 1\n}'),
        (0, "0"),
    ],
)
def test_text_and_data_are_readable(output, text):
    assert completed(output).text == text


@pytest.mark.parametrize("output", [None, "", " ", [], {}, {"images": []}])
def test_an_empty_output_is_noted(output):
    assert completed(output) == success(note=NO_OUTPUT)


def test_long_text_gives_an_excerpt_and_the_whole():
    story = "And then. " * 500 + "The end."
    snapshot = completed({"text": story})
    assert snapshot.text == story[: EXCERPT_LENGTH - 1] + "…"
    assert snapshot.outputs == (inline("output.txt", story.encode(), Media.TEXT),)


def test_outputs_past_the_limit_are_counted():
    snapshot = completed([f"{FILES}{index}.png" for index in range(1200)])
    *pictures, whole = snapshot.outputs
    assert (len(pictures), len(json.loads(whole.data))) == (200, 1200)
    assert snapshot.note == "Warning: only the first 200 of 1,200 files are kept"


def test_a_long_traceback_keeps_both_ends_and_gives_the_cause():
    frames = "".join(f'  File "a.py", line {line}, in f\n    f()\n' for line in range(500))
    snapshot = failed(f"Traceback (most recent call last):\n{frames}ValueError: bad size\n")
    assert snapshot.error == "ValueError: bad size"
    assert snapshot.traceback.startswith('  File "a.py", line 0')
    assert snapshot.traceback.endswith("line 499, in f\n    f()\nValueError: bad size")


def test_deep_data_is_cut_short():
    output = FOX
    for _ in range(900):
        output = {"a": [output]}
    assert_fit_to_store(completed(output))


# bench.limits times these too.
REPEATED = ["A", "aB3" * 10 + " ", "aB3" * 11 + "\n", "data:", "http://", "\x1b[", "1/", " ", "\n"]


@pytest.mark.parametrize("unit", REPEATED)
def test_repetitive_text_is_fit_to_store(unit):
    text = unit * (200_000 // len(unit)) + "!"
    assert_fit_to_store(completed({"text": text, "prompt": text}))
    assert_fit_to_store(failed(text, "Traceback (most recent call last):" + text))


def test_an_echo_of_the_input_is_not_called_empty():
    assert completed({"input": {"a": FOX}}) == success(note=ONLY_INPUT)


def test_short_fields_stand_beside_a_picture_with_no_attachment():
    snapshot = completed({"image": FOX, "faces": 3, "sampler": "euler"})
    assert snapshot == success(link("fox.png"), fields=[("faces", "3"), ("sampler", "euler")])


def test_a_large_table_is_left_to_the_attachment():
    rows = [dict.fromkeys("abcdefghi", number) for number in range(2)]
    snapshot = completed({"image": FOX, "rows": rows, "count": 2})
    assert snapshot.fields == (("count", "2"),)
    assert json.loads(snapshot.outputs[-1].data)["rows"] == rows


def test_a_safety_flag_is_told_once():
    note = "Warning: a safety check flagged the result (nsfw)"
    assert completed({"image": FOX, "nsfw": True}) == success(link("fox.png"), note=note)


def test_identical_pictures_are_counted():
    (picture,) = completed({"images": [RED_BASE64] * 3, "first": RED_BASE64}).outputs
    assert picture.copies == 3


@pytest.mark.parametrize("order", [("url", "base64"), ("base64", "url")])
def test_a_picture_sent_as_bytes_and_as_a_link_is_one(order):
    forms = {"url": FOX, "base64": RED_BASE64}
    (picture,) = completed({name: forms[name] for name in order}).outputs
    assert picture == inline("fox.png", RED).model_copy(update={"url": FOX})


@pytest.mark.parametrize(
    ("more", "warning"),
    [
        ({"nsfw_content_detected": [False, True]}, "a safety check flagged"),
        ({"warnings": ["Resized"]}, "Resized"),
        ({"node_errors": {"4": {"errors": [{"message": "Not in list"}]}}}, "Not in list"),
    ],
)
def test_warnings_are_kept(more, warning):
    assert completed({"image": FOX} | more).note.startswith(f"Warning: {warning}")


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("No\nway", "No way"),
        ({"error": {"message": "Bad key", "code": 7}}, "Bad key"),
        ({"status_code": 1002, "status_msg": "Too fast"}, "Too fast"),
        ({"detail": [{"loc": ["body", "n"], "msg": "Too big"}]}, "n: Too big"),
        ({"id": "j1", "error": {}}, ""),
    ],
)
def test_the_reason_in_an_error_reply(body, reason):
    assert reason_in(body) == reason


@pytest.mark.parametrize(
    ("output", "state"),
    [
        ([{"url": None, "finish_reason": "USER_CANCEL"}], State.CANCELLED),
        ({"state": "aborted"}, State.CANCELLED),
        ({"status": "timeout"}, State.TIMED_OUT),
        ({"status": "cancelled", "message": "By the user"}, State.CANCELLED),
        ("Error: no face found", State.FAILED),
        ({"result": "ValueError: no face found"}, State.FAILED),
        ({"text": "Error: is how such a line begins."}, State.SUCCEEDED),
        ({"error": "N/A", "score": 3}, State.SUCCEEDED),
        ({"error": {"mean": 3, "max": 7}, "rows": 20}, State.SUCCEEDED),
    ],
)
def test_words_of_failure_count_only_where_they_mean_it(output, state):
    assert completed(output).state is state


@pytest.mark.parametrize(
    "more", [{"returncode": 1}, {"exitCode": 137, "stdout": "Loading"}, {"success": False}, {}]
)
def test_a_command_that_failed_shows_its_stderr(more):
    snapshot = completed({"stderr": "Killed", "images": []} | more)
    assert (snapshot.state, snapshot.logs) == (State.FAILED, "Killed")


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ("Cannot reach postgres://app:{}@db.example/jobs", "hunter"),
        ("Cannot reach redis://:{}@db.example", "p%40ss"),
        ("401 for url: https://models.example/1?token={}", "0123456789abcdef" * 2),
        ("Sent Authorization: Key {} twice", "1a2b3c4d-5e6f:9f8e7d6c5b4a"),
        ("Sent Authorization: Token {} twice", "1a2b3c4d5e6f"),
        ("Sent passwd={} twice", "1a2b3c4d5e6f"),
    ],
)
def test_a_secret_inside_an_error_is_hidden(form, secret):
    assert failed(form.format(secret)).error == form.format("[hidden]")


def test_a_traceback_in_stderr_gives_the_cause():
    snapshot = completed({"returncode": 1, "stderr": f"Loading\n{TRACE}KeyError: 'seed'"})
    assert (snapshot.error, snapshot.logs) == ("KeyError: 'seed'", "")
    assert b"Loading" in snapshot.outputs[0].data
