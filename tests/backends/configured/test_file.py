"""Reading the file, and each mistake in it."""

import pytest

from jobbot.commands import parse
from jobbot.core.errors import Mistake, NeedsAdmin
from jobbot.settings import Settings

URL = 'url = "https://farm.example/jobs/{id}"\n'
FARM = f"[backends.farm]\n{URL}"
SECRET = "hunter2hunter2hunter2"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(content, **env):
        data = content if isinstance(content, bytes) else content.encode()
        (tmp_path / "b.toml").write_bytes(data)
        return Settings.from_env({"JOBBOT_CONFIG": "b.toml", **env})

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(load, encoding, newline):
    text = f'{FARM}title\xa0= "Café"\n'.replace("\n", newline)
    assert load(text.encode(encoding)).backends.get("farm").title == "Café"


def test_a_missing_file_is_named():
    with pytest.raises(NeedsAdmin, match=r"Cannot read nowhere\.toml .* Set JOBBOT_CONFIG"):
        Settings.from_env({"JOBBOT_CONFIG": "nowhere.toml"})


@pytest.mark.parametrize(
    ("line", "key", "fix"),
    [
        ("header.a = '1'", "header", 'Did you mean "headers"?'),
        ("zzz = 1", "zzz", "Keys here: url, method"),
        ("state = 3", "state", "Put it in quotes"),
        ("headers = 'a'", "headers", "must be a table"),
        ("headers.'a b' = '1'", "headers.a b", "plain ASCII"),
        ("method = 'GETT'", "method", 'Did you mean "get"?'),
        ("state = 'data..status'", "state", "data.items[0].url"),
        ("state = ''", "state", "not valid JMESPath"),
        ("output = 'lenght(a)'", "output", "Did you mean length()?"),
        ("output = 'length(a, b)'", "output", "It takes 1"),
        ("rules = [{ when = 'a == 1', state = 'failed' }]", "rules[1].when", "number as `1`"),
        ("rules = [{ when = 'a == true', state = 'failed' }]", "rules[1].when", "`true`"),
        ("""rules = [{ when = 'a == "x"', state = 'failed' }]""", "rules[1].when", "single quotes"),
        ("rules = [{ http = 200, state = 'success' }]", "rules[1].state", "succeeded"),
        ("rules = [{ http = 20, state = 'failed' }]", "rules[1].http", "such as 404"),
        ("rules = [{ http = 429, state = 'queued' }]", "rules[1].http", "Remove it"),
        ("rules = ['a']", "rules[1]", "rules = [{ http = 202"),
        ("states.canceled = ['x']", "states.canceled", 'Did you mean "cancelled"?'),
        ("states = { queued = 'x', failed = 'X' }", "states.failed", "Keep it in one"),
        ("progress = 'pct'", "progress", "percent ="),
        ("progress.done = 'a'", "progress", "both done and total"),
        ("limits.per_second = 0", "limits.per_second", "from 0.01"),
        ("limits.at_once = 101", "limits.at_once", "up to 100"),
        (f"limits.at_once = '{SECRET}'", "limits.at_once", "with no quotes"),
        ("rules = [{ http = 404 }]", "rules[1].state", "is missing"),
        ("result.urll = '/a'", "result.urll", 'Did you mean "url"?'),
        (f"query.a = ['{SECRET}']", "query.a", "must be text"),
        ("id_pattern = '['", "id_pattern", "regular expression"),
        ("endpoint = 'model'", "endpoint", "Put {model} in a request"),
        ("endpoint = 'https://a.example'", "endpoint", "The address goes in url"),
        ("query.a = '{job_id}'", "query.a", "Did you mean {id}?"),
        ("query.a = '{model}'", "query.a", 'add endpoint = "model"'),
        ("query.a = '{{id}}'", "query.a", "Write it as {id}"),
        ("query.a = '{reply.a}'", "query.a", "Only result"),
        ("headers.a = 'Bearer {env.FARM_KEY}'", "headers.a", "${FARM_KEY}"),
        ("headers.a = 'Bearer $FARM_KEY'", "headers.a", "${NAME}"),
        ("cancel.method = 'PUT'", "cancel.url", "is missing"),
        ("cancel.url = 'farm.example/{id}'", "cancel.url", "must start with https://"),
        ("cancel.url = 'https://{id}.example'", "cancel.url", "in its host"),
        ("download = '/a?key=${FARM_KEY}'", "download", "shown in Slack"),
        ("body.at = 2026-01-01", "body.at", "Put it in quotes"),
        (f"headers.Authorization = 'Bearer {SECRET}'", "headers.Authorization", ".env"),
        (f"headers.X-Custom = 'sk-{SECRET}'", "headers.X-Custom", ".env"),
        (f"headers.a = '${{FARM_KEY:-{SECRET}}}'", "headers.a", "in the environment"),
        (f"body.auth.clientKey = '{SECRET}'", "body.auth.clientKey", ".env"),
        (f"cancel.url = '/a?api_key={SECRET}'", "cancel.url", ".env"),
        (f"cancel.url = 'https://me:{SECRET}@a.example'", "cancel.url", ".env"),
        (f"basic_auth = '${{FARM_USER}}:{SECRET}'", "basic_auth", "from a variable"),
    ],
)
def test_a_mistake_gives_the_file_the_key_and_the_fix(load, line, key, fix):
    with pytest.raises(NeedsAdmin) as raised:
        load(FARM + line)
    message = str(raised.value)
    assert message.startswith(f"b.toml: backends.farm.{key} ")
    assert fix in message and SECRET not in message and "\n" not in message


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{FARM}title = “Farm”", "title is not valid TOML: .*line 3.* curly quotes"),
        (f"{FARM}headers.a = {SECRET}", "headers.a is not valid TOML: .*line 3"),
        (FARM + FARM, "line 3.* once"),
        (f"[backend.farm]\n{URL}", 'backend is not a known key. Did you mean "backends"'),
        (f"[backends]\n{URL}", r"backends.url must be under a heading"),
        ("[backends.farm]", "backends.farm.url is missing"),
        ('[backends.farm]\nurl = "https://a.example"', r"url never says which job. Put \{id\}"),
        (f"[backends.Nano-Banana]\n{URL}", "clashes with the backend"),
        (f"{FARM}[backends.FARM]\n{URL}", 'clashes with the backend "farm"'),
        (f"[backends.cancel]\n{URL}", "backends.cancel is a word that /jobstatus already uses"),
        (f'[backends."a:b"]\n{URL}', "needs a name"),
    ],
)
def test_a_mistake_in_the_file_as_a_whole(load, text, message):
    with pytest.raises(NeedsAdmin, match=f"^b.toml.*{message}") as raised:
        load(text)
    assert SECRET not in str(raised.value)


