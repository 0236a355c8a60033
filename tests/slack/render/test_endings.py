"""Whole endings, as a person reads them, from the replies saved in tests/replies."""

from dataclasses import replace

from jobbot.core.message import CopyProgress, Results, SlackFile
from jobbot.core.snapshot import Snapshot, State
from jobbot.slack.render.ending import ending
from jobbot.slack.render.fold import fold
from tests.backends.exchanges import job_at, poll, saved_poll
from tests.slack.samples import CONTEXT, job_showing, posted, watch_of


def job_from(reply):
    backend, name = reply.split("/")
    return job_showing(poll(backend, *saved_poll(backend, name)), job_at(backend))


def ending_for(*replies, copy_progress=None, **watch):
    jobs = dict(enumerate(map(job_from, replies), 1))
    results = Results(jobs, fresh=tuple(jobs))
    return posted(ending(CONTEXT, watch_of(*jobs.values(), **watch), results, copy_progress))


def test_out_of_memory():
    message = ending_for("runpod/exception")
    assert (
        message.text == "❌ <@U1> RunPod job `job-1` failed. OutOfMemoryError: CUDA out of memory"
    )
    assert message.reads == (
        "❌ @ada RunPod job `job-1` failed.\n"
        "> OutOfMemoryError: CUDA out of memory\n"
        "```\n"
        '  File "/src/handler.py", line 9, in run\n'
        "    pipe(prompt)\n"
        "```\n"
        "Try a smaller image or batch, or a GPU with more memory.\n"
        "[Retry]"
    )


def test_a_copied_image_keeps_its_link():
    copy = SlackFile("F1", "https://demo.slack.example/files/U1/F1/fox.jpg", "fox.jpg", True)
    message = ending_for("runpod/result_url", copy_progress=CopyProgress({"1.1": copy}, done=True))
    assert message.reads == (
        "✅ @ada RunPod job `job-1` finished in 4.9s. 1 image.\n"
        "[image]\n"
        "Original: files.example\n"
        "Queued 0.7s, ran 4.2s · $0.03"
    )
    assert (message.images, message.links) == (["F1"], ["https://files.example/fox.jpeg"])


def test_a_file_that_could_not_be_copied():
    copy_progress = CopyProgress(problems={"1.1": "the link answered HTTP 403"}, done=True)
    assert ending_for("runpod/result_url", copy_progress=copy_progress).reads == (
        "✅ @ada RunPod job `job-1` finished in 4.9s. 1 image.\n"
        "[image]\n"
        "files.example/fox.jpeg · Not copied: the link answered HTTP 403.\n"
        "Queued 0.7s, ran 4.2s · $0.03"
    )


def test_a_label_keeps_its_look_but_formats_nothing():
    assert ending_for("runpod/llm_text", label="*new* cfg_7 <!here>").reads == (
        "✅ @ada RunPod job `job-1` “∗new∗ cfg_7 <!here>” finished.\n```\nHello there\n```"
    )


def test_a_backend_that_cannot_retry_offers_no_button():
    assert ending_for("acedata/finished_with_error").reads == (
        "❌ @ada AceData job `job-1` failed after 10s.\n"
        "> Upstream is busy\n"
        "Prompt: add a lighthouse"
    )


def test_a_batch_groups_its_failures():
    replies = ["runpod/llm_text", "runpod/timed_out", "runpod/exception", "runpod/exception"]
    assert ending_for(*replies).reads == (
        "⚠️ @ada 4 RunPod jobs ended: 1 succeeded, 2 failed, 1 timed out.\n"
        "*2 failed:* #3 `job-1`, #4 `job-1`\n"
        "> OutOfMemoryError: CUDA out of memory\n"
        "*1 timed out:* #2 `job-1`\n"
        "[Retry failed]"
    )


def test_a_fold():
    jobs = [job_from("runpod/result_url"), job_from("acedata/finished_with_error")]
    watch = replace(watch_of(*jobs), card_ts="1.2")
    assert posted(fold(CONTEXT, [(watch, job) for job in jobs])).reads == (
        "@ada 2 jobs ended, too fast for a post each:\n"
        "✅ RunPod job `job-1` finished in 4.9s · thread · files.example/fox.jpeg\n"
        "❌ AceData job `job-1` failed after 10s · `Upstream is busy` · thread\n"
        "Files and longer results follow in each job's thread."
    )


def test_an_ending_with_no_room_keeps_its_cause_and_says_that_it_was_shortened():
    cause, fields = "e" * 600, (("name", "&" * 200),) * 8
    snapshot = Snapshot(state=State.FAILED, error=cause, text='"' * 1500, fields=fields)
    job = job_showing(snapshot, job_at("runpod"))
    reads = posted(ending(CONTEXT, watch_of(job), Results({1: job}, (1,)), None)).reads
    assert cause in reads
    assert reads.count("name:") == 8
    assert "Shortened to fit Slack" in reads
