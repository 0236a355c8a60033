"""The Slack stand-in's rules, as the real client meets them."""

import asyncio
from hashlib import sha256

import aiohttp
import pytest
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from jobbot.testing.slack import Fault, SlackStandIn

SCOPES = [
    *("chat:write", "channels:history", "channels:join", "channels:read"),
    *("im:write", "files:read", "files:write", "users:read"),
]
PNG = b"\x89PNG\r\n\x1a\n..."
KEY = {"event_type": "card", "event_payload": {"key": "a"}}


@pytest.fixture
async def slack(clock):
    async with SlackStandIn(clock, scopes=SCOPES) as slack:
        yield slack


@pytest.fixture
async def client(slack):
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(30)) as session:
        token, url = slack.env["SLACK_BOT_TOKEN"], slack.env["SLACK_API_URL"]
        yield AsyncWebClient(token, base_url=url, session=session, retry_handlers=[])


@pytest.fixture
async def channel(slack):
    return slack.add_channel("renders")


@pytest.fixture
def post(client, channel):
    return lambda **args: client.chat_postMessage(**{"channel": channel, "text": "hi"} | args)


async def refusal(call):
    with pytest.raises(SlackApiError) as refused:
        await call
    return refused.value.response["error"]


def mrkdwn(text, **more):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, **more}}


def button(label, **more):
    return {"type": "button", "text": {"type": "plain_text", "text": label}, **more}


def rich(kind, *elements):
    return {"type": "rich_text", "elements": [{"type": kind, "elements": list(elements)}]}


def image(**source):
    return {"type": "image", "alt_text": "a fox", **source}


async def upload(client, data, name="fox.png", **share):
    slot = await client.files_getUploadURLExternal(filename=name, length=len(data))
    async with client.session.post(slot["upload_url"], data=data) as sent:
        assert sent.status == 200
    await client.files_completeUploadExternal(files=[{"id": slot["file_id"]}], **share)
    return slot["file_id"]


async def test_tokens_are_checked(slack, client):
    assert (await client.auth_test()).headers["x-oauth-scopes"] == ",".join(SCOPES)
    assert await refusal(client.auth_test(token="xoxb-wrong")) == "invalid_auth"
    with_bot_token = client.apps_connections_open(app_token=client.token)
    assert await refusal(with_bot_token) == "not_allowed_token_type"
    slack.revoked = True
    assert await refusal(client.auth_test()) == "token_revoked"


async def test_each_kind_of_conversation_has_its_own_scope(slack, client):
    private = slack.add_channel("secret", private=True)
    assert await refusal(client.conversations_history(channel=private)) == "missing_scope"
    assert await refusal(client.conversations_info(channel=private)) == "missing_scope"


async def test_the_bot_posts_only_where_it_is_a_member(slack, client, post):
    ada, grace = slack.add_user("ada"), slack.add_user("grace")
    public = slack.add_channel("open", member=False)
    private = slack.add_channel("secret", private=True, member=False)
    assert await refusal(post(channel=public)) == "not_in_channel"
    assert await refusal(post(channel=private)) == "channel_not_found"
    assert await refusal(post(channel=slack.add_dm(ada, grace))) == "channel_not_found"
    assert (await post(channel=ada))["channel"] == slack.bot_dm(ada)

    await client.conversations_join(channel=public)
    await post(channel=public)
    slack.archive(public)
    assert await refusal(post(channel=public)) == "is_archived"


@pytest.mark.parametrize(
    "blocks",
    [
        [mrkdwn("")],
        [mrkdwn("x" * 3001)],
        [mrkdwn("x", emoji=True)],
        [{"type": "divider"}] * 51,
        [{"type": "divider", "block_id": "same"}] * 2,
        [{"type": "section"}],
        [{"type": "header", "text": {"type": "plain_text", "text": "x" * 151}}],
        [{"type": "context", "elements": [{"type": "mrkdwn", "text": "x"}] * 11}],
        [{"type": "actions", "elements": []}],
        [{"type": "actions", "elements": [button("x" * 76)]}],
        [{"type": "actions", "elements": [button("Go", value="x" * 2001)]}],
        [{"type": "actions", "elements": [button("Go", action_id="same")] * 2}],
        [rich("rich_text_section", {"type": "text", "text": ""})],
        [rich("rich_text_preformatted", {"type": "user", "user_id": "U1"})],
        [image()],
        [image(image_url="data:image/png;base64,AAAA")],
    ],
)
async def test_blocks_outside_the_limits_are_refused(slack, channel, post, blocks):
    assert await refusal(post(blocks=blocks)) == "invalid_blocks"
    assert slack.messages(channel) == []


