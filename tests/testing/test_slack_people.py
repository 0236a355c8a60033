"""What people do in the Slack stand-in, as a real Bolt app hears it over Socket Mode."""

import asyncio
from types import SimpleNamespace

import pytest
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient

from jobbot.testing.slack import NotAcknowledged, SlackStandIn

SCOPES = ["commands", "chat:write", "app_mentions:read"]
CANCEL = {"type": "button", "text": {"type": "plain_text", "text": "Cancel"}, "action_id": "cancel"}
BUTTONS = [{"type": "actions", "elements": [CANCEL | {"value": "7"}]}]


@pytest.fixture
async def rig(clock, monkeypatch):
    for name in "HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy":
        monkeypatch.delenv(name, raising=False)
    async with SlackStandIn(clock, scopes=SCOPES) as slack:
        env = slack.env
        app = AsyncApp(client=AsyncWebClient(env["SLACK_BOT_TOKEN"], base_url=env["SLACK_API_URL"]))
        handler = AsyncSocketModeHandler(app, env["SLACK_APP_TOKEN"])
        await handler.connect_async()
        await slack.connected()
        ada, channel = slack.add_user("ada"), slack.add_channel("renders")
        yield SimpleNamespace(slack=slack, app=app, ada=ada, channel=channel)
        await handler.close_async()


async def test_an_ack_is_shown_only_to_the_person(rig):
    @rig.app.command("/jobstatus")
    async def echo(ack, command):
        await ack(command["text"])

    reply = await rig.slack.command(rig.ada, rig.channel, "hello")
    assert reply.reads == "hello"
    assert await rig.slack.command(rig.ada, rig.channel, "") is None
    assert rig.slack.ephemerals(rig.ada) == [reply]
    assert rig.slack.messages(rig.channel) == []


async def test_an_ack_over_the_frame_limit_closes_the_socket(rig):
    @rig.app.command("/jobstatus")
    async def long(ack):
        await ack("春" * 3500)  # six bytes each, once escaped

    with pytest.raises(NotAcknowledged):
        await rig.slack.command(rig.ada, rig.channel, "")


async def test_direct_messages_and_their_changes_come_only_if_subscribed(rig):
    heard = []

    @rig.app.event("message")
    async def hear(event):
        heard.append(event.get("subtype") or event["text"])

    rig.slack.scopes.append("im:history")
    rig.slack.say(rig.ada, rig.channel, "not direct")
    said = rig.slack.say(rig.ada, rig.slack.bot_dm(rig.ada), "hello")
    rig.slack.edit(said, "hullo", [])
    rig.slack.delete(said)
    await asyncio.sleep(1)
    rig.slack.events.remove("message.im")
    rig.slack.say(rig.ada, said.channel, "not subscribed")
    await asyncio.sleep(1)
    assert sorted(heard) == ["hello", "message_changed", "message_deleted"]


async def test_a_late_ack_fails_the_command(rig):
    @rig.app.command("/jobstatus")
    async def dawdle(ack):
        await asyncio.sleep(3.5)
        await ack()

    with pytest.raises(NotAcknowledged):
        await rig.slack.command(rig.ada, rig.channel, "")
    await asyncio.sleep(1)


async def test_a_response_url_works_five_times_in_half_an_hour(rig):
    responders = []

    @rig.app.command("/jobstatus")
    async def keep(ack, respond):
        responders.append(respond)
        await ack()

    elsewhere = rig.slack.add_channel("secret", private=True, member=False)
    await rig.slack.command(rig.ada, elsewhere, "")
    await rig.slack.command(rig.ada, elsewhere, "")
    assert [(await responders[0]("hi")).status_code for _ in range(6)] == [200] * 5 + [404]
    rig.slack.clock.jump(1801)
    assert (await responders[1]("hi")).status_code == 404
    assert len(rig.slack.ephemerals(rig.ada)) == 5


async def test_answering_a_button_overwrites_its_message_unless_told_not_to(rig):
    @rig.app.action("cancel")
    async def cancel(ack, action, respond):
        await respond("private", replace_original=False)
        await respond(f"cancelled {action['value']}")
        await ack()

    await rig.app.client.chat_postMessage(channel=rig.channel, text="card", blocks=BUTTONS)
    [card] = rig.slack.messages(rig.channel)
    await rig.slack.press(rig.ada, card, "Cancel")
    assert card.reads == "cancelled 7"
    assert [message.reads for message in rig.slack.ephemerals(rig.ada)] == ["private"]
    with pytest.raises(LookupError):
        await rig.slack.press(rig.ada, card, "Cancel")


async def test_a_mention_may_come_twice_and_outlasts_a_dropped_socket(rig):
    heard = []

    @rig.app.event("app_mention")
    async def hear(body):
        heard.append((body["event_id"], body["event"]["text"]))

    await rig.slack.mention(rig.ada, rig.slack.add_channel("far", member=False), "unheard")
    await rig.slack.mention(rig.ada, rig.channel, "twice", deliveries=2)
    await rig.slack.drop_sockets()
    await rig.slack.mention(rig.ada, rig.channel, "later")
    await asyncio.sleep(70)
    assert [text.split()[1] for _, text in heard] == ["twice", "twice", "later"]
    assert heard[0] == heard[1]


async def test_a_shortcut_carries_its_message(rig):
    @rig.app.shortcut("watch_job")
    async def quote(ack, shortcut, respond):
        await respond(shortcut["message"]["text"])
        await ack()

    await rig.slack.shortcut(rig.ada, rig.slack.say(rig.ada, rig.channel, "job 7"), "watch_job")
    assert rig.slack.ephemerals(rig.ada)[0].reads == "job 7"


async def test_home_is_a_message_with_buttons(rig):
    pressed = []

    @rig.app.event("app_home_opened")
    async def publish(client, event):
        await client.views_publish(user_id=event["user"], view={"type": "home", "blocks": BUTTONS})

    @rig.app.action("cancel")
    async def cancel(ack, body):
        pressed.append(body)
        await ack()

    home = await rig.slack.open_home(rig.ada)
    await rig.slack.press(rig.ada, home, "Cancel")
    assert pressed[0]["view"]["type"] == "home"
    assert not pressed[0].keys() & {"channel", "message", "response_url"}
