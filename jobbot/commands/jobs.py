"""Reads the command that has no word of its own: `<backend> [endpoint] <id>…`, or a paste.

Every word that could be an id is watched, or else nothing is and the person is asked. `job_ids`
holds that rule.
"""

import re
from dataclasses import dataclass, field, replace
from itertools import takewhile

from jobbot.commands.cleaning import HIDDEN, echo
from jobbot.commands.resolving import (
    Spellings,
    bad_id,
    form_of,
    linked_job,
    named_jobs,
    unknown_link,
    unnamed_jobs,
    watch_of,
)
from jobbot.commands.tokens import (
    OPTIONS,
    Kind,
    Token,
    mark_backends,
    meaningful,
    option,
    retyped,
)
from jobbot.commands.vocabulary import ASIDES, COMMANDS, JOB_COMMANDS, is_uuid
from jobbot.core.commands import MOST_JOBS, BackendAlias, Candidates, WatchJobs
from jobbot.core.errors import Mistake
from jobbot.core.names import nearest

_HELP_HINT = "`/jobstatus help` lists the commands."
_LONGEST_EXAMPLE = 1500
_START_OF_UUID = re.compile(r"(?=.*[a-f])[0-9a-f]{8}")
_FORMATTED_NUMBER = re.compile(r"[0-9.,]+E\+[0-9]+|[0-9]+\.0+|[0-9]+(?:,[0-9]{3})+", re.IGNORECASE)


@dataclass
class Group:
    """A backend, if one is named, and the tokens that belong with it."""

    alias: BackendAlias | None
    after: list[Token] = field(default_factory=list)  # what follows the backend's name
    before: list[Token] = field(default_factory=list)

    @property
    def tokens(self) -> list[Token]:
        return self.before + self.after


def watch(typed: list[Token], aliases: Spellings) -> WatchJobs:
    tokens = mark_backends(_without_curl_flags(meaningful(typed)), aliases)
    _check_paste(typed, tokens, aliases)
    if any(token.name == "mention" for token in tokens):
        raise Mistake(
            "mention= is for subscriptions. Ask again without it.",
            hint="Anyone who wants to hear of the ending can press Follow on the card.",
        )
    tokens = _with_whole_label([token for token in tokens if token.kind is not Kind.MENTION])
    label, groups = option(tokens, "label"), by_backend(tokens, aliases)
    # A correction can be copied only if it is the whole command.
    ending = (f' label="{echo(label, 100)}"' if label else "") if len(groups) == 1 else None
    jobs = [job for group in groups for job in jobs_in(group, aliases, ending)]
    streaming = any(group.alias and group.alias.streams for group in groups)
    return watch_of(jobs, label, streaming=streaming)


def job_ids(tokens: list[Token], command: str = "{}") -> list[Token]:
    """Pick the ids out of a command's words, or raise a Mistake that asks which they are.

    A word is a certain id (`Token.is_id`), a plain word, or a short word with a digit. Words all
    of one sort are ids, though plain ones only where they cannot be a phrase. Beside other ids,
    only the plain words of a sentence are left out. Any other mixture is asked about.

    `command` is the correction to offer, with `{}` where the ids go.
    """
    words = [token for token in tokens if token.is_id or (token.word and not token.is_filler)]
    is_sentence = any(token.is_filler and token.word not in ASIDES for token in tokens)
    certain = [token for token in words if token.is_id]
    plain = [token for token in words if token.is_plain]
    short = [token for token in words if not token.is_id and not token.is_plain]
    if certain:
        doubtful = [token for token in short if not _START_OF_UUID.fullmatch(token.text)]
        if not is_sentence and all(token.kind is Kind.WORD for token in certain):
            doubtful += plain
    elif short:
        doubtful = plain or (short[1:] if is_sentence and _differ_in_length(short) else [])
    elif is_sentence:
        return []
    else:
        doubtful = [token for token in plain if token.text.isalpha() and len(plain) > 1]
    if doubtful:
        raise _is_it_an_id(doubtful, certain or short, command)
    return [token for token in words if not token.is_plain] or plain


def _differ_in_length(tokens: list[Token]) -> bool:
    return len({len(token.text) for token in tokens}) > 1


def _is_it_an_id(doubtful: list[Token], likely: list[Token], command: str) -> Mistake:
    if doubtful[0] in likely or any(not each.is_id and len(each.text) < 4 for each in likely):
        likely = []
    ids = " ".join(dict.fromkeys(echo(each.url or each.text, 200) for each in likely[:MOST_JOBS]))
    ids = ids if 0 < len(ids) <= _LONGEST_EXAMPLE else "<id>"
    words = list(dict.fromkeys(token.text for token in doubtful))
    shown = ", ".join(f'"{echo(word)}"' for word in words[:3]) + (", …" if words[3:] else "")
    return Mistake(
        "Nothing was started. "
        + (f"Are {shown} job ids?" if words[1:] else f"Is {shown} a job id?"),
        example=command.replace("{}", ids, 1),
        hint="If so, write id= before each id. If not, give only the ids.",
    )


