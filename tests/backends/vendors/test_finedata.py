import pytest

from jobbot.core.errors import NeedsAdmin
from jobbot.core.snapshot import Media, Snapshot, State
from tests.backends.exchanges import BLUE, RED, failure, inline, poll, reply, saved, success

SNAPSHOTS = {
    "pending": Snapshot(state=State.QUEUED),
    "processing": Snapshot(state=State.RUNNING),
    "cancelled": Snapshot(state=State.CANCELLED),
    "screenshot": success(inline("screenshot.png", RED), text="# Teapots"),
    "screenshot_in_meta": success(inline("screenshot.png", BLUE), text="<h1>Teapots</h1>"),
    "extract": success(text='{\n  "photo": "https://files.example/pot.png"\n}\n\nTeapots'),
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
    assert snapshot.outputs == (inline("output.html", page.encode(), Media.TEXT),)
