"""Workflows on the ComfyUI at COMFYUI_URL. They need no model, and save three small pictures."""

import os
import uuid

import httpx
import pytest

from tests.real.graphs import blank, node, save
from tests.real.workspace import bot_in_workspace, words

URL = os.environ.get("COMFYUI_URL", "").rstrip("/")
pytestmark = pytest.mark.skipif(not URL, reason="set COMFYUI_URL to run these on your ComfyUI")


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    with bot_in_workspace(tmp_path_factory.mktemp("bot"), COMFYUI_URL=URL) as workspace:
        yield workspace


@pytest.fixture
def prefix():
    """A new file name, since ComfyUI does not run a node again with the same inputs."""
    return f"jobbot-test/red fox & {uuid.uuid4().hex[:8]}"


def submit(graph):
    return (
        httpx.post(f"{URL}/prompt", json={"prompt": graph}).raise_for_status().json()["prompt_id"]
    )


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
