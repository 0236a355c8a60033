import json
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobbot.commands import parse
from jobbot.core.commands import MOST_JOBS, BackendAlias, WatchJobs
from jobbot.core.endpoint_names import EndpointNames
from jobbot.core.errors import Mistake
from jobbot.core.snapshot import JobKey
from tests.commands.samples import (
    ACEDATA,
    CATALOG,
    FINEDATA,
    NANO_BANANA,
    OWN,
    SEEDREAM,
    SIDEARM,
    URL,
    A,
    B,
    all_of,
    bare,
    catalog_with,
    job,
    refusal,
    watching,
)

IDS = st.from_regex(r"[a-f0-9]{0,30}[0-9]", fullmatch=True)
BATCH = {"id": "batch-20261226", "jobs": [A, B]}
BATCHES = [json.dumps(BATCH), json.dumps({"data": BATCH})]
GAPS = st.sampled_from([" ", ", ", ",", ";", "\n", "\r\n", "\t", " and "])


@pytest.mark.parametrize(
    "form",
    [
        *("seedream ID", "SeeDream ID", "ID seedream", "  seedream   ID, ", "seedream\nID"),
        *("watch seedream ID", "Status seedream ID", "/jobstatus /jobstatus seedream ID"),
        *("<@U0BOT> seedream ID", "@jobbot watch seedream ID", "seedream: ID", "seedream:ID"),
        *('seedream "ID"', "seedream 'ID'", "seedream “ID”", "seedream ‘ID’", "seedream «ID»"),
        *("seedream „ID“", '"seedream ID"', "seedream `ID`", "`seedream ID`", "seedream```ID```"),
        *("```text\nseedream ID\n```", "```seedream\nID```", "*seedream* *ID*", "*seedream ID*"),
        *("seedream _ID_", "_seedream ID_", "_seedream_ ~ID~", "seedream *_`ID`_*"),
        *("seedream <ID>", "seedream &lt;ID&gt;", "seedream <https://example.com/jobs/7|ID>"),
        *("seedream\u00a0ID", "seedream\u2009\u3000ID", "\ufeffseedream \u200bID\u200e"),
        *("seedream\u200bID", "seedream ID.", "seedream (ID)", "seedream ID?!", "seedream - ID"),
        *("seedream ID—thanks", "seedream ID --wait", 'seedream {"id":"ID"}%'),
        *("seedream — ID :tada: 🎉", "&gt; seedream ID", "seedream id=ID", "seedream job_id: ID"),
        *("seedream job ID please", "can you watch my seedream job ID, thanks!"),
        *("seedream ID for the marketing follow-up, it's urgent", "seedream ID ID"),
        *("runpod seedream-v4-t2i ID", "runpod seedream ID", "seedream-v4-t2i ID"),
        *("seedream seedream-v4-t2i ID", "seedream ID on runpod", "backend=seedream ID"),
        *("seedream ID endpoint=seedream-v4-t2i", "seedream ID rpa_PASTEDKEY0123456789"),
        *("runpod seedream-v4-t2i/ID", "seedream ID <@U0ANN>"),
    ],
)
def test_one_job_however_it_is_typed(form):
    assert parse(form.replace("ID", A), CATALOG) == watching(SEEDREAM, A)


@pytest.mark.parametrize("dash", ["–", "—", "‑", "−", "\u200b-", "-\u00ad", "\u200d-\u2060"])
def test_an_id_survives_autocorrect_and_invisible_characters(dash):
    assert parse(f"seedream {A.replace('-', dash)}", CATALOG) == watching(SEEDREAM, A)


