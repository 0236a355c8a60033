"""Makes a tool's result: the fields of `jobbot status --json`, a short text, and pictures."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent
from pydantic import BaseModel, Field

from jobbot.backends.registry import Backends
from jobbot.core.secrets import Scrubber
from jobbot.core.text import clip
from jobbot.mcp.pictures import Pictures
from jobbot.standalone import report
from jobbot.standalone.following import PollResult

# In characters. Claude Code takes 25,000 tokens in a result, its pictures included.
LONGEST_STRUCTURE = 30_000
LONGEST_TEXT = 6000

_CUTS = (LONGEST_STRUCTURE, 20_000, 8000, 2000, 400, 80, 16)  # the longest string, tried in turn
_NEVER_CUT = ("id", "endpoint", "url", "saved_in", "streamed", "streamed_data")
_WAS_CUT = "Long values were cut to fit. Ask for fewer jobs at once, or run `jobbot status --json`."


class Answer(BaseModel):
    """A result's structured content. Some clients show nothing else, so it holds every fact."""

    jobs: list[dict[str, Any]] = Field(description="Each has the fields of `jobbot status --json`")
    notes: list[str] = Field(description="Warnings, what was left out, and what to do next")


class Answers:
    """Words the results of polls."""

    def __init__(self, backends: Backends, pictures: Pictures, scrubber: Scrubber) -> None:
        self._backends, self._pictures, self._scrubber = backends, pictures, scrubber

    async def of(self, results: Sequence[PollResult], notes: Iterable[str]) -> CallToolResult:
        """Raises ToolError if nothing was learned of any job. A failed job is no error."""
        problems = [self._problem(each) for each in results if each.poll_error or not each.snapshot]
        if not any(map(_has_facts, results)):
            raise ToolError(clip("\n".join(dict.fromkeys(problems)), LONGEST_TEXT))
        pictures, about_pictures = await self._pictures.of(results)
        whole = [report.as_fields(each) for each in results]
        jobs = _fitted(whole)
        said = [*notes, *problems[:3], *about_pictures, _WAS_CUT * (jobs != whole)]
        answer = Answer(jobs=jobs, notes=list(dict.fromkeys(filter(None, said))))

        reports = (report.as_text(each, self._backends) for each in results if each.snapshot)
        streamed = (part for each in results for part in (each.streamed, each.streamed_data))
        parts = [*streamed, _cut("\n\n".join(reports), LONGEST_TEXT), *answer.notes]
        text = self._scrubber.text("\n\n".join(filter(None, parts)))
        structure = json.loads(self._scrubber.text(answer.model_dump_json()))
        return CallToolResult(
            content=[TextContent(type="text", text=text), *pictures], structured_content=structure
        )

    def _problem(self, result: PollResult) -> str:
        if result.poll_error is None:
            return report.as_text(result, self._backends)
        said = report.poll_error(result, self._backends)
        return said if result.final else f"{said}. Check the network and its URL, and try again."


def _has_facts(result: PollResult) -> bool:
    return bool(result.snapshot or result.streamed or result.streamed_data or result.saved_in)


def _fitted(jobs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The jobs with their values cut as little as will fit."""
    for longest in _CUTS:
        fitted = [_shortened(job, longest) for job in jobs]
        if len(json.dumps(fitted, ensure_ascii=False)) <= LONGEST_STRUCTURE:
            return fitted
    return [{name: job[name] for name in ("id", "state")} | _streamed(job) for job in jobs]


def _streamed(job: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in job.items() if name.startswith(("streamed", "saved"))}


def _shortened(value: Any, longest: int) -> Any:
    if isinstance(value, str):
        return _cut(value, longest)
    if isinstance(value, list):
        return [_shortened(item, longest) for item in value[: longest // 8]]
    if not isinstance(value, dict):
        return value
    return {
        name: item if name in _NEVER_CUT else _shortened(item, longest)
        for name, item in value.items()
        if item or item == 0 or longest >= _CUTS[2]
    }


def _cut(text: str, longest: int) -> str:
    left_out = len(text) - longest
    return f"{text[:longest]}… [{left_out:,} more characters]" if left_out > 30 else text