async def test_sizes_are_limited(client, channel, post):
    assert await refusal(post(blocks=[mrkdwn("x" * 3000)] * 5)) == "msg_blocks_too_long"
    posted = await post(text="x" * 50_000)
    assert len(posted["message"]["text"]) == 40_000
    edit = client.chat_update(channel=channel, ts=posted["ts"], text="x" * 4001)
    assert await refusal(edit) == "msg_too_long"


async def test_a_channel_takes_about_one_post_a_second(slack, post):
    with pytest.raises(SlackApiError) as limited:
        for _ in range(6):
            await post()
    assert limited.value.response.status_code == 429
    await post(channel=slack.add_channel("quiet"))
    await asyncio.sleep(int(limited.value.response.headers["Retry-After"]))
    await post()


async def test_edits_are_limited_by_the_minute(client, channel, post):
    ts = (await post())["ts"]
    for _ in range(50):
        await client.chat_update(channel=channel, ts=ts, text="again")
    assert await refusal(client.chat_update(channel=channel, ts=ts, text="x")) == "ratelimited"


async def test_an_edit_drops_omitted_blocks_keeps_metadata_and_pings_nobody(
    slack, client, channel, post
):
    posted = await post(blocks=[mrkdwn("old")], metadata=KEY)
    await client.chat_update(channel=channel, ts=posted["ts"], text="new <!here>")
    [card] = slack.messages(channel)
    assert (card.reads, card.metadata, card.edits, card.pings) == ("new @here", KEY, 1, set())


async def test_metadata_with_a_period_is_dropped_with_a_warning(post):
    posted = await post(metadata=KEY | {"event_type": "jobbot.card"})
    assert posted["warning"] == "invalid_metadata_schema"
    assert "metadata" not in posted["message"]


async def test_history_lags_and_gives_payloads_only_on_request(slack, client, channel, post):
    slack.history_delay = 2
    await post(metadata=KEY)
    assert (await client.conversations_history(channel=channel))["messages"] == []
    await asyncio.sleep(2)
    brief = await client.conversations_history(channel=channel)
    full = await client.conversations_history(channel=channel, include_all_metadata=True)
    assert brief["messages"][0]["metadata"] == {"event_type": "card"}
    assert full["messages"][0]["metadata"] == KEY


async def test_history_pages_between_exclusive_bounds(slack, client, channel):
    ada = slack.add_user("ada")
    said = [slack.say(ada, channel, str(number)) for number in range(7)]
    slack.say(ada, channel, "a reply", thread_ts=said[2].ts)
    bounds = {"channel": channel, "oldest": said[0].ts, "latest": said[6].ts}

    async def pages(**args):
        reply = await client.conversations_history(**bounds, **args)
        return ["".join(m["text"] for m in page["messages"]) async for page in reply]

    assert await pages(limit=2) == ["54", "32", "1"]
    assert await pages(inclusive=True) == ["6543210"]


async def test_a_thread_reads_oldest_first_from_its_root(slack, client, channel):
    ada = slack.add_user("ada")
    root = slack.say(ada, channel, "r")
    for text in "abc":
        slack.say(ada, channel, text, thread_ts=root.ts)
    reply = await client.conversations_replies(channel=channel, ts=root.ts, limit=2)
    assert [m["text"] async for page in reply for m in page["messages"]] == list("rabc")


async def test_a_reply_to_a_deleted_root_lands_in_the_channel(slack, client, channel, post):
    ts = (await post())["ts"]
    await client.chat_delete(channel=channel, ts=ts)
    assert "thread_ts" not in (await post(text="late", thread_ts=ts))["message"]
    assert [message.text for message in slack.messages(channel)] == ["late"]
    edit = client.chat_update(channel=channel, ts=ts, text="x")
    assert await refusal(edit) == "message_not_found"


async def test_a_file_shows_inline_only_once_processed_and_only_if_a_picture(client, post):
    picture, impostor = await upload(client, PNG), await upload(client, b"RIFF....WEBP")
    assert (await client.files_info(file=picture))["file"]["mimetype"] == ""
    assert await refusal(post(blocks=[image(slack_file={"id": picture})])) == "invalid_blocks"
    await asyncio.sleep(1)
    await post(blocks=[image(slack_file={"id": picture})])
    assert await refusal(post(blocks=[image(slack_file={"id": impostor})])) == "invalid_blocks"


async def test_a_picture_that_only_an_edit_brings_in_is_broken(slack, client, channel, post):
    posted, late = await upload(client, PNG), await upload(client, PNG)
    await asyncio.sleep(1)
    blocks = [image(slack_file={"id": each}) for each in (posted, late)]
    ts = (await post(blocks=blocks[:1]))["ts"]
    await client.chat_update(channel=channel, ts=ts, text="x", blocks=blocks)
    [message] = slack.messages(channel)
    assert (message.images, message.broken) == ([posted], {late})


