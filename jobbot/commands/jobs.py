"""Reads the jobs in a command: `<backend> [endpoint] <id>…` or a paste, or the id after `cancel`.

Every word that could be an id is watched, or else nothing is and the person is asked. `job_ids`
holds that rule.
"""

import re
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import NoReturn

from jobbot.commands.cleaning import echo, host_of
from jobbot.commands.keywords import Keywords
from jobbot.commands.resolving import checked_id, named_jobs, submitted_to, unnamed_jobs, watch_of
from jobbot.commands.tokens import (
    Kind,
    Token,
    check_typo,
    first_warning,
    mark_backends,
    meaningful,
    option,
)
from jobbot.commands.vocabulary import ASIDES, is_uuid
from jobbot.core.commands import BackendAlias, Candidates, WatchJobs
from jobbot.core.errors import Mistake

_LONGEST_EXAMPLE = 1500
_MOST_WORDS_ASKED = 8
_START_OF_UUID = re.compile(r"(?=.*[a-f])[0-9a-f]{8}")
_CUT_SHORT = re.compile(r"\w-? ?(?:…|\.\.)")
_AS_NUMBER = re.compile(r"(?i)\d+(?:E\+\d+|[.,]\d+E\+?\d+|\.0+|(?:,\d{3})+)")


@dataclass
class Group:
    """A backend, if one is named, and the tokens on either side that belong with it."""

    alias: BackendAlias | None
    after: list[Token] = field(default_factory=list)
    before: list[Token] = field(default_factory=list)


def watch(typed: list[Token], keywords: Keywords) -> WatchJobs:
    """Read a request to watch jobs, which is any text that starts with no command's name."""
    tokens = [token for token in meaningful(typed) if token.kind is not Kind.MENTION]
    # Of a `curl` line only the URL and the body count, since its other words could be anything.
    curl = [at for at, token in enumerate(tokens) if token.word in ("curl", "curl.exe", "wget")]
    if curl:
        tokens[curl[0] :] = [token for token in tokens[curl[0] :] if not token.word]
    if not any(token.kind is Kind.ID or (curl and token.key) for token in tokens):
        _refuse_links(tokens)
    if any(token.name == "mention" for token in tokens):
        hint = "Anyone who wants to hear of the ending can press Follow on the card."
        raise Mistake("mention= is for subscriptions. Ask again without it.", hint=hint)
    tokens = _with_whole_label(mark_backends(tokens, keywords))
    label, groups = option(tokens, "label"), by_backend(tokens, keywords)
    # A correction can be copied only if it is the whole command.
    suffix = (f' label="{echo(label, 100)}"' if label else "") if len(groups) == 1 else None
    jobs = [job for group in groups for job in jobs_in(group, keywords, suffix)]
    command = watch_of(jobs, label, streaming=any(g.alias and g.alias.streams for g in groups))
    return replace(command, warning=first_warning(tokens))


def one_id(command: str, typed: list[Token], keywords: Keywords) -> str:
    """Read the one id that a command acts on. A backend and endpoint beside it are ignored."""
    tokens = mark_backends(meaningful(typed), keywords)
    words = [token for token in tokens if token.could_be_id]
    if len(words) == 2 and any(token.alias and token.alias.placeholder for token in tokens):
        tokens = [words[1] if tokens[0].alias else words[0]]
    ids = list(dict.fromkeys(token.text for token in job_ids(tokens, f"{command} {{}}")))
    if not ids:
        _refuse_links(tokens)
        hint = "Its first 8 characters are enough, and `/jobstatus list` shows them."
        raise Mistake("The job id is missing.", example=f"{command} <id>", hint=hint)
    if len(ids) > 1:
        raise Mistake(f"{command} takes one job id at a time.", example=f"{command} {echo(ids[0])}")
    return checked_id(ids[0], f"{command} <id>", keywords)


def refuse_stop(tokens: list[Token], keywords: Keywords) -> NoReturn:
    """Ask what `stop` means, since a wrong guess would end a job or leave it unwatched."""
    job_id = echo(one_id("unwatch", tokens, keywords))
    cause = '"stop" could mean the watch or the job. To stop watching:'
    hint = f"To end the job itself: `/jobstatus cancel {job_id}`"
    raise Mistake(cause, example=f"unwatch {job_id}", hint=hint)