@pytest.mark.parametrize(
    ("typed", "ids"),
    [
        *(
            (job_id, [job_id])
            for job_id in ["j1", "abc", "42", "AbC_d-9", "12e45", "_a1", "a1_", "-a1"]
        ),
        ("task-sk-1234567", ["task-sk-1234567"]),
        ("_a_b_", ["a_b"]),
        ("`_a1_`", ["_a1_"]),
        ("job abc please", ["abc"]),
        ("48211 10048212", ["48211", "10048212"]),
        ("7, 48211 and a1b2c3d4e5", ["7", "48211", "a1b2c3d4e5"]),
        ("41 42. thanks", ["41", "42"]),
        ("101,102,103", ["101", "102", "103"]),
        ("is 48211 done?", ["48211"]),
        ("brave-otter calm-heron", ["brave-otter", "calm-heron"]),
        ("id=abc id=def id=j1", ["abc", "def", "j1"]),
        (f"{A} 0e9d8c7b", [A, "0e9d8c7b"]),
        (f"{A}...", [A]),
        (f"2026-01-05 09:00:01 INFO submitted {A}", [A]),
        ("<tel:5551234567|5551234567>", ["5551234567"]),
        (f"{B} id=j1", [B, "j1"]),
        *((f"{A}{gap}{B}{gap}{A}", [A, B]) for gap in [" ", ",", ";", "\r\n", " and ", "\u200b"]),
        (f"\n• {A}\n• {B}", [A, B]),
        (f"\n-{A}\n* {B}", [A, B]),
        ("1. j1\n2) j2\n(3) j3", ["j1", "j2", "j3"]),
        (f'["{A}", "{B}"]', [A, B]),
        (f"{A}\nsidearm {B}", [A, B]),
    ],
)
def test_ids(typed, ids):
    assert parse(f"sidearm {typed}", CATALOG) == watching(SIDEARM, *ids)


@pytest.mark.parametrize(
    "form",
    [
        *("runpod ep0llm ID", "ID runpod ep0llm", "ep0llm ID runpod", "runpod ID ep0llm"),
        *("runpod <ep0llm> <ID>", "runpod endpoint=ep0llm ID", "runpod job ID on endpoint ep0llm"),
        *("RunPod `ep0llm`, `ID`", 'runpod ep0llm {"id":"ID"}', "--endpoint=ep0llm runpod ID"),
    ],
)
def test_an_endpoint(form):
    assert parse(form.replace("ID", A), CATALOG) == watching(OWN, A)


@pytest.mark.parametrize("endpoint", ["ep", "sidearm", "stats", "one", "my-llm"])
def test_an_endpoint_may_be_any_word(endpoint):
    assert parse(f"runpod {endpoint} j1", CATALOG) == watching(("runpod", endpoint), "j1")


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (f"stream ep0llm {A}", OWN),
        (f"runpod stream ep0llm {A}", OWN),
        (f"stream seedream {A}", SEEDREAM),
        (f"stream {URL}", SEEDREAM),
    ],
)
def test_streaming(text, place):
    assert parse(text, CATALOG) == watching(place, A, streaming=True)


@pytest.mark.parametrize(
    ("word", "places"),
    [
        *(
            (word, [NANO_BANANA, ACEDATA])
            for word in ["nano_banana", "Nano-Banana", "nano banana", "_nano_banana_"]
        ),
        ("NanoBanana", [ACEDATA, NANO_BANANA]),
        ("runpod nano-banana-pro-edit", [NANO_BANANA]),
    ],
)
def test_the_named_vendor_comes_first(word, places):
    assert parse(f"{word} {A}", CATALOG) == WatchJobs((job(A, *places),))


def test_a_fallback_stands_in_for_a_backend_that_is_off():
    only_acedata = catalog_with("ACEDATACLOUD_API_TOKEN")
    assert parse(f"nano_banana {A}", only_acedata) == watching(ACEDATA, A)


@pytest.mark.parametrize(
    ("text", "variables"),
    [
        (f"sidearm {A}", ["SDRM_API_KEY"]),
        (f"nanobanana {A}", ["ACEDATACLOUD_API_TOKEN", "RUNPOD_API_KEY"]),
        (URL, ["RUNPOD_API_KEY"]),
    ],
)
def test_a_backend_that_is_off_names_its_variable(text, variables):
    cause = refusal(text, catalog_with("FINEDATA_API_KEY")).cause
    assert all(variable in cause for variable in variables)


@pytest.mark.parametrize("text", [f"seedream {A} sidearm {B}", f"{A} seedream\n{B} sidearm"])
def test_several_backends_in_one_watch(text):
    assert parse(text, CATALOG) == WatchJobs((job(A, SEEDREAM), job(B, SIDEARM)))


@pytest.mark.parametrize(
    ("typed", "label"),
    [
        *(
            (f"label={left}two words{right}", "two words")
            for left, right in ['""', "''", "“”", "‘’", "«»", "``", '“"', "„“"]
        ),
        ("label=sweep-3", "sweep-3"),
        ("--label sweep-3,", "sweep-3"),
        ("*Label = “Bob’s run — 2”*", "Bob’s run — 2"),
        ("label='Bob's run'", "Bob's run"),
        ('label="the “big” one"', "the “big” one"),
        ('label="cancel sidearm j9, key frames"', "cancel sidearm j9, key frames"),
        ('label="R&amp;D &amp;lt;3"', "R&D &lt;3"),
        ('label="👩\u200d🚀 a\nb"', "👩\u200d🚀 a b"),
        ('label="<!channel>"', "<!channel>"),
        (f"label={'x' * 100}", "x" * 100),
    ],
)
@pytest.mark.parametrize("form", ["LABEL seedream j1", "seedream LABEL j1", "seedream j1 LABEL"])
def test_labels(form, typed, label):
    assert parse(form.replace("LABEL", typed), CATALOG) == watching(SEEDREAM, "j1", label=label)


