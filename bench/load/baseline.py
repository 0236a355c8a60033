"""The bot that a team would write instead: Bolt, RunPod's SDK, a task per job, no database.

It is lean on purpose. It shares one session of 100 connections, lets go of Bolt's request at once,
and never edits a card. Where jobbot would copy results, it downloads them side by side and shares
them with one `files_upload_v2`.
"""

import asyncio
import logging
import os

import aiohttp
from runpod import AsyncioJob
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_sdk.http_retry.builtin_async_handlers import AsyncRateLimitErrorRetryHandler
from slack_sdk.web.async_client import AsyncWebClient

DAY = 24 * 60 * 60
COPYING = os.environ["JOBBOT_COPY_RESULTS"] == "on"


async def follow(slack: AsyncWebClient, job: AsyncioJob, channel: str, user: str) -> None:
    ts = (await slack.chat_postMessage(channel=channel, text=f"⏳ Watching `{job.job_id}`"))["ts"]
    output = await job.output(timeout=DAY)
    text = f"<@{user}> `{job.job_id}` is {await job.status()}. {(output or {}).get('result', '')}"
    if COPYING and (urls := (output or {}).get("files")):
        files = await asyncio.gather(*(download(job.session, url) for url in urls))
        await slack.files_upload_v2(
            file_uploads=files, channel=channel, thread_ts=ts, initial_comment=text
        )
    else:
        await slack.chat_postMessage(channel=channel, thread_ts=ts, text=text)


async def download(session: aiohttp.ClientSession, url: str) -> dict[str, str | bytes]:
    async with session.get(url, raise_for_status=True) as reply:
        return {"filename": reply.url.name, "content": await reply.read()}


async def main() -> None:
    headers = {"Authorization": f"Bearer {os.environ['RUNPOD_API_KEY']}"}
    tasks: set[asyncio.Task[None]] = set()
    async with aiohttp.ClientSession() as to_runpod, aiohttp.ClientSession() as to_slack:
        slack = AsyncWebClient(
            os.environ["SLACK_BOT_TOKEN"],
            os.environ["SLACK_API_URL"],
            session=to_slack,
            retry_handlers=[AsyncRateLimitErrorRetryHandler(max_retry_count=1000)],
        )
        app = AsyncApp(client=slack)

        @app.command("/jobstatus")
        async def watch(ack: AsyncAck, command: dict[str, str]) -> None:
            await ack()
            _, endpoint, job_id = command["text"].split()
            job = AsyncioJob(endpoint, job_id, to_runpod, headers)
            task = asyncio.create_task(
                follow(slack, job, command["channel_id"], command["user_id"])
            )
            tasks.add(task)
            task.add_done_callback(tasks.discard)

        socket = AsyncSocketModeHandler(app, os.environ["SLACK_APP_TOKEN"])
        await socket.start_async()  # type: ignore[no-untyped-call]


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    asyncio.run(main())