async def test_files_are_shared_by_permalink_or_on_completion(slack, client, channel, post):
    linked = (await client.files_info(file=await upload(client, b"a,b", "jobs.csv")))["file"]
    root = await post(text=f"<{linked['permalink']}|the list>")
    await upload(client, b"PK", "all.zip", channel_id=channel, thread_ts=root["ts"])
    [message] = slack.messages(channel)
    assert [file.data for file in message.files] == [b"a,b"]
    assert slack.replies(message) == []
    await asyncio.sleep(1)
    assert [file.name for file in slack.replies(message)[0].files] == ["all.zip"]


async def test_a_permalink_in_blocks_alone_shares_nothing(slack, client, channel, post):
    linked = (await client.files_info(file=await upload(client, b"a,b", "jobs.csv")))["file"]
    await post(blocks=[mrkdwn(f"<{linked['permalink']}|the list>")])
    assert slack.messages(channel)[0].files == []


async def test_one_refused_image_refuses_the_whole_message(slack, post):
    slack.refuses_image = lambda url: "expired" in url
    await post(blocks=[image(image_url="https://cdn.example/fresh.png")])
    with pytest.raises(SlackApiError, match="downloading image failed"):
        await post(blocks=[mrkdwn("done"), image(image_url="https://cdn.example/expired.png")])


@pytest.mark.parametrize(
    ("fault", "raised", "posts"),
    [
        (Fault.RATE_LIMIT, SlackApiError, 0),
        (Fault.SERVER_ERROR, SlackApiError, 0),
        (Fault.HANG, TimeoutError, 0),
        (Fault.LOSE_REPLY, aiohttp.ClientError, 1),
        (Fault.ERROR_AFTER_WRITE, SlackApiError, 1),
        ("restricted_action", SlackApiError, 0),
    ],
)
async def test_faults(slack, channel, post, fault, raised, posts):
    slack.fault = lambda method, args: fault
    with pytest.raises(raised):
        await post()
    assert len(slack.messages(channel)) == posts
    assert slack.calls == [("chat.postMessage", getattr(fault, "value", fault))]


async def test_a_message_reads_as_a_person_would_see_it(slack, channel, post):
    ada = slack.add_user("ada")
    await post(
        blocks=[
            mrkdwn(
                f"*Done* <@{ada}> &lt;3 <https://a.example/?x&amp;y|fox> <!date^1^{{time}}|noon>"
            ),
            rich("rich_text_quote", {"type": "text", "text": "<!channel> &amp;"}),
            rich("rich_text_preformatted", {"type": "text", "text": "line 1"}),
            image(image_url="https://a.example/fox.png"),
            {"type": "actions", "elements": [button("Retry"), button("Follow")]},
        ]
    )
    [message] = slack.messages(channel)
    assert message.reads == (
        "*Done* @ada <3 fox noon\n> <!channel> &amp;\n```\nline 1\n```\n[image]\n[Retry] [Follow]"
    )
    assert message.pings == {ada}
    assert message.links == ["https://a.example/?x&y"]
    assert message.images == ["https://a.example/fox.png"]
    assert message.buttons == ["Retry", "Follow"]


@pytest.mark.parametrize(
    ("args", "pings"),
    [
        ({"blocks": [mrkdwn("@here")]}, {"here"}),
        ({"blocks": [mrkdwn("@here", verbatim=True)]}, set()),
        ({"blocks": [mrkdwn("<!channel> <!subteam^S1>", verbatim=True)]}, {"channel", "S1"}),
        ({"blocks": [mrkdwn("&lt;!channel&gt;")]}, set()),
        ({"blocks": [rich("rich_text_section", {"type": "user", "user_id": "U1"})]}, {"U1"}),
        ({"blocks": [mrkdwn("quiet")], "text": "<@U1>"}, {"U1"}),
        ({"text": "@channel"}, set()),
        ({"text": "@channel", "link_names": True}, {"channel"}),
    ],
)
async def test_who_is_notified(slack, channel, post, args, pings):
    await post(**args)
    assert slack.messages(channel)[0].pings == pings


async def test_a_person_has_a_name_and_a_time_zone(slack, client):
    user = (await client.users_info(user=slack.add_user("ada", tz="Europe/London")))["user"]
    assert (user["profile"]["display_name"], user["tz"]) == ("ada", "Europe/London")


async def test_a_large_upload_leaves_only_its_start_and_digest(slack, client):
    slack.largest_kept, data = 2000, PNG + bytes(5000)
    file_id = await upload(client, data)
    file = slack.files[file_id]
    assert (file.data, file.digest) == (data[:1024], sha256(data).hexdigest())


async def test_a_post_shows_halfway_through_the_latency(slack, post, clock):
    slack.latency, began = 2, clock()
    assert float((await post())["ts"]) - began == pytest.approx(1, abs=0.1)
    assert clock() - began == pytest.approx(2, abs=0.1)