def job_ids(tokens: list[Token], correction: str) -> list[Token]:
    """Pick the ids out of a command's words, or raise a Mistake that asks which they are.

    A word is a certain id (`Token.is_id`), a plain word, or a short word with a digit. Words all
    of one sort are ids, though plain ones only where they cannot be a phrase. Beside other ids,
    only the plain words of a sentence are left out. Any other mixture is asked about.

    `correction` is the command to offer, with `{}` where the ids go.
    """
    words = [token for token in tokens if token.could_be_id]
    is_sentence = any(token.is_filler and token.word not in ASIDES for token in tokens)
    certain = [token for token in words if token.is_id]
    plain = [token for token in words if token.is_plain]
    short = [token for token in words if not token.is_id and not token.is_plain]
    likely = certain
    if certain:
        unsure = [token for token in short if not _START_OF_UUID.fullmatch(token.text)]
        if not is_sentence and all(token.kind is Kind.WORD for token in certain):
            unsure += plain
    elif short and plain:
        unsure, likely = plain, short if all(len(token.text) > 3 for token in short) else []
    elif is_sentence:
        unsure, plain = short if len({len(token.text) for token in short}) > 1 else [], []
    else:
        unsure = [token for token in plain if token.text.isalpha() and len(plain) > 1]
    if unsure:
        raise _are_they_ids(unsure, likely, correction)
    return [token for token in words if not token.is_plain] or plain


def _are_they_ids(unsure: list[Token], likely: list[Token], correction: str) -> Mistake:
    ids = " ".join(dict.fromkeys(token.url or token.text for token in likely))
    ids = echo(ids, _LONGEST_EXAMPLE) if 0 < len(ids) <= _LONGEST_EXAMPLE else "<id>"
    words = list(dict.fromkeys(token.text for token in unsure))
    shown = ", ".join(f'"{echo(word, 30)}"' for word in words[:_MOST_WORDS_ASKED])
    shown += ", …" if len(words) > _MOST_WORDS_ASKED else ""
    question = f"Are {shown} job ids?" if len(words) > 1 else f"Is {shown} a job id?"
    hint = "If so, write id= before each id. If not, give only the ids."
    example = correction.replace("{}", ids, 1)
    return Mistake(f"Nothing was started. {question}", example=example, hint=hint)


def by_backend(tokens: list[Token], keywords: Keywords) -> list[Group]:
    """Split the tokens at each backend's name. There is always at least one group."""
    groups, has_id = [Group(None)], False
    for token in tokens:
        last = groups[-1]
        if not token.alias:
            last.after.append(token)
            has_id = has_id or _has_id([token])
        elif last.alias and not has_id and (merged := keywords.merge(last.alias, token.alias)):
            last.alias = merged
        elif last.alias and last.alias.placeholder and not last.after:
            last.after.append(Token(Kind.WORD, token.text))  # an endpoint named after a backend
        else:
            groups.append(Group(token.alias))
            has_id = False
    leading, *named = groups
    if len(named) > 1 and not _has_id(named[-1].after):
        earlier, final = named[-2].alias, named[-1].alias
        if _has_id(leading.after):  # each id comes before its backend
            return [Group(b.alias, a.after) for a, b in zip(groups, named, strict=False)]
        if earlier and final and keywords.merge(earlier, final):  # `seedream <id> on runpod`
            named[-2].after += named.pop().after
    if named:
        named[0].before = leading.after
    return named or [leading]


def jobs_in(group: Group, keywords: Keywords, suffix: str | None = None) -> list[Candidates]:
    """The group's jobs, in the order given. `suffix` ends a correction; None offers none."""
    alias, (endpoint, tokens) = group.alias, _split_endpoint(group)
    _check_words(alias, endpoint, tokens, keywords)
    correction = alias.example(echo(endpoint), "{}") if alias else "{}"
    chosen = job_ids(tokens, "" if suffix is None else correction + suffix)
    ids = list(dict.fromkeys(map(_whole_id, chosen)))
    linked = {token.text: token.key for token in tokens if token.key}
    jobs = []
    for keys in map(keywords.catalog.on_each_account, linked.values()):
        named = tuple(key for key in keys if alias and key.backend == alias.backend)
        jobs.append(Candidates(named or keys))
    for backend in {job.keys[0].backend for job in jobs}:
        keywords.usable(BackendAlias(backend, backend, summary=""))  # it must be on
        if alias and alias.streams and backend != alias.backend:
            raise Mistake("That job's backend has no stream to read.", example=alias.example())
    unlinked = [job_id for job_id in ids if job_id not in linked]
    url = next((token.text for token in tokens if token.kind is Kind.LINK), "")
    if not alias and url and unlinked and (alias := submitted_to(url, unlinked[0], keywords)):
        endpoint = ""
    if not alias:
        jobs += unnamed_jobs(unlinked, endpoint, keywords)
    elif unlinked or not linked:
        if linked and alias.placeholder:
            endpoint = endpoint or jobs[0].keys[0].endpoint
        jobs += named_jobs(alias, endpoint, unlinked, keywords)
    order = {job_id: at for at, job_id in enumerate(ids)}
    return sorted(jobs, key=lambda job: order.get(job.id, len(order)))


