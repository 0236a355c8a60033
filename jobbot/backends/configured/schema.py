"""The format of the TOML file, as models. docs/configured-backends.md explains each key.

A validator's message reads on from the key's name and ends with the fix. It never repeats a
value, which may be a secret. Templates are checked later, when the variables are known.
"""

import json
import re
from collections.abc import Callable, Mapping
from enum import StrEnum, auto
from functools import partial
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, Field, ValidateAs, ValidationError, model_validator

from jobbot.backends.base import Limits
from jobbot.backends.configured.defaults import STATES, normalize_state
from jobbot.backends.configured.paths import Path
from jobbot.core.names import nearest
from jobbot.core.snapshot import State


class NoState(StrEnum):
    """What a reply can mean when it gives the job no state."""

    NOT_FOUND = auto()
    TRY_LATER = auto()
    KEY_REFUSED = auto()
    NO_BALANCE = auto()


Outcome = State | NoState

_OUTCOMES: dict[str, Outcome] = {each.value: each for each in (*STATES.values(), *NoState)}
_METHODS = {method.lower(): method for method in ("GET", "POST", "PUT", "PATCH", "DELETE")}

# Our words for pydantic's kinds of error. Any other kind means that a table was expected.
_PROBLEMS = {
    "missing": "is missing. Add {example}.",
    "string_type": "must be text. Put it in quotes.",
    "float_type": "must be a number, with no quotes.",
    "greater_than_equal": "must be a number from {ge:g} up.",
    "less_than_equal": "must be a number up to {le:g}.",
}
_EXAMPLES = {
    "url": '"https://api.example.com/jobs/{id}"',
    "state": '"running"',
    "headers": '{ Authorization = "Bearer ${SOME_API_KEY}" }',
    "query": '{ key = "${SOME_API_KEY}" }',
    "states": '{ succeeded = ["Ready"] }',
    "rules": '[{ http = 202, state = "running" }]',
    "progress": '{ percent = "<path>" }',
    **dict.fromkeys(("result", "cancel"), '{ url = "…" }'),
    "limits": "{ per_second = 5 }",
}


class BadKey(ValueError):
    """A mistake in the file. `key` is dotted, and starts from the table that is being read."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def choose(choices: Mapping[str, Any], word: str) -> Any:
    if word.lower() not in choices:
        fix = f' Did you mean "{guess}"?' if (guess := nearest(word, choices)) else ""
        raise ValueError(f"must be one of {', '.join(choices)}.{fix}")
    return choices[word.lower()]


def _endpoint_parts(text: str) -> tuple[str, ...]:
    """`endpoint = "owner/repo"` has people type both, and offers {owner} and {repo}."""
    parts = tuple(text.split("/")) if text else ()
    are_names = all(re.fullmatch("[a-z][a-z0-9_]*", part) for part in parts)
    if not are_names or len({*parts} - {"id", "reply"}) < len(parts):
        raise ValueError(
            'must name what people type before the id, such as "model" or "owner/repo". '
            "The address goes in url."
        )
    return parts


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        problem = f"is not a regular expression ({error.msg}). One for numbers is '[0-9]+'."
        raise ValueError(problem) from None


def _http_statuses(value: Any) -> list[str]:
    statuses = [str(status).lower() for status in _as_list(value)]
    if not all(re.fullmatch("[2-5]([0-9]{2}|xx)", status) for status in statuses):
        raise ValueError('must be a status such as 404 or "4xx", or a list of them.')
    if "429" in statuses:
        raise ValueError("cannot match 429, which always means wait. Remove it.")
    return statuses


def _outcomes_by_word(states: dict[str, Any]) -> dict[str, Outcome]:
    """Turn `succeeded = ["Ready", 3]` into an outcome for each normalized word."""
    _refuse_unknown_keys(states, _OUTCOMES)
    outcomes: dict[str, Outcome] = {}
    for name, words in states.items():
        for word in map(normalize_state, _as_list(words)):
            if not word:
                raise BadKey(name, 'must list words or whole numbers, such as ["Ready", 3].')
            if outcomes.setdefault(word, _OUTCOMES[name]) != name:
                raise BadKey(name, f"repeats a word of {outcomes[word]}. Keep it in one.")
    return outcomes


def _refuse_unknown_keys(table: Mapping[str, Any], known: Mapping[str, Any]) -> None:
    for key in table:
        if key not in known:
            guess = nearest(key, known)
            fix = f'Did you mean "{guess}"?' if guess else f"Keys here: {', '.join(known)}."
            raise BadKey(key, f"is not a known key. {fix}")


OptionalPath = Annotated[Path | None, ValidateAs(str, Path)]
# A header, or a field of a query or a form. Numbers and booleans are sent as JSON writes them.
Value = Annotated[
    str, BeforeValidator(lambda v: json.dumps(v) if isinstance(v, int | float) else v)
]


class Table(BaseModel):
    """A TOML table, which takes no key that it does not declare."""

    @classmethod
    def read(cls, values: Mapping[str, Any]) -> Self:
        """Raises BadKey for the first mistake."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise _first_mistake(error) from None

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        # This comes first, so that a misspelt `url` is reported as that and not as missing.
        if isinstance(values, dict):
            _refuse_unknown_keys(values, cls.model_fields)
        return values