@pytest.mark.parametrize(
    "text",
    [
        *(URL, f"<{URL}>", f"<{URL}|my job>", f"&lt;{URL}&gt;", f"({URL}).", f"_{URL}_"),
        *(f"{URL}?ttl=1&amp;label=x#top", f"{URL}/", URL.removeprefix("https://")),
        *(f"runpod {URL}", f"sidearm {URL}", f"{URL} {A}", URL.replace("status", "stream")),
        *(f"[my job]({URL})", f"GET {URL}", f'{URL} -H "Authorization: Bearer x"'),
        URL.replace("//", "//me:hunter2@"),
        f'curl -s -X GET "{URL}" \\\n -H "Authorization: Bearer $RUNPOD_API_KEY" | jq .status',
        f"$ curl —header ‘Content-Type: application/json’ -o out.d/reply.json -m 30 <{URL}>",
        'curl https://api.runpod.ai/v2/seedream-v4-t2i/run -d \'{"input":{"id":"no"}}\'\n'
        f'{{"id":"{A}","status":"IN_QUEUE"}}',
        f'{{"id":"{A}","urls":{{"get":"<{URL}>"}}}}',
    ],
)
def test_a_pasted_url(text):
    assert parse(text, CATALOG) == watching(SEEDREAM, A)


def test_several_urls():
    text = (
        f"{URL},https://api.sdrm.io/api/v1/jobs/j1\n<https://api.finedata.ai/api/v1/async/jobs/j2>"
    )
    jobs = (job(A, SEEDREAM), job("j1", SIDEARM), job("j2", FINEDATA))
    assert parse(text, CATALOG) == WatchJobs(jobs)


@pytest.mark.parametrize("body", ['\'{"action":"retrieve","id":"t1"}\'', r'"{\"id\": \"t1\"}"'])
def test_a_curl_line_with_the_id_in_its_body(body):
    text = f"curl -X POST https://api.acedata.cloud/nano-banana/tasks -H 'accept: */*' -d {body}"
    assert parse(text, CATALOG).jobs[0].keys[0] == JobKey(*ACEDATA, "t1")


