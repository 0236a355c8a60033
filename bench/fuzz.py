"""Coverage-guided fuzzing: python -m bench.fuzz commands|outputs [libFuzzer's flags]

It holds inputs to the same rules as the property tests, and saves one that breaks them.
"""

import contextlib
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import atheris

with atheris.instrument_imports(include=["jobbot"]):
    from jobbot.backends.wire import Reply
    from jobbot.commands import find_jobs, parse
    from jobbot.core.errors import NeedsAdmin, TryLater
    from tests.backends.exchanges import REPLIES, assert_fit_to_store, poll
    from tests.commands.test_any_text import PIECES, assert_understood_or_refused


def commands(data: bytes) -> None:
    for read in parse, find_jobs:
        assert_understood_or_refused(data.decode(errors="replace"), read)


def outputs(data: bytes) -> None:
    """As a worker's JSON, and as the text that it returned."""
    for output in data, json.dumps(data.decode(errors="replace")).encode():
        body = b'{"status": "COMPLETED", "output": %s}' % output
        with contextlib.suppress(TryLater, NeedsAdmin):
            if snapshot := poll("runpod", Reply(200, body)):
                assert_fit_to_store(snapshot)


def seeds(target: str) -> list[bytes]:
    if target == "outputs":
        # A mangled scrap of base64 is fair text, but the rules forbid any that starts as a PNG.
        replies = (file.read_bytes() for file in REPLIES.rglob("*.json"))
        return [reply.replace(b"iVBORw0K", b"R0lGODlh") for reply in replies]
    forms = "{}", "{} j1", "runpod ep {}"
    return [form.format(piece).encode(errors="replace") for piece in PIECES for form in forms]


def main(target: str, *flags: str) -> None:
    with TemporaryDirectory(prefix="jobbot-fuzz-") as corpus:
        for number, seed in enumerate(seeds(target)):
            Path(corpus, str(number)).write_bytes(seed)
        fuzzed = {"commands": commands, "outputs": outputs}[target]
        atheris.Setup([sys.argv[0], corpus, "-timeout=5", *flags], fuzzed)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
