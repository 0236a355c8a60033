"""Tables with `kind`, and a password in COMFYUI_URL."""

import base64
import re
from pathlib import Path

import pytest

from jobbot.backends.configured import ConfigFile
from jobbot.backends.configured.schema import InstanceTable
from jobbot.backends.registry import BUILT_IN, Backends
from jobbot.commands import parse
from jobbot.core.errors import NeedsAdmin
from jobbot.core.snapshot import JobKey
from jobbot.settings import Settings
from tests.backends.exchanges import reply, run, talk

MANUAL = (Path(__file__).parents[3] / "docs" / "backends.md").read_text()
EXAMPLE = re.search(r"```toml\n(.*?)```", MANUAL, re.S)[1]
ENV = {"ACME_RUNPOD_KEY": "acme-secret", "GPU2_TOKEN": "gpu2-secret", "SOME_KEY": "some-secret"}
RUNPOD = 'kind = "runpod"\nkey = "${SOME_KEY}"\n'
COMFYUI = 'kind = "comfyui"\nurl = "https://gpu.example"\n'


def load(text=EXAMPLE, **env):
    return Backends.from_env(ENV | env, ConfigFile("b.toml", text))


def basic(login):
    return base64.b64encode(login.encode()).decode()


def test_the_manual_lists_every_key():
    assert [key for key in InstanceTable.model_fields if f"`{key}`" not in MANUAL] == []


@pytest.mark.parametrize("kind", BUILT_IN)
def test_any_backend_can_have_a_second_instance(kind):
    key = "" if kind.name == "comfyui" else 'key = "${SOME_KEY}"'
    backends = load(f'[backends.Two]\nkind = "{kind.name}"\nurl = "https://two.example"\n{key}')
    (second,) = backends.on
    assert (type(second), second.name, second.title) == (kind, "two", "Two")
    endpoint = "owner/app" if kind.name == "fal" else "ep" if kind.name == "runpod" else ""
    job = backends.key("two", endpoint, "j1")
    request = next(second.poll(job))
    assert job.backend == "two" and request.url.startswith("https://two.example/")
    assert ("some-secret" in str(dict(request.headers))) == bool(key)
    assert ("some-secret" in backends.secrets) == bool(key)


def test_product_words_stay_the_default_accounts():
    backends = load()
    assert backends.key("seedream", "", "j").backend == "runpod"
    assert backends.key("acme", "seedream", "j") == JobKey("acme", "seedream-v4-t2i", "j")
    own = [(each.word, each.streams) for each in backends.aliases if each.backend == "acme"]
    assert own == [("acme", False), ("acme_stream", True)]


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        (EXAMPLE, "acme", "acme refused the API key. Check ACME_RUNPOD_KEY."),
        (EXAMPLE, "gpu2", "gpu2 refused the password or token. Check GPU2_TOKEN."),
        (
            f"[backends.bare]\n{COMFYUI}",
            "bare",
            "bare asks for a key, and jobbot sends it none. "
            "Add basic_auth or headers to [backends.bare].",
        ),
    ],
)
def test_a_refusal_names_the_instances_own_key(text, name, message):
    with pytest.raises(NeedsAdmin, match=re.escape(message)):
        run(load(text).probe(name), reply({}, 401))


def test_an_instance_is_off_until_its_variables_are_set():
    backends = load(ACME_RUNPOD_KEY="", GPU2_TOKEN="")
    assert backends.on == ()
    assert [*map(backends.missing_variable, ("acme", "gpu2"))] == ["ACME_RUNPOD_KEY", "GPU2_TOKEN"]


def test_a_pasted_url_finds_its_instance():
    gateway = f'[backends.gate]\n{RUNPOD}url = "https://gate.example/v2"'
    backends = load(EXAMPLE + gateway, RUNPOD_API_KEY="default-secret")
    assert backends.key_in_url("https://gpu2.example.com/history/j") == JobKey("gpu2", "", "j")
    at_gateway = backends.key_in_url("https://gate.example/v2/ep/status/j")
    assert backends.on_each_account(at_gateway) == (JobKey("gate", "ep", "j"),)
    usual = "https://api.runpod.ai/v2/ep/status/j"
    accounts = backends.on_each_account(backends.key_in_url(usual))
    assert [key.backend for key in accounts] == ["runpod", "acme"]
    assert load().key_in_url(usual).backend == "acme"  # the only account that is on


@pytest.mark.parametrize(
    ("word", "asked"), [("", ["runpod", "acme"]), ("acme", ["acme"]), ("acme_stream", ["acme"])]
)
def test_a_link_asks_each_account_unless_one_is_named(word, asked):
    link = "https://api.runpod.ai/v2/ep/status/7f3a91c2-0000-4000-8000-000000000000"
    (job,) = parse(f"{word} {link}", load(RUNPOD_API_KEY="default-secret")).jobs
    assert [key.backend for key in job.keys] == asked


