"""The examples in docs/configured-backends.md, each with sample replies and what they must give."""

import json
import re
import textwrap
from hashlib import sha256
from pathlib import Path

from jobbot.backends.wire import Reply
from jobbot.core.snapshot import Media, Output, Snapshot, State

GUIDE = (Path(__file__).parents[3] / "docs/configured-backends.md").read_text("utf-8")
TOML = "\n".join(map(textwrap.dedent, re.findall(r"(?s)```toml\n(.*?) *```", GUIDE)))
ENV = {name: f"secret-of-{name.lower()}" for name in re.findall(r"\$\{(\w+)\}", TOML)}
IDS = {"veo": "models/veo-3.1/operations/job-1", "actions": "1234567"}

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)
FOX, CLIP = "https://files.example/fox.png", "https://files.example/clip.mp4"
VEO_FILE = "https://generativelanguage.googleapis.com/v1beta/files/f1:download?alt=media"
LINES = '{"custom_id": "a", "error": null}\n{"custom_id": "b", "error": null}'


def said(http=200, /, **body):
    return Reply(http, json.dumps(body).encode())


def is_(state, *outputs, **fields):
    return Snapshot(state=State(state), outputs=outputs, **fields)


fox = Output(media=Media.IMAGE, name="fox.png", url=FOX)
result = Output(media=Media.IMAGE, name="result.png", data=PNG, digest=sha256(PNG).hexdigest()[:16])
clip = Output(media=Media.VIDEO, name="clip.mp4", url=CLIP)

# The replies to one poll, then the snapshot.
SAMPLES = {
    "farm": [
        (said(id="job-1", status="processing", progress=40), is_("running", progress=0.4)),
        (said(status="done", result={"images": [FOX]}), is_("succeeded", fox)),
        (said(status="error", message="No GPU"), is_("failed", error="No GPU")),
    ],
    "runway": [
        (said(id="job-1", status="THROTTLED"), is_("queued")),
        (said(id="job-1", status="RUNNING", progress=1), is_("running", progress=1)),
        (said(id="job-1", status="SUCCEEDED", output=[CLIP]), is_("succeeded", clip)),
        (
            said(id="job-1", status="FAILED", failure="Bad asset", failureCode="ASSET.INVALID"),
            is_("failed", error="Bad asset"),
        ),
    ],
    "bfl": [
        (said(status="Pending", result=None), is_("queued")),
        (
            said(status="Ready", result={"sample": FOX, "prompt": "a fox", "seed": 7}),
            is_("succeeded", fox, prompt="a fox", seed="7"),
        ),
        (said(status="Content Moderated"), is_("failed", error="Content Moderated")),
        (said(status="Task not found"), None),
    ],
    "stability": [
        (said(202, id="job-1", status="in-progress"), is_("running")),
        (Reply(200, PNG), is_("succeeded", result)),
    ],
    "dashscope": [
        (said(request_id="r", output={"task_status": "PENDING"}), is_("queued")),
        (
            said(output={"task_status": "SUCCEEDED", "results": [{"url": FOX}]}),
            is_("succeeded", fox),
        ),
        (said(output={"task_status": "SUCCEEDED", "video_url": CLIP}), is_("succeeded", clip)),
        (
            said(
                output={"task_status": "FAILED", "code": "InvalidParameter", "message": "Too big"}
            ),
            is_("failed", error="Too big"),
        ),
        (said(output={"task_status": "UNKNOWN"}), None),
    ],
    "assemblyai": [
        (said(status="completed", audio_url=CLIP, text="Hello."), is_("succeeded", text="Hello.")),
        (said(status="error", audio_url=CLIP, error="No audio"), is_("failed", error="No audio")),
    ],
    "firecrawl": [
        (
            said(status="scraping", completed=1, total=4),
            is_("running", progress=0.25, note="completed 1 of 4"),
        ),
        (
            said(
                status="completed",
                data=[{"markdown": each, "metadata": {"url": FOX}} for each in "AB"],
            ),
            is_("succeeded", text="A\n\nB"),
        ),
    ],
    "sora": [
        (said(status="in_progress", progress=1), is_("running", progress=0.01)),
        (
            said(status="completed", created_at=100, completed_at=160, prompt="a fox"),
            is_(
                "succeeded",
                Output(
                    media=Media.FILE,
                    name="content",
                    url="https://api.openai.com/v1/videos/job-1/content",
                ),
                ran_for=60,
                finished_at=160,
                prompt="a fox",
            ),
        ),
        (
            said(status="failed", error={"code": "moderation", "message": "Blocked"}),
            is_("failed", error="Blocked", fields=[("code", "moderation")]),
        ),
    ],
    "openai_batch": [
        (
            said(status="in_progress", request_counts={"completed": 1, "failed": 0, "total": 4}),
            is_("running", progress=0.25),
        ),
        (
            said(status="completed", output_file_id="file-1"),
            Reply(200, LINES.encode()),
            is_("succeeded", text=LINES),
        ),
        (
            said(status="failed", errors={"data": [{"message": "Bad line 3"}]}),
            is_("failed", error="Bad line 3"),
        ),
        (said(status="expired"), is_("timed_out")),
    ],
    "veo": [
        (said(name=IDS["veo"]), is_("running")),
        (
            said(
                name=IDS["veo"],
                done=True,
                response={
                    "generateVideoResponse": {"generatedSamples": [{"video": {"uri": VEO_FILE}}]}
                },
            ),
            is_("succeeded", Output(media=Media.FILE, name="f1_download", url=VEO_FILE)),
        ),
        (
            said(done=True, error={"code": 3, "message": "Unsafe"}),
            is_("failed", error="Unsafe", fields=[("code", "3")]),
        ),
    ],
    "apify": [
        (said(data={"status": "READY"}), is_("queued")),
        (
            said(data={"status": "RUNNING", "statusMessage": "Page 3"}),
            is_("running", note="Page 3"),
        ),
        (
            said(data={"status": "SUCCEEDED", "defaultDatasetId": "d1", "usageTotalUsd": 0.5}),
            Reply(200, json.dumps([{"screenshot": FOX}]).encode()),
            is_("succeeded", fox, cost=0.5),
        ),
        (said(data={"status": "TIMED-OUT"}), is_("timed_out")),
    ],
    "actions": [
        (said(status="in_progress", conclusion=None), is_("running")),
        (
            said(status="completed", conclusion="success", display_title="Fix the build"),
            is_("succeeded", text="Fix the build"),
        ),
        (
            said(status="completed", conclusion="failure", html_url="https://github.com/run"),
            is_("failed", dashboard="https://github.com/run"),
        ),
    ],
    "studio": [
        (said(data={"render": {"phase": 0}}), is_("queued")),
        (said(data={"render": {"phase": 2, "frames": [FOX]}}), is_("succeeded", fox)),
        (said(data={"render": {"phase": -1, "reason": "No disk"}}), is_("failed", error="No disk")),
        (said(data={"render": None}), None),
    ],
}