def _check_whole(ids: list[Token]) -> None:
    """Refuse an id that was shortened or reformatted on its way here."""
    for token in ids:
        if _FORMATTED_NUMBER.fullmatch(token.text):
            raise Mistake(
                f'"{echo(token.text)}" looks like an id that a spreadsheet rewrote as a number.',
                hint="Copy the id from its source, or format its column as text. "
                "Between ids, put a space.",
            )
        if re.search(r"\w-?(?:…|\.\.\.)", token.raw) and not is_uuid(token.text):
            raise Mistake(
                f'The id "{echo(token.raw)}" is cut short.',
                hint="Paste all of it. For a job that jobbot already has, "
                "the first 8 characters are enough, without the dots.",
            )


def by_backend(tokens: list[Token], aliases: Spellings) -> list[Group]:
    """Split the tokens at each backend's name. There is always at least one group."""
    groups = [Group(None)]
    for token in tokens:
        last = groups[-1]
        if not token.alias:
            last.after.append(token)
        elif not last.alias or _has_id(last.after):
            groups.append(Group(token.alias))
        elif merged := aliases.merge(last.alias, token.alias):
            last.alias = merged
        elif last.alias.placeholder and not last.after:
            last.after.append(Token(Kind.WORD, token.text))  # an endpoint named after a backend
        else:
            groups.append(Group(token.alias))
    leading, *named = groups
    if len(named) > 1 and not _has_id(named[-1].after):
        earlier, final = named[-2].alias, named[-1].alias
        if _has_id(leading.after):  # each id comes before its backend
            return [Group(b.alias, a.after) for a, b in zip(groups, named, strict=False)]
        if earlier and final and aliases.merge(earlier, final):  # `seedream <id> on runpod`
            named[-2].after += named.pop().after
    if named:
        named[0].before = leading.after
    return named or [leading]


def _has_id(tokens: list[Token]) -> bool:
    return any(token.is_id or (token.word and not token.is_plain) for token in tokens)


def jobs_in(group: Group, aliases: Spellings, ending: str | None = None) -> list[Candidates]:
    """The group's jobs, in the order given. `ending` completes a correction; None offers none."""
    alias, tokens = group.alias, group.tokens
    linked = {token.text: token.key for token in tokens if token.key}
    endpoint = option(tokens, "endpoint")
    if alias and alias.placeholder and not endpoint and (found := _endpoint(group)):
        endpoint, tokens = found.text, [token for token in tokens if token is not found]
        model, _, last_part = endpoint.rpartition("/")
        if model and is_uuid(last_part):
            endpoint, tokens = model, [Token(Kind.WORD, last_part), *tokens]
    _check_words(alias, endpoint, tokens, aliases)
    if not alias:
        _check_backend_is_not_missing(tokens, aliases)
    command = form_of(alias, echo(endpoint), "{}") if alias else "{}"
    chosen = job_ids(tokens, "" if ending is None else command + ending)
    _check_whole(chosen)
    ids = list(dict.fromkeys(token.text for token in chosen))
    unlinked = [job_id for job_id in ids if job_id not in linked]
    jobs = [linked_job(key, aliases) for key in linked.values()]
    if not alias:
        jobs += unnamed_jobs(unlinked, endpoint, first_link(tokens), aliases)
    elif unlinked or not linked:
        if linked and alias.placeholder:
            endpoint = endpoint or next(iter(linked.values())).endpoint
        if alias.placeholder and endpoint and not ids:
            raise Mistake(
                f"The job id is missing: {alias.word} takes an endpoint, "
                f'here "{echo(endpoint)}", and then the id.',
                example=form_of(alias, echo(endpoint)),
                hint=f"If that is the job id, put the endpoint first: {form_of(alias)}",
                field="job_ids",
            )
        jobs += named_jobs(alias, endpoint, unlinked, aliases)
    if alias and alias.streams and any(j.keys[0].backend != alias.backend for j in jobs):
        raise Mistake("That job's backend has no stream to read.", example=form_of(alias))
    order = {job_id: place for place, job_id in enumerate(ids)}
    return sorted(jobs, key=lambda job: order.get(job.id, len(order)))


def first_link(tokens: list[Token]) -> str:
    return next((token.text for token in tokens if token.kind is Kind.LINK), "")


def _endpoint(group: Group) -> Token | None:
    """The first word after the backend's name, unless that is a job id."""
    words = [token for token in group.after + group.before if token.word]
    choices = [token for token in words if token.word not in ASIDES and not is_uuid(token.text)]
    if len(group.after) != 2:  # with just two words, even "one" or "new" is an endpoint
        choices = [token for token in choices if not token.is_filler]
    return choices[0] if choices else None