def _has_id(tokens: list[Token]) -> bool:
    """Whether any token is a certain id, or a word that is not plain, such as `48211`."""
    return any(token.is_id or (token.word and not token.is_plain) for token in tokens)


def _split_endpoint(group: Group) -> tuple[str, list[Token]]:
    """Take out the endpoint: `endpoint=`, or else the first word after a backend that needs one."""
    tokens = group.before + group.after
    if (given := option(tokens, "endpoint")) or not (group.alias and group.alias.placeholder):
        return given, tokens
    for token in group.after + group.before:
        # With just two words, even "one" or "new" is an endpoint.
        is_filler = token.word in ASIDES or (token.is_filler and len(group.after) != 2)
        if token.word and not is_filler and not is_uuid(token.text):
            tokens.remove(token)
            model, _, last_part = token.text.rpartition("/")
            if model and is_uuid(last_part):
                return model, [Token(Kind.WORD, last_part), *tokens]
            return token.text, tokens
    return "", tokens


def _with_whole_label(tokens: list[Token]) -> list[Token]:
    """Extend a label typed without quotes, as in `label=Spring sale`, up to the next id."""
    at = next((i for i, token in enumerate(tokens) if token.name == "label" and token.raw), None)
    if at is None or not _has_id(tokens):
        return tokens
    before, rest = tokens[:at], tokens[at + 1 :]
    if before and before[-1].alias and before[-1].alias.placeholder:
        return tokens  # the endpoint comes next
    certain = any(token.is_id for token in tokens)
    words = [*takewhile(lambda t: t.is_plain or (certain and t.word and not t.is_id), rest)]
    if not certain and _has_id(before[-1:]) and _has_id(rest[len(words) :][:1]):
        raise Mistake("It is not clear where the label ends.", hint='Write label="…".')
    while words and words[-1].is_filler:
        words.pop()
    label = " ".join(token.text for token in [tokens[at], *words])
    return [*before, replace(tokens[at], text=label), *rest[len(words) :]]


def _whole_id(token: Token) -> str:
    """Return the token's id, unless it was shortened or reformatted on its way here."""
    if _AS_NUMBER.fullmatch(token.text):
        cause = f'"{echo(token.text)}" looks like an id that a spreadsheet rewrote as a number.'
        hint = "Copy it from its source, or format its column as text. Between ids, put a space."
        raise Mistake(cause, hint=hint)
    if _CUT_SHORT.search(token.raw) and not is_uuid(token.text):
        hint = "Paste all of it. For a job that jobbot has, give 8 characters without the dots."
        raise Mistake(f'The id "{echo(token.raw)}" is cut short.', hint=hint)
    return token.text


def _refuse_links(tokens: list[Token]) -> None:
    """Refuse a link that names no job. Only its host is repeated, as the rest may be a secret."""
    if link := next((token.text for token in tokens if token.kind is Kind.LINK), ""):
        cause = f"That link to {echo(host_of(link)) or 'nowhere'} is not the status URL of a job."
        raise Mistake(cause, hint="Give the backend and the job id instead.")


def _check_words(
    alias: BackendAlias | None, endpoint: str, tokens: list[Token], keywords: Keywords
) -> None:
    """Catch a misplaced command, a typo, or words that name neither a backend nor a job."""
    words = [token for token in tokens if token.word and not token.is_filler]
    plain = [token for token in words if token.is_plain]
    certain = [token.text for token in tokens if token.is_id]
    if len(plain) == 1 and (command := plain[0].word) in keywords.commands:
        ids = [echo(token.text) for token in tokens if _has_id([token])][:1]
        raise Mistake(f'The word "{command}" goes first.', example=" ".join([command, *ids]))
    for token in [each for each in words if "=" in each.text][:1] or ([] if alias else words[:2]):
        start = alias.example(echo(endpoint), "") if alias else ""
        check_typo(token, tokens, keywords, start, [*keywords.commands, "watch"])
    if alias:
        return
    if plain and (plain[0] is tokens[0] or (len(plain) == 1 and certain)):
        cause = f'There is no backend or command called "{echo(plain[0].text)}".'
    elif not _has_id(tokens) or (plain and not certain):
        cause = "There is no job id or command in that."
    else:
        return
    hint = f"{keywords.backends_hint} `/jobstatus help` lists the commands."
    raise Mistake(cause, example=keywords.example(*map(echo, certain[:1])), hint=hint)
