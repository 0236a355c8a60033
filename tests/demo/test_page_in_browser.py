"""The demo page in a real browser, in front of the real bot.

Playwright keeps an event loop running in this thread until the module ends, so every test here
is synchronous, and the demo has a thread of its own.
"""

import asyncio
import os
import shutil
import threading
import time
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from jobbot.demo.page.server import serving_page
from jobbot.demo.world import open_world
from jobbot.testing.backends import Plan

HOSTILE = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>'


class Demo:
    def __init__(self):
        self._loop = asyncio.SelectorEventLoop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._stack = AsyncExitStack()

    def __enter__(self):
        self._thread.start()
        self.world = self._run(self._stack.enter_async_context(open_world(time.time)))
        self.url = self._run(self._stack.enter_async_context(serving_page(self.world, 0)))
        return self

    def __exit__(self, *_):
        self._run(self._stack.aclose())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)

    def do(self, action):
        async def in_its_thread():
            return action()

        return self._run(in_its_thread())

    def submit(self, plan):
        return self.do(lambda: self.world.backends.submit("runpod", "seedream-v4-t2i", plan))

    def post(self, *blocks):
        slack = self.world.slack
        return self.do(lambda: slack.post(slack.draft(self.world.renders, "", blocks)))


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        installed = map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])
        path = next(filter(None, installed), playwright.chromium.executable_path)
        if not Path(path).exists():
            give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            give_up("No browser for the demo page: run `playwright install chromium`.")
        flags = ["--no-sandbox", "--disable-background-networking", "--disable-component-update"]
        with playwright.chromium.launch(executable_path=path, args=flags) as browser:
            yield browser


@pytest.fixture
def demo(browser):
    with Demo() as demo:
        yield demo


@pytest.fixture
def page(browser, demo):
    expect.set_options(timeout=20_000)
    with browser.new_page(viewport={"width": 1280, "height": 800}) as page:
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(demo.url)
        expect(page.get_by_role("heading", name="#renders")).to_be_visible()
        yield page
        assert errors == []


def send(page, text, box="Message"):
    page.get_by_role("textbox", name=box).fill(text)
    page.keyboard.press("Enter")


def mrkdwn(text):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text}}


def test_a_sample_opens_its_thread_and_ends_with_a_picture(page):
    page.get_by_role("button", name="Seedream").click()
    thread = page.get_by_role("region", name="Thread")
    expect(thread).to_contain_text("seedream-v4-t2i")
    expect(thread.locator("#thread-replies figure img")).to_have_js_property("naturalWidth", 768)
    expect(thread.locator("#thread-replies .mention.me")).to_have_text("@ada")


def test_a_direct_message_opens_its_thread(demo, page):
    page.get_by_role("navigation").get_by_role("button", name="jobbot").click()
    send(page, demo.submit(Plan(images=0)).words)
    expect(page.locator("#thread-replies")).to_contain_text("finished")


def test_a_storm_is_one_alert_in_the_team_channel(page):
    page.get_by_role("button", name="A failure storm").click()
    expect(page.get_by_role("heading", name="#team-alerts")).to_be_visible()
    expect(page.get_by_role("main")).to_contain_text("jobs failed for the same cause")
    expect(page.get_by_role("main").get_by_text("CUDA out of memory")).to_have_count(1)


def test_only_the_owner_may_cancel_and_is_asked_first(demo, page):
    job = demo.submit(Plan(running=600))
    send(page, f"/jobstatus {job.words}")
    cancel = page.get_by_role("main").get_by_role("button", name="Cancel")
    agree = page.get_by_role("dialog").get_by_role("button").last

    page.get_by_role("radio", name="grace").check()
    cancel.click()
    agree.click()
    expect(page.get_by_text("Only visible to you").first).to_be_visible()

    page.get_by_role("radio", name="ada").check()
    expect(page.get_by_text("Only visible to you")).to_have_count(0)
    cancel.click()
    page.keyboard.press("Escape")
    assert job.actions == []
    cancel.click()
    agree.click()
    expect(page.locator("#thread-replies")).to_contain_text("cancelled")
    assert job.actions == ["cancel"]


def test_the_shortcut_watches_a_job_and_home_links_to_its_thread(demo, page):
    job = demo.submit(Plan())
    send(page, f"I started {job.words}")
    page.get_by_role("button", name="More actions").press("Enter")
    page.get_by_role("button", name="Watch this job").press("Enter")
    expect(page.locator("#thread-replies")).to_contain_text("finished")

    page.get_by_role("button", name="App Home").click()
    expect(page.get_by_role("region", name="Thread")).to_be_hidden()
    page.locator("#home a[href*='/archives/']").first.click()
    expect(page.locator("#thread-root")).to_contain_text("I started")


def test_a_narrow_window_shows_one_pane_and_threads_take_mentions(demo, page):
    page.set_viewport_size({"width": 390, "height": 700})
    for text in "@jobbot help", "@jobbot stats", "@jobbot sedream 7f3a91c2":
        send(page, text)
    for answer in "Give me a job", "Did you mean":
        expect(page.get_by_role("main").get_by_text(answer)).to_be_visible()
    send(page, f"@jobbot {demo.submit(Plan(running=600)).words}")
    expect(page.get_by_role("main")).to_be_hidden()
    send(page, "/jobstatus help", box="Reply")
    expect(page.locator("#toast")).to_contain_text("does not run /jobstatus in threads")
    send(page, f"@jobbot {demo.submit(Plan()).words}", box="Reply")
    expect(page.locator("#thread-replies")).to_contain_text("finished")
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_reload_keeps_the_person_the_channel_and_the_thread(demo, page):
    page.get_by_role("radio", name="grace").check()
    page.get_by_role("button", name="team-alerts").click()
    job = demo.submit(Plan(running=600))
    send(page, f"/jobstatus {job.words}")
    expect(page.locator("#thread-root")).to_contain_text(job.id[:8])
    page.reload()
    expect(page.get_by_role("radio", name="grace")).to_be_checked()
    expect(page.get_by_role("heading", name="#team-alerts")).to_be_visible()
    expect(page.locator("#thread-root")).to_contain_text(job.id[:8])


def test_markup_is_drawn_and_hostile_text_stays_text(demo, page):
    escaped = HOSTILE.replace("<", "&lt;").replace(">", "&gt;")
    script_link = {"type": "link", "url": "javascript:window.ran=1", "text": "rich"}
    code = {"type": "rich_text_preformatted", "elements": [{"type": "text", "text": HOSTILE}]}
    demo.post(
        mrkdwn("*bold <https://a.example/a_b_c|link>* _it_ a_b_c `*code*`\n&gt; quoted"),
        mrkdwn("<!date^1780056000^{date_num}|someday> <javascript:window.ran=1|plain>"),
        mrkdwn(escaped),
        {"type": "rich_text", "elements": [code, code | {"elements": [script_link]}]},
    )
    send(page, HOSTILE)

    blocks = page.locator("#channel-messages .blocks")
    expect(blocks.last).to_have_text(HOSTILE)
    drawn = {"b": "bold link", "a": "link", "i": "it", "code": "*code*", "blockquote": "quoted"}
    for tag, text in drawn.items():
        expect(blocks.locator(tag)).to_have_text(text)
    expect(blocks.first).to_contain_text("2026-05-")
    assert blocks.first.inner_text().count(HOSTILE) == 2
    expect(blocks.locator("img, script")).to_have_count(0)
    assert page.evaluate("window.ran") is None
