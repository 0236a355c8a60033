"""The field names, in snake case, that mean the same in any worker's output.

Only secrets and inputs are dropped by name. The other names decide what is shown first.
"""

import re
from typing import Any

from jobbot.core.snapshot import Media

SECRET = (
    r"cookies?|authorization|passw(?:or)?d|secret|credentials?|(?:api|access|private|secret)[_-]?keys?"
    r"|(?:access|auth|api|bearer|refresh|session|hf)[_-]?token"
)
_SECRET = re.compile(rf"(^|_)({SECRET}|(web_?hook|call_?back)(_?url)?)$")
_OPAQUE = re.compile(r"[\w.~+/=-]{20,}", re.ASCII)
# The job's input, sent back: an object at the top with one of these names, or a file under these.
REQUEST = ("input", "inputs", "job_input", "request", "echo")
INPUT = re.compile(r"(inputs?|init)(_\w+)?|job_input|request|echo|param(eter)?s?")

WRAPPER = ("output", "result", "data", "response", "body")
WRAPPERS = re.compile(rf"^(({'|'.join(WRAPPER)})\.)+")  # at the start of a path
TEXT = (
    *("text", "generated_text", "output_text", "content", "completion", "response", "answer"),
    *("transcription", "transcript", "caption", "markdown", "tokens", "token", "delta"),
)
ERROR = ("error_message", "error_msg", "exception_message", "error", "err", "exception")
TRACEBACK = ("error_traceback", "traceback", "stack_trace", "stacktrace")
MESSAGE = ("message", "msg", "status_msg", "reason", "detail", "details", "errors")
WARNING = ("warning", "warnings", "errors", *ERROR)
SAFETY_FLAG = re.compile(r"(is_|has_|content_)?(nsfw|flagged)(_\w+)?")
# A link under one of these is shown but not fetched: it is a page, or fetching it has an effect.
NO_FILES = re.compile("|".join((*WARNING, "detail", "(status|cancel|docs?|dashboard|logs?)_url")))
MEDIA = (
    (Media.FILE, re.compile(r"video|audio|zip|archive")),
    (Media.IMAGE, re.compile(r"image|img|picture|photo|thumbnail|screenshot")),
)


def is_secret(name: str, value: Any) -> bool:
    if name.endswith("token") and isinstance(value, str) and _OPAQUE.fullmatch(value):
        return True  # a language model's is short
    return bool(value) and value is not True and bool(_SECRET.search(name))


def link_beside(name: str) -> str:
    """Where the link would be to the same file: `url` for `base64`, `image_url` for `image`."""
    return f"{re.sub(r'_?(base64|b64|b64_json|data)$', '', name)}_url".removeprefix("_")