class Rule(Table):
    """Replies with one of these statuses, in which `when` holds, mean `state`."""

    http: Annotated[list[str], BeforeValidator(_http_statuses)] = []
    when: OptionalPath = None
    state: Annotated[Outcome, ValidateAs(str, partial(choose, _OUTCOMES))]
    _written: str = ""

    @model_validator(mode="wrap")
    @classmethod
    def _keep_as_written(cls, values: Any, validate: Callable[[Any], Self]) -> Self:
        rule = validate(values)
        rule._written = ", ".join(f"{key} = {json.dumps(value)}" for key, value in values.items())
        return rule

    def __str__(self) -> str:
        return f"{{ {self._written} }}"


class Progress(Table):
    """Where a reply says how far the job has got."""

    fraction: OptionalPath = None
    percent: OptionalPath = None
    done: OptionalPath = None
    total: OptionalPath = None

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        if self.model_fields_set not in (set(), {"fraction"}, {"percent"}, {"done", "total"}):
            raise ValueError("needs fraction, or percent, or both done and total.")
        return self


class LimitsTable(Table):
    """What may be asked of each endpoint."""

    per_second: float = Field(default=Limits.per_second, ge=0.01, le=1000, strict=True)
    at_once: float = Field(default=Limits.at_once, ge=1, le=100, strict=True)


class RequestTable(Table):
    """One HTTP request. Each text but `method` is a template."""

    url: str
    method: Annotated[str | None, ValidateAs(str, partial(choose, _METHODS))] = None
    headers: dict[str, Value] = {}
    query: dict[str, Value] = {}
    basic_auth: str | None = None
    body: Any = None  # JSON as text, or any value to send as JSON
    form: dict[str, Value] | None = None


class ResultTable(RequestTable):
    """The request that fetches a finished job's result."""

    rules: Annotated[list[Rule], BeforeValidator(_as_list)] = []


class BackendTable(RequestTable):
    """[backends.<name>]: the status request, and how to read its reply."""

    endpoint: Annotated[tuple[str, ...], ValidateAs(str, _endpoint_parts)] = ()
    id_pattern: Annotated[re.Pattern[str] | None, ValidateAs(str, _pattern)] = None

    state: OptionalPath = None
    states: Annotated[dict[str, Outcome], ValidateAs(dict, _outcomes_by_word)] = {}
    rules: Annotated[list[Rule], BeforeValidator(_as_list)] = []

    progress: Progress = Progress()
    note: OptionalPath = None
    output: OptionalPath = None
    error: OptionalPath = None
    cost: OptionalPath = None

    result: ResultTable | None = None
    download: str | None = None
    cancel: RequestTable | None = None

    reply_id: OptionalPath = None
    webhook_id: OptionalPath = None
    limits: LimitsTable = LimitsTable()

    title: str = ""
    summary: str = ""
    retention: str = ""
    dashboard: str | None = None


class InstanceTable(Table):
    """[backends.<name>] with `kind`: another account or server of a built-in backend."""

    kind: str
    key: str | None = None
    url: str = ""
    api_url: str = ""
    headers: dict[str, Value] = {}
    basic_auth: str | None = None
    title: str = ""
    summary: str = ""


class File(Table):
    """The whole file. `file.load` checks each backend's name, and then reads its table."""

    backends: dict[str, Any] = {}


def _first_mistake(errors: ValidationError) -> BadKey:
    """Word pydantic's first error without its own message, which repeats the value."""
    error = errors.errors()[0]
    details, place = error.get("ctx", {}), error["loc"]
    cause = details.get("error")
    place += (cause.key,) if isinstance(cause, BadKey) else ()
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in place)[1:]
    name = next(part for part in reversed(place) if isinstance(part, str))
    example = f"{name} = " + _EXAMPLES.get(name, '{ name = "…" }')
    problem = _PROBLEMS.get(error["type"], "must be a table, such as {example}.")
    return BadKey(key, str(cause or problem.format(example=example, **details)))
