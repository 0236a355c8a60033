"""Workflows on the ComfyUI at COMFYUI_URL. They need no model, and save a few small pictures."""

import os
import time
import uuid

import httpx
import pytest

from tests.real.graphs import blank, node, save
from tests.real.password_proxy import password_proxy
from tests.real.processes import wait_for
from tests.real.workspace import USER, bot_in_workspace, words

URL = os.environ.get("COMFYUI_URL", "").rstrip("/")
pytestmark = pytest.mark.skipif(not URL, reason="set COMFYUI_URL to run these on your ComfyUI")


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    settings = {"COMFYUI_URL": URL, "JOBBOT_ADMINS": USER}
    with bot_in_workspace(tmp_path_factory.mktemp("bot"), **settings) as workspace:
        yield workspace


@pytest.fixture
def prefix():
    """A new file name, since ComfyUI does not run a node again with the same inputs."""
    return f"jobbot-test/red fox & {uuid.uuid4().hex[:8]}"


def submit(graph):
    return (
        httpx.post(f"{URL}/prompt", json={"prompt": graph}).raise_for_status().json()["prompt_id"]
    )


def noisy(prefix):
    noise = node("ImageAddNoise", image=["1", 0], seed=7, strength=0.5)
    return {"1": blank(0x808080), "2": noise, "3": save("2", prefix)}


def reply_with(thread, text):
    return wait_for(lambda: [each for each in thread.replies() if text in words(each)])[0]


def test_a_saved_picture_is_shown_in_the_ending(workspace, prefix):
    job = submit({"1": blank(0xFF0000), "2": save("1", prefix)})
    thread = workspace.command(f"comfyui {job}")
    assert thread.ending()["text"].startswith("✅")
    (picture,) = thread.pictures()
    assert picture.size == (64, 48)
    assert picture.getcolors() == [(64 * 48, (255, 0, 0))]


def test_each_save_nodes_picture_is_shown(workspace, prefix):
    inverted = node("ImageInvert", image=["1", 0])
    job = submit(
        {"1": blank(0x0000FF), "2": save("1", prefix), "3": inverted, "4": save("3", prefix)}
    )
    pictures = workspace.command(f"comfyui {job}").pictures()
    assert sorted(each.getpixel((0, 0)) for each in pictures) == [(0, 0, 255), (255, 255, 0)]


def test_a_node_that_raises_is_named_with_its_error(workspace, prefix):
    alpha = node("ImageToMask", image=["1", 0], channel="alpha")  # the picture has no such channel
    as_picture = node("MaskToImage", mask=["2", 0])
    job = submit({"1": blank(0), "2": alpha, "3": as_picture, "4": save("3", prefix)})
    ending = workspace.command(f"comfyui {job}").ending()
    assert ending["text"].startswith("❌")
    assert "ImageToMask" in words(ending)
    assert "out of bounds" in words(ending)


def test_a_feed_finds_a_job_and_run_again_changes_its_seed(workspace, prefix):
    feed = workspace.command("feed comfyui")
    time.sleep(2)  # for its first look, which tells it what is old
    thread = feed.of(submit(noisy(prefix)))
    workspace.press(thread, reply_with(thread, "Seed 7"), "Run again")
    assert thread.ending()["text"].startswith("✅")
    assert "Seed " in words(thread.ending()) and "Seed 7 " not in words(thread.ending())
    assert len(thread.pictures()) == 1


def test_the_socket_moves_the_bar_and_the_queue_shows_the_job(workspace, prefix):
    if not httpx.get(f"{URL}/object_info/Step").json():
        pytest.skip("this needs tests/real/comfyui_nodes.py in the server's custom_nodes")
    step = node("Step", image=["1", 0], seconds=8, error="")
    job = submit({"1": blank(uuid.uuid4().int % 2**24), "2": step, "3": save("2", prefix)})
    thread = workspace.command(f"comfyui {job}")
    wait_for(lambda: "█" in words(thread.card()))
    workspace.command("queue comfyui")
    assert "1 running" in workspace.last_answer and job in workspace.last_answer
    assert thread.ending()["text"].startswith("✅")


@pytest.mark.skipif(not URL.startswith("http://") or "@" in URL, reason="needs a plain server")
def test_a_password_reaches_the_files_and_the_socket_but_not_slack(tmp_path, prefix):
    with password_proxy(URL) as (url, requests), bot_in_workspace(tmp_path, COMFYUI_URL=url) as bot:
        thread = bot.command(f"comfyui {submit(noisy(prefix))}")
        assert len(thread.pictures()) == 1
        assert ("/ws", True) in requests
        assert all(let_in for _, let_in in requests)
        assert "correct-horse" not in words(thread.ending()) + bot.bot_log.read_text()