def test_a_backend_is_off_until_its_variables_are_set(load):
    text = (
        '[backends.farm]\nurl = "${FARM_BASE}/jobs/{id}"\nbasic_auth = "${FARM_USER}:${FARM_PASS}"'
    )
    with pytest.raises(Mistake, match="FARM_BASE and FARM_PASS has to be set"):
        parse("farm j1", load(text, FARM_USER="ada").backends)
    settings = load(text, FARM_BASE="https://a.example/", FARM_USER="ada", FARM_PASS="open sesame")
    assert settings.backends.get("farm")
    assert settings.secrets == ["open sesame", "YWRhOm9wZW4gc2VzYW1l"]


def test_a_stored_job_outlives_its_table(load):
    assert load("").backends.missing_variable("farm") == "JOBBOT_CONFIG"


def test_a_key_that_fell_under_the_headers_is_named(load):
    headers = '[backends.farm.headers]\naccept = "*/*"\n'
    assert load(FARM + headers).warnings == ()
    (warning,) = load(f'{FARM}{headers}state = "data.status"').warnings
    assert warning.startswith("b.toml: backends.farm.headers.state is read as a header. Move it")
    with pytest.raises(NeedsAdmin, match=r"url is missing.*headers\.url is read as a header"):
        load(headers + URL)


def test_the_files_variables_are_checked_like_our_own(load):
    text = f'{FARM}headers.a = "${{JOBBOT_FARM_KEY}}"\nheaders.b = "${{FARM_SECRET}}"'
    assert load(text, JOBBOT_FARM_KEY="a", FARM_SECRET="b").warnings == ()
    quoted, misspelt = load(text, JOBBOT_FARM_KEY='"a"', FARM_SECRETS="b").warnings
    assert quoted.startswith("JOBBOT_FARM_KEY has quotation marks")
    assert misspelt.endswith("Did you mean FARM_SECRET?")
    assert not load(text, JOBBOT_FARM_KEY="a", FARM_SECRET="${B}").backends.get("farm")
