"""The command that has no word of its own: `<backend> [endpoint] <id>…`, or anything pasted."""

from jobbot.core.commands import Candidates, Spelling, WatchJobs
from jobbot.core.errors import Mistake
from jobbot.core.parsing.cleaning import HIDDEN, echo
from jobbot.core.parsing.groups import Group, by_backend, unnamed_jobs
from jobbot.core.parsing.labels import with_whole_label
from jobbot.core.parsing.links import key_in_link, unknown_link
from jobbot.core.parsing.resolving import bad_id, linked_job, named_jobs, watch_of
from jobbot.core.parsing.spellings import Spellings, form_of
from jobbot.core.parsing.tokens import OPTIONS, Kind, Token, meaningful, option, retyped
from jobbot.core.parsing.vocabulary import (
    ASIDES,
    COMMANDS,
    JOB_COMMANDS,
    is_english,
    is_filler,
    is_plainly_id,
    is_uuid,
    nearest,
)

_HELP_HINT = "`/jobstatus help` lists the commands."
_FETCHERS = ("curl", "curl.exe", "wget")


def watch(typed: list[Token], spellings: Spellings) -> WatchJobs:
    tokens = _without_curl_flags([_as_link(token, spellings) for token in meaningful(typed)])
    _check_pasted(typed, tokens, spellings)
    if any(token.name == "mention" for token in tokens):
        raise Mistake(
            "mention= is for subscriptions. Ask again without it.",
            hint="Anyone who wants to hear of the ending can press Follow on the card.",
        )
    tokens = [token for token in tokens if token.kind is not Kind.MENTION]
    try:
        return _watch(with_whole_label(tokens, spellings), spellings)
    except Mistake as mistake:
        if mistake.field not in ("endpoint", "job_ids"):
            raise
        return _watch(tokens, spellings)  # the words after the label may be what is missing


def _watch(tokens: list[Token], spellings: Spellings) -> WatchJobs:
    groups = by_backend(tokens, spellings)
    jobs = [job for group in groups for job in _jobs(group, spellings)]
    streaming = any(group.spelling and group.spelling.streams for group in groups)
    return watch_of(jobs, option(tokens, "label"), streaming=streaming)


def job_ids(tokens: list[Token]) -> list[str]:
    """The words that are meant as ids, well formed or not."""
    words = [token for token in tokens if token.kind in (Kind.WORD, Kind.ID, Kind.JOB)]
    in_sentence = any(is_filler(token.word) and token.word not in ASIDES for token in words)
    words = [token for token in words if not is_filler(token.word)]
    idlike = [token for token in words if not token.word or not is_english(token.text)]
    if any(not token.word or is_plainly_id(token.text) for token in idlike):
        words = idlike
    elif in_sentence:
        words = idlike or [token for token in words if len(words) == 1 and token.text.isdecimal()]
    return [token.text for token in words]


def _without_curl_flags(tokens: list[Token]) -> list[Token]:
    """Of a `curl` line only its URL and body matter. Its other words could be anything."""
    for index, token in enumerate(tokens):
        if token.word in _FETCHERS:
            return tokens[:index] + [each for each in tokens[index:] if not each.word]
    return tokens


def _as_link(token: Token, spellings: Spellings) -> Token:
    """A URL copied from an address bar may lack its scheme."""
    host, slash, _ = token.text.partition("/")
    if token.word and slash and "." in host and (key := key_in_link(token.text, spellings.catalog)):
        return Token(Kind.JOB, key.id, key=key)
    return token


def _check_pasted(typed: list[Token], tokens: list[Token], spellings: Spellings) -> None:
    """Says what is wrong with a paste, which helps more than saying that the id is missing."""
    kinds = {token.kind for token in typed + tokens}
    is_curl = any(token.word in _FETCHERS for token in typed)
    link = next((token for token in tokens if token.kind is Kind.LINK), None)
    if link and not (Kind.ID in kinds or (is_curl and Kind.JOB in kinds)):
        raise unknown_link(link.text)
    if not kinds & {Kind.REPLY, Kind.KEY}:
        return
    if job_ids([item for item in spellings.mark(tokens) if isinstance(item, Token)]):
        return
    if Kind.KEY in kinds:
        raise bad_id(HIDDEN, spellings.form())
    raise Mistake(
        "There is no job id in that JSON.",
        example=spellings.form(),
        hint="Paste the reply that came when the job was submitted.",
    )


def _jobs(group: Group, spellings: Spellings) -> list[Candidates]:
    """The group's jobs, in the order given."""
    spelling, tokens = group.spelling, group.tokens
    linked = {token.text: token.key for token in tokens if token.key}
    endpoint = option(tokens, "endpoint")
    if spelling and spelling.placeholder and not endpoint and (found := _endpoint(group)):
        endpoint, tokens = found.text, [token for token in tokens if token is not found]
    _check_words(spelling, endpoint, tokens, spellings)
    ids = job_ids(tokens)
    before_slash, _, after_slash = endpoint.rpartition("/")
    if not ids and before_slash and is_uuid(after_slash):  # each part is still checked by itself
        endpoint, ids = before_slash, [after_slash]
    unlinked = [job_id for job_id in ids if job_id not in linked]
    jobs = [linked_job(token.key, spellings) for token in tokens if token.key]
    if not spelling:
        if unlinked or not linked:
            _check_bare(endpoint, tokens, ids, spellings)
        jobs += unnamed_jobs(unlinked, tokens, spellings)
    elif unlinked or not linked:
        if linked and spelling.placeholder:
            endpoint = endpoint or next(iter(linked.values())).endpoint
        jobs += _named(spelling, endpoint, unlinked, spellings)
    if spelling and spelling.streams and any(j.keys[0].backend != spelling.backend for j in jobs):
        raise Mistake("That job's backend has no stream to read.", example=form_of(spelling))
    order = {job_id: place for place, job_id in enumerate(dict.fromkeys(ids))}
    return sorted(jobs, key=lambda job: order.get(job.id, len(order)))


