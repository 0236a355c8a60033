"""Endpoints typed by their names."""

import pytest

from jobbot.commands import find_jobs, parse, resolve
from jobbot.settings import Settings
from tests.commands.samples import SEEDREAM, VARIABLES, A, B, catalog_with, refusal, watching

NAMES = {
    "ep0flux": "flux-prod",
    "ep0comfy": "ComfyUI",
    "ep0hub": "ComfyUI 5.5.0",
    "ep0llm": "vLLM - My New Llama (EU)",
    "ep0one": "twin",
    "ep0two": "Twin",
    "ep0thief": "ep0flux",
    "ep0alias": "seedream",
    "ep0public": "seedream-v4-t2i",
    "ep0qwen": "Qwen Image",
}
CATALOG = catalog_with(*VARIABLES)
CATALOG.endpoint_names.learn("runpod", NAMES)


@pytest.mark.parametrize(
    ("typed", "endpoint"),
    [
        ("flux-prod", "ep0flux"),
        ("FLUX-Prod", "ep0flux"),
        ("comfyui", "ep0comfy"),
        ("ComfyUI 5.5.0", "ep0hub"),
        ("vLLM - My New Llama (EU)", "ep0llm"),
        ('"vllm my new llama eu"', "ep0llm"),
        ('endpoint="vLLM - My New Llama (EU)"', "ep0llm"),
        ("ep0flux", "ep0flux"),
        ("seedream", SEEDREAM[1]),
        ("seedream-v4-t2i", SEEDREAM[1]),
        ("qwen-image", "qwen-image"),
    ],
)
def test_every_command_takes_a_name_and_an_id_wins(typed, endpoint):
    place = ("runpod", endpoint)
    assert parse(f"runpod {typed} {A} {B}", CATALOG) == watching(place, A, B)
    assert parse(f"stream {typed} {A}", CATALOG) == watching(place, A, streaming=True)
    assert parse(f"subscribe runpod {typed} failed", CATALOG).filter.endpoint == endpoint
    assert parse(f"stats runpod {typed}", CATALOG).filter.endpoint == endpoint
    assert parse(f"cancel runpod {typed} {A}", CATALOG) == parse(f"cancel {A}", CATALOG)


def test_a_name_needs_no_backend_and_works_in_fields_and_messages():
    assert parse("subscribe endpoint=flux-prod", CATALOG).filter.endpoint == "ep0flux"
    expected = watching(("runpod", "ep0hub"), A)
    assert parse(f'{A} endpoint="ComfyUI 5.5.0"', CATALOG) == expected
    assert resolve("runpod", "comfyui 5.5.0", [A], CATALOG) == expected
    assert find_jobs(f"I sent it to runpod ComfyUI 5.5.0 {A}", CATALOG) == expected


@pytest.mark.parametrize(
    "text",
    [f"runpod twin {A}", f"{A} endpoint=twin", "subscribe endpoint=twin", "stats runpod twin"],
)
def test_a_shared_name_gets_a_question(text):
    assert "Do you mean runpod ep0one or runpod ep0two?" in refusal(text, CATALOG).cause


def test_each_account_has_its_own_names(tmp_path):
    (path := tmp_path / "backends.toml").write_text('[backends.acme]\nkind="runpod"\nkey="${KEY}"')
    env = {"JOBBOT_CONFIG": str(path), "KEY": "rpa_0123456789", "RUNPOD_API_KEY": "rpa_9876543210"}
    catalog = Settings.from_env(env).backends
    catalog.endpoint_names.learn("runpod", {"ep0ours": "prod"})
    catalog.endpoint_names.learn("acme", {"ep0theirs": "prod", "ep0art": "Art Two"})
    assert parse(f"acme prod {A}", catalog) == watching(("acme", "ep0theirs"), A)
    assert parse(f"acme art two {A}", catalog) == watching(("acme", "ep0art"), A)
    assert parse(f'{A} endpoint="art two"', catalog) == watching(("acme", "ep0art"), A)
    assert "runpod ep0ours or acme ep0theirs" in refusal("stats endpoint=prod", catalog).cause


def test_a_shared_name_is_shown_with_its_id():
    shown = [CATALOG.endpoint_names.shown("runpod", each) for each in ("ep0flux", "ep0two", "x")]
    assert shown == ["flux-prod", "Twin (ep0two)", "x"]
