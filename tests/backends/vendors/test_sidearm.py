import pytest

from jobbot.core.snapshot import Media, Snapshot, State
from tests.backends.exchanges import failure, link, poll, saved, success

SNAPSHOTS = {
    "queued": Snapshot(state=State.QUEUED),
    "percent": Snapshot(state=State.RUNNING, progress=0.01),
    "enveloped_ratio": Snapshot(state=State.RUNNING, progress=0.75, note="completed 3 of 4"),
    "downloads": success(
        link("plain.mp3", Media.AUDIO),
        link("marked.mp3", Media.AUDIO),
        ran_for=30,
        finished_at=1_777_626_030,
    ),
    "detection": success(text='{\n  "ai_generated": true,\n  "confidence": 0.93\n}'),
    "failed": failure("Unsupported codec"),
}


@pytest.mark.parametrize("name", SNAPSHOTS)
def test_reply(name):
    assert poll("sidearm", saved("sidearm", name)) == SNAPSHOTS[name]
