import json

import pytest

from jobbot.core.errors import NeedsAdmin, TryLater
from jobbot.core.snapshot import Snapshot, State
from tests.backends.exchanges import (
    BACKENDS,
    failure,
    job_at,
    link,
    poll,
    reply,
    run,
    saved,
    success,
)

ACEDATA = BACKENDS.get("acedata")
A, B, C = (job_at("acedata", job_id) for job_id in "abc")

SNAPSHOTS = {
    "pending": Snapshot(state=State.RUNNING),
    "succeeded": success(link("after.png"), ran_for=40, finished_at=1_780_000_040.5),
    "flag_dropped": success(link("after.png")),
    "coded_error": failure("The prompt was refused", fields=[("code", "forbidden")]),
    "recoverable_error": Snapshot(state=State.RUNNING, note="Upstream is busy"),
    "finished_with_error": failure("Upstream is busy", ran_for=10, finished_at=1_780_000_010.5),
    "false_with_images": failure("", outputs=[link("after.png")]),
    "rejected": failure("The prompt was refused"),
    "state_word": Snapshot(state=State.RUNNING),
}


def states_in_batch(items, count=None):
    answer = reply({"items": items, "count": count or len(items)})
    snapshots = run(ACEDATA.poll_many([A, B, C]), answer)
    return {job: snapshot and snapshot.state for job, snapshot in snapshots.items()}


@pytest.mark.parametrize("name", SNAPSHOTS)
def test_reply(name):
    expected = SNAPSHOTS[name].model_copy(update={"prompt": "add a lighthouse"})
    assert poll("acedata", saved("acedata", name)) == expected


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("other_api_token", "Check ACEDATACLOUD_API_TOKEN"),
        ("no_balance", "Top up"),
        ("disabled", "switched off the application"),
        ("wrong_path", "Check ACEDATACLOUD_API_BASE_URL"),
    ],
)
def test_an_http_error_is_about_us_and_not_the_task(name, advice):
    with pytest.raises(NeedsAdmin, match=advice):
        poll("acedata", saved("acedata", name))


def test_a_404_is_never_a_missing_task():
    with pytest.raises(TryLater):
        poll("acedata", reply({}, 404))


def test_a_batch_is_one_request():
    request = next(ACEDATA.poll_many([A, B]))
    assert json.loads(request.body) == {"action": "retrieve_batch", "ids": ["a", "b"], "limit": 2}


def test_a_batch_is_matched_by_id():
    items = [{"id": "c", "response": {"success": True}}, {"id": "a"}]
    assert states_in_batch(items) == {A: State.RUNNING, B: None, C: State.SUCCEEDED}


def test_an_unreadable_task_does_not_hide_the_others():
    items = [{"id": "a", "response": "?"}, {"id": "b"}]
    assert states_in_batch(items) == {B: State.RUNNING, C: None}


@pytest.mark.parametrize(("extra", "count"), [([], 3), (["junk"], None), ([{"id": "z"}], None)])
def test_absence_from_an_unreliable_list_proves_nothing(extra, count):
    assert states_in_batch([{"id": "a"}, *extra], count) == {A: State.RUNNING}
