"""A RunPod worker, run by the SDK's production loop. A job's `task` names a function here."""

import base64
import io
import sys
import time
from pathlib import Path

import runpod
from PIL import Image


def picture(job):
    png = io.BytesIO()
    Image.new("RGB", (64, 48), job["input"]["color"]).save(png, "PNG")
    return {"image": base64.b64encode(png.getvalue()).decode(), "seed": 42}


def key_error(job):
    return {"text": job["input"]["prompt"]}


def check_width(width):
    if width % 8:
        raise ValueError(f"width must be a multiple of 8, not {width}")


def nested_value_error(job):
    check_width(1001)


def error_string(job):
    return {"error": "No face was found in the picture."}


def error_dict(job):
    return {"error": {"code": "bad_size", "message": "The picture is too large."}}


def empty_output(job):
    return {}


def progress(job):
    runpod.serverless.progress_update(job, job["input"]["note"])
    while not Path(job["input"]["until_exists"]).exists():
        time.sleep(0.1)
    return {"text": "Training is done."}


def generator(job):
    yield from ["The quick ", "brown fox ", "jumps."]


def generator_raises(job):
    yield "The quick "
    raise RuntimeError("The model stopped answering.")


def handler(job):
    return globals()[job["input"]["task"]](job)


def streaming_handler(job):
    yield from handler(job)


if __name__ == "__main__":
    chosen = streaming_handler if sys.argv[1] == "streaming" else handler
    runpod.serverless.start({"handler": chosen, "return_aggregate_stream": True})
