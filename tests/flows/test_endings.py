"""What an ending shows of an output, and where the rest can be found."""

import asyncio
import base64
import csv
import io
import json
import zipfile
from pathlib import Path

import pytest

from jobbot.core.snapshot import State
from tests.flows.test_results import picture, shown
from tests.team import FOREVER, Thread, until

RED, BLUE = picture("png", "red"), picture("png", "blue")


def encoded(data):
    return base64.b64encode(data).decode()


CROWDED = {"image": encoded(RED), "boxes": [{"label": f"lamp-{n}", "x": n} for n in range(60)]}


def accepted_with_errors(job):
    """ComfyUI's answer to a prompt of which it will run only a part."""
    saved = Path(__file__).parents[1] / "replies/recorded/comfyui/prompt_with_node_errors.json"
    return json.dumps(json.loads(saved.read_text()) | {"prompt_id": job.id})


def uploaded(team, name):
    (file,) = (file for file in team.slack.files.values() if file.name == name)
    assert file.shares
    return file.data


async def ending_of(team, output, **plan):
    return await (await team.watch(team.job(endpoint="ep", output=output, **plan))).ending()


async def test_a_few_fields_stand_beside_the_files_and_nothing_is_attached(team):
    ending = await ending_of(team, {"image": encoded(RED), "voice_id": "v-77", "tag": "_a_"})
    assert ending.reads.endswith("1 image.\n[image]\n*voice_id:* v-77\n*tag:* `_a_`")
    assert [file.data for file in team.slack.files.values()] == [RED]


async def test_a_picture_has_its_own_name_as_a_title(team):
    images = [{"filename": "fox.png", "type": "base64", "data": encoded(RED)}, encoded(BLUE)]
    ending = await ending_of(team, {"images": images})
    titles = [block.get("title") for block in ending.blocks if block["type"] == "image"]
    assert [title and title["text"] for title in titles] == ["fox.png", None]


async def test_what_is_left_out_is_attached(team):
    ending = await ending_of(team, CROWDED)
    assert "Full output: output.json" in ending.reads
    whole = uploaded(team, "output.json")
    assert json.loads(whole)["boxes"] == CROWDED["boxes"]
    assert CROWDED["image"].encode() not in whole


async def test_with_copying_off_the_ending_says_where_the_rest_is(team):
    await team.restart(JOBBOT_COPY_RESULTS="off")
    reads = (await ending_of(team, CROWDED)).reads
    assert "Full output not attached: copying is turned off. `jobbot status --json`" in reads


async def test_where_files_are_forbidden_the_rest_goes_to_the_person(team):
    team.slack.channels[team.channel].forbids_files = True
    ending = await ending_of(team, CROWDED)
    assert "Full output not attached: Slack does not take files here." in ending.reads
    await asyncio.sleep(10)
    assert b"lamp-59" in uploaded(team, "output.json")


async def test_a_folded_ending_leaves_its_fields_and_attachment_in_the_thread(team):
    outputs = [{"boxes": CROWDED["boxes"] * 2, "n": n} for n in range(5)]
    outputs += [{"url": "https://a.example/a.png", "seed": 7000 + n} for n in range(25)]
    jobs = [team.job(endpoint="ep", running=FOREVER, output=output) for output in outputs[::-1]]
    for job in jobs:
        job.plan.output.update({"url": job.image_urls[0]} if "url" in job.plan.output else {})
        await team.type(job.words)
    await asyncio.sleep(40)
    for job in jobs:
        job.finish()
    await asyncio.sleep(120)
    posts = team.posts() + [r for post in team.posts() for r in team.slack.replies(post)]
    reads = "\n".join(post.reads for post in posts)
    assert "too fast for a post each" in reads
    assert all(f"Seed {7000 + n}" in reads for n in range(25))
    assert sum(f.name == "output.json" and bool(f.shares) for f in team.slack.files.values()) == 5


async def test_a_failed_job_shows_what_it_made(team):
    failure = {"ends": State.FAILED, "error": "the upscaler crashed"}
    ending = await ending_of(team, {"image": encoded(RED)}, **failure)
    assert "It made 1 image.\n> the upscaler crashed\n[image]" in ending.reads
    assert shown(team, ending) == [RED]


@pytest.mark.parametrize("linked", [False, True])
async def test_identical_pictures_are_counted_and_shown_once(team, linked):
    images = [team.backends.host(f"{n}.png", RED) if linked else encoded(RED) for n in range(3)]
    ending = await ending_of(team, {"images": images})
    assert ending.text.endswith("3 images.")
    assert "Identical files are shown once." in ending.reads
    assert shown(team, ending) == [RED]


async def test_a_warning_stands_above_the_picture(team):
    ending = await ending_of(team, {"image": encoded(RED), "nsfw": True})
    assert "*Warning:* a safety check flagged the result (nsfw)\n[image]" in ending.reads


@pytest.mark.parametrize("way", ["command", "shortcut", "api"])
async def test_pasted_node_errors_are_a_warning_in_the_ending(team, way):
    text = f"comfyui {accepted_with_errors(team.job('comfyui'))}"
    if way == "command":
        thread = await team.watch(text=text)
    elif way == "shortcut":
        thread = Thread(team.slack, team.slack.say(team.grace, team.channel, text))
        await team.slack.shortcut(team.ada, thread.card, "watch_job")
    else:
        body = {"text": text, "channel": team.channel, "user": team.ada}
        await team.http("POST", "/api/v1/watches", json=body)
        thread = await team.thread(team.channel)
    assert (
        "*Warning:* ComfyUI skipped the outputs that need LoadImage. "
        "Custom validation failed for node: image - Invalid image file: missing.png"
    ) in (await thread.ending()).reads


async def test_alerts_and_statistics_follow_the_true_state(team):
    alerts = team.slack.add_channel("alerts")
    await team.type("subscribe runpod failed", channel=alerts)
    assert "failed" in (await ending_of(team, {"error": "no face was found"})).text
    await until(lambda: any("no face was found" in post.reads for post in team.posts(alerts)))
    assert "1 failed" in await team.type("stats")


async def test_a_sweeps_list_tells_which_seed_made_which_picture(team):
    outputs = [CROWDED | {"seed": 41}, {"image": encoded(BLUE), "seed": 42, "nsfw": True}]
    jobs = [team.job(endpoint="ep", output=output) for output in outputs]
    ending = await (await team.watch(*jobs)).ending()
    assert "*Warning for #2:* a safety check" in ending.reads
    assert "Full texts and outputs are with the originals." in ending.reads
    archive = zipfile.ZipFile(io.BytesIO(uploaded(team, "originals.zip")))
    rows = csv.DictReader(io.StringIO(uploaded(team, "jobs.csv").decode("utf-8-sig")))
    files = {row["seed"]: row["files"].split("; ") for row in rows}
    assert [name[:4] for name in files["41"] + files["42"]] == ["001-", "001-", "002-"]
    assert (archive.read(files["41"][0]), archive.read(files["42"][0])) == (RED, BLUE)
    assert b"lamp-59" in archive.read(files["41"][1])
