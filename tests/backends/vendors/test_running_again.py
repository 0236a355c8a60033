"""Preparing and submitting an ended job's input as a new job."""

import json

import pytest

from jobbot.core.errors import GiveUp, NeedsAdmin, TryLater
from tests.backends.exchanges import BACKENDS, job_at, reply, run, saved

COMFYUI, REPLICATE = BACKENDS.get("comfyui"), BACKENDS.get("replicate")
EXTRA_DATA = {"client_id": "someone", "auth_token_comfy_org": "account-token"}


def graph(**nodes):
    return {name: {"class_type": "Node", "inputs": inputs} for name, inputs in nodes.items()}


def comfyui_again(nodes, seed):
    history = reply({"job-1": {"prompt": [0, "job-1", nodes, EXTRA_DATA, []]}})
    return run(COMFYUI.prepare_again(job_at("comfyui"), "new", seed), history)


def replicate_again(seed=5, **prediction):
    body = {"id": "job-1", "model": "acme/flux", "version": "abc", "input": {}} | prediction
    return run(REPLICATE.prepare_again(job_at("replicate"), "new", seed), reply(body))


def test_every_seed_changes_and_equal_ones_stay_equal():
    def with_seeds(first, second, primitive):
        return graph(
            base={"seed": first, "steps": 20},
            refiner={"noise_seed": first, "seed_mode": 1},
            faces={"variation_seed": second},
            linked={"seed": ["number", 0]},
            also_linked={"noise_seed": ["number", 0]},
            number={"value": primitive},
            loop={"seed": ["loop", 0]},
        )

    submission = comfyui_again(with_seeds(7, 8, 100), seed=7)
    sent = {"prompt": with_seeds(9, 10, 11), "prompt_id": "new"}
    assert json.loads(submission.request.body) == sent
    assert submission.key.id == "new" and submission.has_new_seed


def test_a_workflow_without_a_seed_runs_again_only_unchanged():
    nodes = graph(blank={"width": 64})
    assert json.loads(comfyui_again(nodes, None).request.body)["prompt"] == nodes
    with pytest.raises(GiveUp, match="cache"):
        comfyui_again(nodes, 5)


def test_a_lost_workflow_runs_again_if_it_was_fit_to_keep():
    graphs = {
        "job-1": graph(sampler={"seed": 1}),
        "named": graph(api={"api_key": "abc"}),
        "shaped": graph(load={"text": "hf_" + "a1" * 15}),
        "large": graph(load={"text": "a " * 150_000}),
    }
    items = [[0, name, nodes, EXTRA_DATA] for name, nodes in graphs.items()]
    keys = [COMFYUI.key("", name) for name in (*graphs, "ended")]
    kept = run(COMFYUI.read_inputs(keys), reply({"queue_running": [], "queue_pending": items}))
    assert list(kept) == keys[:1] and "account-token" not in kept[keys[0]]

    submission = run(COMFYUI.prepare_again(keys[0], "new", None, kept[keys[0]]), reply({}))
    assert json.loads(submission.request.body)["prompt"] == graphs["job-1"]
    with pytest.raises(GiveUp, match="no longer has"):
        run(COMFYUI.prepare_again(keys[0], "new", None), reply({}))


@pytest.mark.parametrize(
    ("prediction", "path", "more"),
    [
        ({}, "predictions", {"version": "abc"}),
        ({"version": "hidden"}, "models/acme/flux/predictions", {}),
        ({"deployment": "acme/prod"}, "deployments/acme/prod/predictions", {}),
    ],
)
def test_replicate_is_asked_the_same_way_but_for_the_webhook(prediction, path, more):
    old = {"input": {"prompt": "fox", "seed": 5}, "webhook": "https://hook.example"}
    request = replicate_again(**old, **prediction).request
    assert (request.method, request.url) == ("POST", f"https://api.replicate.com/v1/{path}")
    assert json.loads(request.body) == {"input": {"prompt": "fox", "seed": 6}, **more}


@pytest.mark.parametrize(("seed", "given"), [(None, {"seed": 1}), (5, {"prompt": "fox"})])
def test_replicates_input_gains_no_seed(seed, given):
    submission = replicate_again(seed, input=given)
    assert json.loads(submission.request.body)["input"] == given and not submission.has_new_seed


@pytest.mark.parametrize(
    "prediction",
    [
        {"data_removed": True},
        {"input": None},
        {"input": {"token": "[REDACTED]"}},
        {"input": {"image": "data:image/png;base64,..."}},
        {"version": "hidden", "model": "../account"},
    ],
)
def test_no_money_is_spent_on_an_input_that_is_not_whole(prediction):
    with pytest.raises(GiveUp):
        replicate_again(**prediction)


def submit(answer):
    return run(COMFYUI.submit(comfyui_again(graph(a={}), None)), answer)


def test_the_new_job_has_the_id_that_the_server_says():
    assert submit(saved("recorded/comfyui", "prompt_with_node_errors")) == job_at("comfyui")


@pytest.mark.parametrize(
    ("answer", "error", "words"),
    [
        (saved("recorded/comfyui", "prompt_refused"), GiveUp, "Invalid image file: missing.png"),
        (reply(b"<html>", 413), GiveUp, "HTTP 413"),
        (reply({}, 401), NeedsAdmin, "asks for a key"),
        (reply({}, 502), TryLater, "HTTP 502"),
        (reply({}), TryLater, "no job id"),
        (reply(b"<html>"), TryLater, "not readable"),
    ],
)
def test_only_a_refusal_counts_as_not_submitted(answer, error, words):
    with pytest.raises(error, match=words) as raised:
        submit(answer)
    assert not getattr(raised.value, "unsent", False)
