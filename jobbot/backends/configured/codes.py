"""Read the error that some APIs send under HTTP 200, as in {"code": 401, "msg": "Bad key"}."""

import re
from typing import Any

from jobbot.backends.extraction.failures import read_failure
from jobbot.backends.extraction.values import fields

_CODE_NAMES = ("code", "status_code", "error_code", "status")
_ABOUT_THE_REQUEST = re.compile(
    r"(status_|error_)?(code|msg|message)|status|error|title|detail|reason|success|ok"
    r"|base_resp|timestamp|(.*_)?id"
)
_CODE = re.compile(r"-?[0-9]{1,9}")


def error_code_in(document: Any) -> int | None:
    """The code of a reply that holds an error and nothing else."""
    said = fields(document)
    if any(value and not _ABOUT_THE_REQUEST.fullmatch(name) for name, value in said.items()):
        return None
    report = fields(said.get("base_resp")) or said
    stated = (str(report[name]) for name in _CODE_NAMES if type(report.get(name)) in (int, str))
    code = int(next(filter(_CODE.fullmatch, stated), 0))
    if 400 <= code < 600:
        return code
    # Vendors number success as they please, so a code of their own needs a complaint beside it.
    return code if code and not 200 <= code < 300 and read_failure(report).error else None
