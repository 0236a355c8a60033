import pytest

from jobbot.core.errors import NeedsAdmin
from jobbot.core.snapshot import Media, Snapshot, State
from tests.backends.exchanges import BLUE, RED, failure, inline, poll, reply, saved, success

SNAPSHOTS = {
    "pending": Snapshot(state=State.QUEUED),
    "processing": Snapshot(state=State.RUNNING),
    "cancelled": Snapshot(state=State.CANCELLED),
    "screenshot": success(
        inline("screenshot.png", RED),
        inline("page.html", b"<h1>Teapots</h1>", Media.TEXT),
        text="# Teapots",
        fields=[("links", "https://files.example/pot.png")],
    ),
    "screenshot_in_meta": success(inline("screenshot.png", BLUE), text="<h1>Teapots</h1>"),
    "extract": success(
        inline("page.txt", b"Teapots", Media.TEXT),
        text='{\n  "extract": {\n    "photo": "https://files.example/pot.png"\n  }\n}',
    ),
    "blocked": failure("Blocked by the site: captcha"),
    "site_error": failure("The site answered with HTTP 503."),
    "failed": failure("The page took too long"),
    "malformed_id": None,
}


@pytest.mark.parametrize("name", SNAPSHOTS)
def test_reply(name):
    assert poll("finedata", saved("finedata", name)) == SNAPSHOTS[name]


def test_an_empty_account_needs_an_admin():
    with pytest.raises(NeedsAdmin, match="no balance"):
        poll("finedata", saved("finedata", "no_balance"))


def test_a_long_page_comes_whole_as_a_file():
    page = "Teapots. " * 1000 + "The end."
    snapshot = poll("finedata", reply({"status": "completed", "result": {"body": page}}))
    assert snapshot.outputs == (inline("page.html", page.encode(), Media.TEXT),)


def test_details_of_the_scrape_are_shown_and_its_headers_are_not():
    result = {"success": True, "status_code": 404, "body": "Gone", "headers": {"server": "nginx"}}
    result["meta"] = {"final_url": "https://shop.example/404"}
    snapshot = poll("finedata", reply({"status": "completed", "result": result}))
    fields = [("meta.final_url", "https://shop.example/404"), ("meta.status_code", "404")]
    assert snapshot == success(text="Gone", fields=fields)


def test_fields_that_the_model_does_not_name_are_shown():
    result = {"success": True, "body": "Hi", "captcha_type": "turnstile", "captcha_solved": False}
    result["request_headers"] = {"x-session": "abc"}
    snapshot = poll("finedata", reply({"status": "completed", "result": result}))
    assert snapshot == success(text="Hi", fields=[("captcha_type", "turnstile")])
