"""Tell what a job found out from what it merely records about itself and its files."""

import re
from functools import lru_cache
from typing import Any

from jobbot.backends.extraction.blobs import PLACEHOLDER
from jobbot.backends.extraction.files import is_link
from jobbot.backends.extraction.values import snake_case

BOOKKEEPING = re.compile(
    r"status|state|success|ok|code|id|type|object|role|model|index|done|usage|metrics|cost|seed"
    r"|errors?|warnings?|created|elapsed|duration|width|height|size|format|file_?name"
    r"|.*_(id|at|time|ms|tokens|reason|type|size|code|duration|count)"
)

# A name is metadata if any of its words is one of these.
_METADATA = re.compile(
    r"(^|_)(meta|metadata|info|message|msg|logs?|progress|phase|user|owner|account|plan|version"
    r"|ids|uuid|hash|md5|sha256|etag|path|filepath|bucket|key|uri|mime|mimetype|ext|extension"
    r"|costs?|price|credits?|billing|tokens|time|timings?|timestamp|seconds|latency|expires"
    r"|created|updated|started|finished|width|height|sizes?|bytes|resolution|dimensions|aspect"
    r"|fps|bitrate|codec|channels|sample_rate|duration|format|quality|scale|num|nsfw"
    r"|prompts?|seeds?|steps|cfg|guidance|strength|denoise|sampler|scheduler|loras?|checkpoint"
    r"|model|style|mode|voice|config|settings|options|preset|gpu|device|worker|node|refresh"
    r"|inputs?|init|request|source|original|timeline)(_|$)"
)
_SAYS_NOTHING = ("", "…", PLACEHOLDER, "ok", "success", "done", "completed")


def is_finding(name: str, value: Any) -> bool:
    """Whether a field of sifted data is worth reading beside a picture."""
    return not _is_metadata(snake_case(name)) and holds_findings(value)


def holds_findings(value: Any) -> bool:
    if isinstance(value, dict):
        return any(is_finding(name, item) for name, item in value.items())
    if isinstance(value, list):
        return any(map(holds_findings, value))
    if isinstance(value, str):
        return value.strip().lower() not in _SAYS_NOTHING and not is_link(value)
    return value is not None


@lru_cache(maxsize=1024)
def _is_metadata(name: str) -> bool:
    return bool(BOOKKEEPING.fullmatch(name) or _METADATA.search(name))
