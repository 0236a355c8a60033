"""Write tests/replies/recorded again. The README there says how to run this."""

import json
import os
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from tests.real.graphs import blank, node, save
from tests.real.processes import wait_for
from tests.real.runpod_queue import HANDLER, queue_with_workers

RECORDED = Path(__file__).parents[1] / "replies/recorded"
JOB = "job-1"
FAILURES = "key_error", "nested_value_error", "error_string", "error_dict"


def write(name, body, replacements):
    text = json.dumps(body, indent=2, ensure_ascii=False)
    for old, new in replacements.items():
        text = text.replace(old, new)
    file = RECORDED / f"{name}.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"{text}\n", encoding="utf-8")


def record_runpod():
    import runpod

    paths = {
        str(Path(runpod.__file__).parents[1]): "/site-packages",
        sysconfig.get_path("stdlib"): "/python",
        str(HANDLER): "/handler.py",
    }
    with TemporaryDirectory() as folder, queue_with_workers(Path(folder)) as queue:

        def record(endpoint, task, **inputs):
            job = queue.submit(endpoint, task, **inputs)
            wait_for(
                lambda: queue.jobs[job] not in [{"status": "IN_QUEUE"}, {"status": "IN_PROGRESS"}]
            )
            write(f"runpod/{task}", queue.status(job), paths | {job: JOB})
            if endpoint == "streaming":
                write(f"runpod/{task}_stream", queue.stream(job), paths)

        for task in *FAILURES, "empty_output":
            record("plain", task)
        for task in "generator", "generator_raises":
            record("streaming", task)
        record("plain", "picture", color="red")
        record(
            "plain", "progress", note={"step": 3, "total": 8, "loss": 0.125}, until_exists="never"
        )


def step(source, seconds=0, error=""):
    return node("Step", "Upscale", image=[source, 0], seconds=seconds, error=error)


def text_to_image():
    """The nodes and links of ComfyUI's default workflow."""
    links = {
        "model": ["4", 0],
        "positive": ["6", 0],
        "negative": ["7", 0],
        "latent_image": ["5", 0],
    }
    sampling = {"steps": 20, "cfg": 8, "sampler_name": "euler", "scheduler": "normal", "denoise": 1}
    encode = "CLIPTextEncode", "CLIP Text Encode (Prompt)"
    return {
        "3": node("KSampler", seed=156680208700286, **sampling, **links),
        "4": node("CheckpointLoaderSimple", "Load Checkpoint", ckpt_name="empty.safetensors"),
        "5": node("EmptyLatentImage", "Empty Latent Image", width=768, height=512, batch_size=2),
        "6": node(*encode, text="a red fox in the snow", clip=["4", 1]),
        "7": node(*encode, text="text, watermark", clip=["4", 1]),
        "8": node("VAEDecode", "VAE Decode", samples=["3", 0], vae=["4", 2]),
        "9": save("8", "ComfyUI", "Save Image"),
    }


GRAPHS = {
    "saved": {"1": blank(1), "2": save("1", "fox")},
    "cached": {"1": blank(1), "2": save("1", "fox")},
    "preview_only": {"1": blank(2), "2": node("PreviewImage", images=["1", 0])},
    "several_outputs": {
        "1": blank(3, count=2),
        "2": save("1", "drafts/fox", "Draft"),
        "3": node("ImageInvert", image=["1", 0]),
        "4": save("3", "negative", "Negative"),
        "5": node("PreviewImage", "Check", images=["3", 0]),
    },
    "crash_after_save": {
        "1": blank(4),
        "2": save("1", "draft", "Draft"),
        "3": step("1", error="The upscaler ran out of memory."),
        "4": save("3", "final", "Final"),
    },
    "skipped_output": {
        "1": blank(5),
        "2": save("1", "kept"),
        "3": node("LoadImage", image="missing.png"),
        "4": save("3", "skipped"),
    },
    "text_to_image": text_to_image(),
}


def record_comfyui(source_folder):
    server = httpx.Client(base_url=os.environ["COMFYUI_URL"])
    paths = {str(Path(source_folder).resolve()): "/ComfyUI"}

    def submit(graph, job=JOB):
        server.post("/history", json={"delete": [job]})
        return server.post("/prompt", json={"prompt": graph, "prompt_id": job}).json()

    def wait_until_running(job):
        wait_for(lambda: [i for i in server.get("/queue").json()["queue_running"] if i[1] == job])

    def record_queue(name):
        write(f"comfyui/{name}/1", server.get("/queue").json(), paths)

    def record_ending(name):
        history = wait_for(lambda: server.get(f"/history/{JOB}").json())
        record_queue(name)
        write(f"comfyui/{name}/2", history, paths)

    for name, graph in GRAPHS.items():
        if (accepted := submit(graph))["node_errors"]:
            write("comfyui/prompt_with_node_errors", accepted, paths)
        record_ending(name)
    refused = submit({"1": node("LoadImage", image="missing.png"), "2": save("1")})
    write("comfyui/prompt_refused.400", refused, paths)

    slow = {"1": blank(6), "2": step("1", seconds=60), "3": save("2")}
    submit(slow, "job-0")
    wait_until_running("job-0")
    submit(slow)
    record_queue("queued")
    server.post("/interrupt", json={"prompt_id": "job-0"})
    wait_until_running(JOB)
    record_queue("running")
    server.post("/interrupt", json={"prompt_id": JOB})
    record_ending("interrupted")


if __name__ == "__main__":
    {"runpod": record_runpod, "comfyui": record_comfyui}[sys.argv[1]](*sys.argv[2:])
