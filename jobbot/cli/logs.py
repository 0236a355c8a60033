"""Sets up logging, without secrets and without the URLs and payloads that libraries quote."""

import json
import logging
import re
import traceback
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from jobbot.cli.terminal import printable
from jobbot.core.secrets import Scrubber

_PACKAGE = Path(__file__).parents[1]
_OPENING_WORDS = re.compile(r"(?:[A-Za-z][A-Za-z_-]*(?: |$|(?=[:.,](?:\s|$))))*")


def set_up_logging(level: str, secrets: Iterable[str], *, as_json: bool = False) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter((_JsonFormatter if as_json else _Formatter)(Scrubber(secrets)))
    handler.addFilter(lambda record: record.levelno >= logging.WARNING or _is_ours(record))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("jobbot").setLevel(level)
    handler.setLevel(level)


class _Formatter(logging.Formatter):
    layout = "%(asctime)s %(levelname)s %(name)s: %(message)s"

    def __init__(self, scrubber: Scrubber) -> None:
        super().__init__(self.layout)
        self._scrubber = scrubber

    def format(self, record: logging.LogRecord) -> str:
        shown = record if _is_ours(record) else _without_details(record)
        return self._scrubber.text(printable(super().format(shown)))


class _JsonFormatter(_Formatter):
    layout = "%(message)s"

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "logger": record.name}
        return json.dumps(line | {"message": super().format(record)})


def _is_ours(record: logging.LogRecord) -> bool:
    """Whether jobbot wrote the record. It goes by file, since Bolt logs under a name of ours."""
    return Path(record.pathname).is_relative_to(_PACKAGE)


def _without_details(record: logging.LogRecord) -> logging.LogRecord:
    """Keep only the opening words of a library's record. The rest may quote a request."""
    opening = _OPENING_WORDS.match(record.getMessage())
    text = (opening and opening[0].strip()) or f"See {record.filename}, line {record.lineno}"
    if record.exc_info and (error := record.exc_info[1]):
        text += "\n" + "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
    plain = {"msg": text, "args": None, "exc_info": None, "exc_text": None}
    return logging.makeLogRecord(vars(record) | plain)