@pytest.mark.parametrize(
    ("reply", "ids"),
    [
        *((f'{{"{name}": "j1"}}', ["j1"]) for name in ["id", "job_id", "taskId", "request_id"]),
        ('{"prompt_id":"j1","number":3,"node_errors":{}}', ["j1"]),
        ('{"input":{"id":"no","ids":["x"]},"id":"j1"}', ["j1"]),
        ('{"id": 1234}', ["1234"]),
        ('{"request_id":"r9","data":{"id":"j1"}}', ["j1"]),
        ('{"data":[{"id":"picture"}],"task_id":"j1","trace_id":"t9"}', ["j1"]),
        ('{"input":{"id":"no","prompt":"a \\"}\\" sidearm"},"token":null,"id":"j1"}', ["j1"]),
        ('[{"id":"j1"}, {"id":"j2"}]', ["j1", "j2"]),
        ('{"id":"j1"}\n{"id":"j2"}{"id":"j1"}', ["j1", "j2"]),
        *((f'{{"{name}":["j1","j2"]}}', ["j1", "j2"]) for name in ["ids", "jobs"]),
        ("Prediction(id='j1', model='a/b', input={'id': 'no', 'prompt': 'a (red) fox'})", ["j1"]),
        ("[Prediction(id='j1', logs=''), Prediction(id='j2', logs=None)]", ["j1", "j2"]),
        ("id='j1' model='a/b' version='5c7d' status='starting'", ["j1"]),
        ('{“id”:“j1",“status”:“IN_QUEUE”}', ["j1"]),
        ("{'id': 'j1', 'error': None}", ["j1"]),
        ("{ id: 'j1', status: 'IN_QUEUE' }", ["j1"]),
        ('```json\n{\n  "id": "j1",\n  "status": "IN_QUEUE"\n}\n```', ["j1"]),
        ('{"id":"j1","status":"IN_QU', ["j1"]),
        ('{"a":' + "[" * 5000 + "]" * 5000 + ',"id":"j1"}', ["j1"]),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_pasted_reply(reply, ids):
    assert parse(f"seedream {reply}", CATALOG) == watching(SEEDREAM, *ids)
    assert parse(reply, CATALOG) == WatchJobs(tuple(map(bare, ids)))


@pytest.mark.parametrize("form", ["ID", "`ID`", "watch ID", "what's up with job ID?"])
@pytest.mark.parametrize("job_id", [A, "j1", "gm3qorzdhgbfurvjtvhg6dckhu", "12345678"])
def test_a_bare_id_may_be_on_any_backend(form, job_id):
    assert parse(form.replace("ID", job_id), CATALOG) == WatchJobs((bare(job_id),))


def test_a_bare_id_leaves_out_backends_that_are_off():
    assert parse(A, catalog_with("SDRM_API_KEY")) == WatchJobs((job(A, SIDEARM, named=False),))
    assert refusal(A, catalog_with()).example == f"seedream {A}"


def test_the_most_jobs():
    urls = [f"{URL[:-3]}-u{number}" for number in range(MOST_JOBS + 1)]
    links = [f"<{url}|{url}>" for url in urls]
    assert len(parse("\n".join(links[:-1] + links[:9]), CATALOG).jobs) == MOST_JOBS
    assert "at most 500" in refusal("\n".join(links)).cause
    assert "at most 500" in refusal("seedream " + " ".join(f"j{n}" for n in range(501))).cause


@pytest.mark.parametrize(
    ("text", "cause", "example"),
    [
        (f"sedream {A}", 'no backend called "sedream". Did you mean', f"seedream {A}"),
        (f"{A} sidarm", "Did you mean", f"{A} sidearm"),
        ('runpd ep j1 label="a b"', "Did you mean", 'runpod ep j1 label="a b"'),
        ("sedream", "Did you mean", "seedream <id>"),
        ("lsit", 'no command called "lsit"', "list"),
        ("cancle 7f3a91c2", "Did you mean", "cancel 7f3a91c2"),
        (f"midjourney {A}", 'called "midjourney"', f"seedream {A}"),
        ("pineapple", 'called "pineapple"', "seedream <id>"),
        ("where are my 2 pictures?", "no job id", "seedream <id>"),
        ("hello", "no job id", "seedream <id>"),
        ("seedream", "job id is missing", "seedream <id>"),
        ("seedream <id>", "job id is missing", "seedream <id>"),
        ("seedream what happened to my picture", "job id is missing", "seedream <id>"),
        (f"runpod {A}", "endpoint is missing", f"runpod <endpoint> {A}"),
        (f"runpod {A} {B}", "endpoint is missing", f"runpod <endpoint> {A}"),
        ("runpod ep0llm", "job id is missing", "runpod ep0llm <id>"),
        (f"ep0llm {A}", 'Is "ep0llm" a job id', A),
        (f"runpod ../x {A}", "not a valid endpoint", "runpod <endpoint> <id>"),
        (f"stream ep0llm {A} {B}", "exactly one", ""),
        (f"seedream cancel {A}", "goes first", f"cancel {A}"),
        ('seedream j1 lable="x"', 'no option called "lable"', 'seedream j1 label="…"'),
        ('seedream j1 label="two words', "never closed", ""),
        (f"seedream j1 label={'x' * 101}", "at most 100", ""),
        ('seedream {"error":"no credit"}', "job id is missing", "seedream <id>"),
        (f'seedream {{"id":"{A[:20]}', "cut short", ""),
        (f'seedream {{"jobs":["{B}", "{A[:20]}', "cut short", ""),
        *((f"seedream {cut}", "cut short", "") for cut in ["7f3a91c2…", "7f3a-...", "7f3a…4a5b"]),
        *((f"seedream {A[:20]}{dots}", "cut short", "") for dots in ["..", " …", " ..."]),
        *((f"sidearm 7f3a91c8{dots}", "cut short", "") for dots in ["..", " …"]),
        *((f"seedream {reply}", "both an id and a list", "") for reply in BATCHES),
        (f"{URL[:-9]}…", "cut short", ""),
        *(
            (f"sidearm {number}", "spreadsheet rewrote", "")
            for number in [
                "1.76844E+14",
                "1,76844E+14",
                "48211.0",
                "10,048,212",
                "1.76844E14",
                "1.76844e14",
                "1,76844E14",
            ]
        ),
        ("sidearm 48211 label=Batch 2", "where the label ends", ""),
    ],
)
def test_mistakes(text, cause, example):
    mistake = refusal(text)
    assert cause in mistake.cause
    assert mistake.example == example


@pytest.mark.parametrize(
    "job_id",
    [
        *("../../purge-queue", "abc?ttl=1", "a/b", "a#b", "%2e", "..", "abc/..", "/abc", "abc/"),
        *("a\\b", "abc&x=1", "abc#", "?abc", "./abc", f"{B}/../cancel", f"{B}?ttl=1", "ａｂｃ１／"),
    ],
)
@pytest.mark.parametrize("form", ["seedream X", f"sidearm {A} `X`", "runpod ep X", "cancel X", "X"])
def test_an_id_that_could_alter_a_path_is_refused(form, job_id):
    assert " id" in refusal(form.replace("X", job_id)).cause
    assert " id" in refusal(f"seedream {json.dumps({'id': job_id})}").cause


@pytest.mark.parametrize("form", ["X", "seedream <X>", "curl X", f"seedream {B} X", f"{URL} X"])
def test_an_unknown_url_is_refused_without_its_secrets(form):
    mistake = refusal(form.replace("X", "https://me:hunter2@example.com/hunter2?x=hunter2"))
    assert "example.com" in mistake.cause
    assert "hunter2" not in all_of(mistake)


def test_a_url_that_climbs_is_not_tidied():
    assert "not the status URL" in refusal(f"{URL}/..").cause


class WithOwnBackends:
    endpoint_names = EndpointNames()
    aliases = (
        BackendAlias("fal", "fal", "", placeholder="<owner/app>"),
        BackendAlias("render_farm", "render_farm", ""),
    )

    def missing_variable(self, backend):
        return None

    def key(self, backend, endpoint, job_id):
        return JobKey(backend, "/".join(endpoint.split("/")[:2]), job_id)

    def on_each_account(self, job):
        return (job,)

    def key_in_url(self, url):
        return None


def test_the_catalog_alone_decides_names_and_shapes():
    catalog = WithOwnBackends()
    assert parse(f"fal fal-ai/flux/dev {B}", catalog) == watching(("fal", "fal-ai/flux"), B)
    assert parse("Render Farm shot:12.3", catalog) == watching(("render_farm", ""), "shot:12.3")
    assert parse(B, catalog).jobs == (replace(job(B, ("render_farm", "")), named=False),)


@pytest.mark.parametrize(
    "form", ["seedream ID label=Spring sale please", "label=Spring sale seedream ID"]
)
def test_a_label_may_be_several_words_without_quotes(form):
    command = parse(form.replace("ID", A), CATALOG)
    assert command == replace(watching(SEEDREAM, A), label="Spring sale")


@pytest.mark.parametrize(
    ("text", "word", "example"),
    [
        ("run sidearm a red fox", "run", "sidearm <id>"),
        ("sidearm 3 red foxes", "red", "sidearm <id>"),
        ("sidearm abc 48211", "abc", "sidearm 48211"),
        ("sidearm is 48211 done at 5pm", "5pm", "sidearm <id>"),
        ("please watch sidearm 48211 and 10048212 for me", '48211", "10048212', "sidearm <id>"),
        (f"sidearm {B} 48211", "48211", f"sidearm {B}"),
        (f"sidearm {B} abc", "abc", f"sidearm {B}"),
        (f"seedream v4 {A}", "v4", f"seedream {A}"),
        (f"seedream SKU-1040\t{A}", "SKU-1040", f"seedream {A}"),
        (f'runpod ep {A} at 5pm label="a b"', "5pm", f'runpod ep {A} label="a b"'),
        (f"GET {URL} 200 OK", "200", URL),
        (f"seedream {A} sidearm {B} 7", "7", ""),
    ],
)
def test_a_word_that_may_be_an_id_is_asked_about(text, word, example):
    mistake = refusal(text)
    assert "Nothing was started" in mistake.cause and f'"{word}"' in mistake.cause
    assert mistake.example == example


@given(st.lists(IDS, min_size=1, max_size=6), GAPS)
def test_no_typed_id_is_dropped(ids, gap):
    with suppress(Mistake):
        assert parse(f"sidearm {gap.join(ids)}", CATALOG) == watching(SIDEARM, *dict.fromkeys(ids))


def test_stop_is_not_guessed_at():
    mistake = refusal(f"stop {A}")
    assert mistake.example == f"unwatch {A}" and f"cancel {A}" in mistake.hint