def test_a_second_base_is_asked_only_where_it_belongs_with_the_first():
    assert next(load().get("acme").endpoint_names()).url == "https://api.runpod.io/v2/serverless"
    table = f'[backends.gate]\n{RUNPOD}url = "https://gate.example"\n'
    table += 'headers.X-Token = "${GPU2_TOKEN}"\n'
    assert list(load(table).get("gate").endpoint_names()) == []
    for host, has_token in ("gate.example/manage", True), ("other.example", False):
        request = next(load(f'{table}api_url = "https://{host}"').get("gate").endpoint_names())
        assert request.url == f"https://{host}/v2/serverless"
        assert ("x-token" in request.headers) == has_token


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('kind = "runpdo"', 'kind must be one of runpod, .* Did you mean "runpod"'),
        ("kind = 3", "kind must be text"),
        ('kind = "runpod"', "key is missing"),
        ('kind = "runpod"\nkey = "hunter2"', "key must be a variable"),
        ('kind = "comfyui"', "url is missing"),
        (COMFYUI + 'key = "${SOME_KEY}"', "key is not used by ComfyUI"),
        (COMFYUI + 'api_url = "https://a.example"', "api_url is not used by ComfyUI"),
        (COMFYUI + 'headers.Authorization = "hunter2"', "headers.Authorization seems to hold a"),
        (COMFYUI + 'basic_auth = "me:hunter2"', "basic_auth must take its secret from a variable"),
        (COMFYUI + 'state = "status"', "state is not a known key"),
        (RUNPOD + 'basic_auth = "me:${SOME_KEY}"', "basic_auth would replace a header"),
        (RUNPOD + 'url = "https://me:hunter2@a.example"', "url holds a password"),
        (RUNPOD + 'url = "https://a.example/{id}"', "url has a placeholder"),
        (RUNPOD + 'url = "https://a.example/?a=b"', "url must be an http"),
        (RUNPOD + 'url = "a.example"', "url must start with https"),
    ],
)
def test_a_mistake_names_its_key_and_no_secret(table, message):
    with pytest.raises(NeedsAdmin, match=f"^b.toml: backends.two.{message}") as raised:
        load(f"[backends.two]\n{table}")
    assert "hunter2" not in str(raised.value)


def test_a_streams_word_is_not_taken_twice():
    with pytest.raises(NeedsAdmin, match='clashes with the backend "acme-stream"'):
        load(f"[backends.acme-stream]\n{COMFYUI}{EXAMPLE}")


@pytest.mark.parametrize("name", ["feed", "queue"])
def test_a_backend_may_keep_the_name_of_a_newer_command(name, tmp_path):
    (path := tmp_path / "b.toml").write_text(f'[backends.{name}]\nurl = "https://a.example/{{id}}"')
    settings = Settings.from_env({"JOBBOT_CONFIG": str(path)})
    assert settings.backends.get(name) and "hides the command" in settings.warnings[0]


@pytest.mark.parametrize(
    ("written", "password"),
    [("plain-secret", "plain-secret"), ("p%40ss%2Fw%C3%B6rd", "p@ss/wörd"), ("p@ss:word",) * 2],
)
def test_a_password_in_comfyuis_url_goes_only_to_that_server(written, password):
    backends = Backends.from_env({"COMFYUI_URL": f"https://me:{written}@gpu.example/comfy/"})
    comfyui, encoded = backends.get("comfyui"), basic(f"me:{password}")
    headers = {"Authorization": f"Basic {encoded}"}
    (request,), _ = talk(comfyui.probe(), reply({"queue_running": [], "queue_pending": []}))
    assert (request.url, request.headers) == ("https://gpu.example/comfy/queue", headers)
    socket = comfyui.socket_request()
    assert (socket.url, socket.headers) == ("wss://gpu.example/comfy/ws", headers)
    assert comfyui.download_headers("https://gpu.example/comfy/view?filename=a") == headers
    assert comfyui.download_headers("https://gpu.example.org/comfy/view?filename=a") is None
    assert {encoded, password} <= set(backends.secrets)


@pytest.mark.parametrize("password", ["hunter2/x", "hunter2#x", "hunter2?x"])
def test_a_password_that_needs_encoding_is_refused_and_not_repeated(password):
    with pytest.raises(NeedsAdmin, match=r"COMFYUI_URL .* %2F") as raised:
        Backends.from_env({"COMFYUI_URL": f"https://me:{password}@gpu.example"})
    assert "hunter2" not in str(raised.value)


def test_an_at_sign_in_comfyuis_path_is_no_password():
    url = "https://gateway.example:8443/@ada/apps/comfy"
    comfyui = Backends.from_env({"COMFYUI_URL": url}).get("comfyui")
    assert (comfyui.base_url, comfyui.headers) == (url, {})