def _endpoint(group: Group) -> Token | None:
    """The first word after the backend's name, unless that is plainly the job id."""
    words = [token for token in group.after + group.before if token.word]
    choices = [token for token in words if token.word not in ASIDES and not is_uuid(token.text)]
    if len(group.after) != 2:  # with just two words, even "one" or "new" is an endpoint
        choices = [token for token in choices if not is_filler(token.text)]
    return choices[0] if choices else None


def _named(
    spelling: Spelling, endpoint: str, ids: list[str], spellings: Spellings
) -> list[Candidates]:
    try:
        return named_jobs(spelling, endpoint, ids, spellings)
    except Mistake as mistake:
        if ids or not spelling.placeholder or not endpoint or mistake.field != "job_ids":
            raise
        raise Mistake(
            f'The job id is missing: {spelling.word} takes an endpoint, here "{echo(endpoint)}", '
            "and then the id.",
            example=mistake.example,
            hint=f"If that is the job id, put the endpoint first: {form_of(spelling)}",
            field="job_ids",
        ) from None


def _check_words(
    spelling: Spelling | None, endpoint: str, tokens: list[Token], spellings: Spellings
) -> None:
    """Catches a misplaced command or misspelt option, which would otherwise pass for filler."""
    words = [token for token in tokens if token.word and not is_filler(token.text)]
    plain = [token for token in words if is_english(token.text)]
    if len(plain) == 1 and (command := plain[0].word) in COMMANDS:
        ids = job_ids([token for token in tokens if token is not plain[0]])
        target = f" {echo(ids[0]) if ids else '<id>'}" if command in JOB_COMMANDS else ""
        raise Mistake(f'The word "{command}" goes first.', example=command + target)
    name = next((token.text.partition("=")[0] for token in words if "=" in token.text), "")
    if guess := nearest(name, OPTIONS):
        raise Mistake(
            f'There is no option called "{echo(name)}". Did you mean "{guess}"?',
            example=f'{form_of(spelling, echo(endpoint)) if spelling else "<id>"} {guess}="…"',
        )


def _check_bare(endpoint: str, tokens: list[Token], ids: list[str], spellings: Spellings) -> None:
    """With no backend named, each word has to earn being taken for an id."""
    words = [token for token in tokens if token.word and not is_filler(token.text)]
    known = [*(spelling.word for spelling in spellings.all), *COMMANDS, "watch"]
    for token in words[:2]:
        if guess := nearest(token.text, known):
            raise _no_such_word(token, known, retyped(tokens, token, guess), spellings)
    plain = [token for token in words if is_english(token.text)]
    if not ids or any(token.text in ids for token in plain):
        if len(words) == 1 == len(tokens) and not words[0].text.isdecimal():
            raise _no_such_word(words[0], known, "", spellings)
        raise Mistake(
            "There is no job id or command in that.", example=spellings.form(), hint=_HELP_HINT
        )
    if len(plain) == 1 or (plain and plain[0] is tokens[0]):
        raise _no_such_word(plain[0], known, "", spellings, ids[0])
    if endpoint or (len(ids) == len(words) == 2 and is_uuid(ids[1]) and not is_uuid(ids[0])):
        _refuse_lone_endpoint(endpoint or ids[0], ids[-1], spellings)


def _refuse_lone_endpoint(endpoint: str, job_id: str, spellings: Spellings) -> None:
    best_first = sorted(
        spellings.all, key=lambda each: ("/" in each.placeholder) != ("/" in endpoint)
    )
    for spelling in best_first:
        if spelling.placeholder and not spelling.streams and spellings.is_on(spelling):
            raise Mistake(
                "That looks like an endpoint and a job id, but the backend is missing.",
                example=form_of(spelling, echo(endpoint), echo(job_id)),
                hint=spellings.hint(),
            )


def _no_such_word(
    token: Token, known: list[str], corrected: str, spellings: Spellings, job_id: str = "<id>"
) -> Mistake:
    guess = nearest(token.text, known)
    noun = "backend or command" if not guess else "command" if guess in COMMANDS else "backend"
    cause = f'There is no {noun} called "{echo(token.text)}".'
    if not guess:
        example = spellings.form(echo(job_id))
        return Mistake(cause, example=example, hint=f"{spellings.hint()} {_HELP_HINT}")
    spelling = spellings.named(guess)
    return Mistake(
        f"{cause} Did you mean this?",
        example=form_of(spelling) if spelling and corrected == guess else corrected,
        hint=spellings.hint() if spelling else _HELP_HINT,
    )