def _without_curl_flags(tokens: list[Token]) -> list[Token]:
    """Keep only the URL and body of a `curl` line, whose other words could be anything."""
    for index, token in enumerate(tokens):
        if _is_curl(token):
            return tokens[:index] + [each for each in tokens[index:] if not each.word]
    return tokens


def _is_curl(token: Token) -> bool:
    return token.word in ("curl", "curl.exe", "wget")


def _with_whole_label(tokens: list[Token]) -> list[Token]:
    """Extend a label typed without quotes, as in `label=Spring sale`, up to the next id."""
    at = next((i for i, token in enumerate(tokens) if token.name == "label" and token.raw), None)
    if at is None or not _has_id(tokens):
        return tokens
    before, rest = tokens[:at], tokens[at + 1 :]
    if before and before[-1].alias and before[-1].alias.placeholder:
        return tokens  # the endpoint comes next
    has_id = any(token.is_id for token in tokens)
    words = [*takewhile(lambda t: t.is_plain or (has_id and t.word and not t.is_id), rest)]
    if not has_id and _has_id(before[-1:]) and _has_id(rest[len(words) :][:1]):
        raise Mistake("It is not clear where the label ends.", hint='Write label="…".')
    while words and words[-1].is_filler:
        words.pop()
    label = " ".join(token.text for token in [tokens[at], *words])
    return [*before, replace(tokens[at], text=label), *rest[len(words) :]]


def _check_paste(typed: list[Token], tokens: list[Token], aliases: Spellings) -> None:
    """Say what is wrong with a pasted link, key or reply that gives no job."""
    kinds = {token.kind for token in typed}
    is_explained = Kind.ID in kinds or (Kind.JOB in kinds and any(map(_is_curl, typed)))
    if (link := first_link(tokens)) and not is_explained:
        raise unknown_link(link)
    if Kind.KEY in kinds and not _has_id(tokens):
        raise bad_id(HIDDEN, aliases.form())
    if Kind.REPLY in kinds and not _has_id(tokens):
        raise Mistake(
            "There is no job id in that JSON.",
            example=aliases.form(),
            hint="Paste the reply that came when the job was submitted.",
        )


def _check_words(
    alias: BackendAlias | None, endpoint: str, tokens: list[Token], aliases: Spellings
) -> None:
    """Catch a misplaced command or a misspelt option."""
    words = [token for token in tokens if token.word and not token.is_filler]
    plain = [token for token in words if token.is_plain]
    if len(plain) == 1 and (command := plain[0].word) in COMMANDS:
        job_id = next((echo(token.text) for token in tokens if _has_id([token])), "<id>")
        example = f"{command} {job_id}" if command in JOB_COMMANDS else command
        raise Mistake(f'The word "{command}" goes first.', example=example)
    name = next((token.text.partition("=")[0] for token in words if "=" in token.text), "")
    if guess := nearest(name, OPTIONS):
        raise Mistake(
            f'There is no option called "{echo(name)}". Did you mean "{guess}"?',
            example=f'{form_of(alias, echo(endpoint)) if alias else "<id>"} {guess}="…"',
        )


def _check_backend_is_not_missing(tokens: list[Token], aliases: Spellings) -> None:
    """Refuse a text that names no backend, unless it can be read as ids alone."""
    words = [token for token in tokens if token.word and not token.is_filler]
    known = [*(alias.word for alias in aliases.all), *COMMANDS, "watch"]
    for token in words[:2]:
        if guess := nearest(token.text, known):
            alias, corrected = aliases.named(guess), retyped(tokens, token, guess)
            noun = "backend" if alias else "command"
            raise Mistake(
                f'There is no {noun} called "{echo(token.text)}". Did you mean this?',
                example=form_of(alias) if alias and corrected == guess else corrected,
                hint=aliases.note_webhook() if alias else _HELP_HINT,
            )
    ids = [echo(token.text) for token in tokens if _has_id([token])]
    plain = [token for token in words if token.is_plain]
    is_certain = any(token.is_id for token in tokens)
    if plain and (plain[0] is tokens[0] or (len(plain) == 1 and is_certain)):
        raise Mistake(
            f'There is no backend or command called "{echo(plain[0].text)}".',
            example=aliases.form(ids[0] if is_certain else "<id>"),
            hint=f"{aliases.note_webhook()} {_HELP_HINT}",
        )
    if not ids or (plain and not is_certain):
        raise Mistake(
            "There is no job id or command in that.", example=aliases.form(), hint=_HELP_HINT
        )
    takers = [each for each in aliases.on if each.placeholder and not each.streams]
    if takers and len(ids) == len(words) == 2 and is_uuid(ids[1]) and not words[0].is_id:
        likely = min(takers, key=lambda each: ("/" in each.placeholder) != ("/" in ids[0]))
        raise Mistake(
            "That looks like an endpoint and a job id, but the backend is missing.",
            example=form_of(likely, *ids),
            hint=aliases.note_webhook(),
        )
