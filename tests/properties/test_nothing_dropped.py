"""Each value of an output can be reached from the thread, unless it is a secret or an input."""

import json
import random
from itertools import count

import pytest

from jobbot.backends.extraction import names
from jobbot.core.message import CopyProgress, Results, SlackFile, part_name
from jobbot.core.snapshot import Media
from jobbot.slack.render.ending import ending
from tests.backends.exchanges import FILES, RED_BASE64, poll, reply
from tests.slack.samples import CONTEXT, job_showing, watch_of

# Every name that means something to the code, and some that do not.
NAMES = [
    *(*names.WRAPPER, *names.TEXT, *names.WARNING, *names.MESSAGE, *names.TRACEBACK),
    *(
        "status",
        "code",
        "success",
        "stderr",
        "logs",
        "error_type",
        "loc",
        "prompt",
        "seed",
        "model",
    ),
    *("width", "height", "image", "images", "url", "base64", "filename", "nsfw", "cancel_url"),
    *("choices", "delta", "info", "id", "a", "b.c", "", "long " * 20),
]
SECRETS = ["api_key", "Authorization", "set-cookie", "dbPassword", "HF_TOKEN", "webhook"]


class Maker:
    """Makes JSON in which each value has a mark of its own."""

    def __init__(self, seed):
        self.random, self.marks, self.kept = random.Random(seed), count(7_000_001), []

    def value(self, depth):
        kind, sizes = self.random.random(), [0, 1, 1, 2, 2, 3, 4] + [12] * (depth < 3)
        if depth and kind < 0.5:
            return dict(self.field(name, depth - 1) for name in self.names(sizes))
        if depth and kind < 0.65:
            return [self.value(depth - 1) for _ in range(self.random.choice(sizes))]
        if depth and kind < 0.68:
            return json.dumps([self.value(depth - 1)])
        return self.leaf()

    def names(self, sizes):
        return self.random.sample(NAMES_AND_SECRETS, self.random.choice(sizes))

    def field(self, name, depth):
        return name, "hush1234hush" if name in SECRETS else self.value(depth)

    def leaf(self):
        if self.random.random() < 0.15:
            return self.random.choice([None, True, False, "", "error", 500, RED_BASE64])
        mark, padding = (
            next(self.marks),
            "so on " * self.random.choice([20, 45, 60, 90, 150, 240, 300]),
        )
        escaped = "<&" * self.random.choice([90, 140, 240, 290, 700])  # which makes it longer
        self.kept.append(str(mark))
        trace = 'Traceback (most recent call last):\n  File "a.py", line 1, in f'
        return self.random.choice(
            [
                *(mark, mark + 0.5, f"{mark}", f"w{mark}", f" {mark}\n", f"{FILES}{mark}.png"),
                *(f"{padding}{mark} {padding}", f"{padding}{mark}", f"{escaped} {mark}"),
                *(f"Error: no {mark}", f"{trace}{mark}\nKeyError: 1", f"{trace}\nKeyError: {mark}"),
                *(f"{mark}" + "\nline" * 12, f"{mark} sent api_key=hush1234hush"),
            ]
        )


NAMES_AND_SECRETS = list(dict.fromkeys(NAMES + SECRETS))


def thread(snapshot):
    """The ending as it is posted, and the text of the files that it links to."""
    job = job_showing(snapshot)
    results = Results({1: job}, (1,))
    files = {
        part_name(number, place): SlackFile(f"F{place}", FILES, output.name, picture=False)
        for number, place, output in results.outputs
    }
    draft = ending(CONTEXT, watch_of(job), results, CopyProgress(files, {}, done=True))
    attached = [each.data.decode() for each in snapshot.outputs if each.media is Media.TEXT]
    # Many files go as bundles, whose CSV lists their links.
    listed = [each.url for each in snapshot.outputs if results.bundled]
    return "\n".join([json.dumps(draft.blocks), *attached, *listed])


@pytest.mark.parametrize("status", ["COMPLETED", "FAILED"])
def test_every_value_is_within_reach_and_no_secret_is(status):
    for seed in range(1000):
        maker = Maker(seed)
        body = {"status": status, "output": maker.value(1 + seed % 3)}
        if status == "FAILED" and seed % 2:
            body["error"] = maker.value(2)
        seen = thread(poll("runpod", reply(body)))
        assert [mark for mark in maker.kept if mark not in seen] == [], (seed, body)
        assert "hush1234" not in seen, (seed, body)
        assert RED_BASE64[:32] not in seen, (seed, body)
