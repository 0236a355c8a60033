"""Cuts text into tokens in one pass, taking off the quotes, markup and punctuation around each."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import islice

from jobbot.core.commands import MOST_JOBS, Catalog
from jobbot.core.errors import Mistake
from jobbot.core.parsing import replies
from jobbot.core.parsing.cleaning import (
    DASHES,
    DOUBLE_QUOTES,
    HIDDEN,
    SINGLE_QUOTES,
    decode_entities,
    echo,
    hide_keys,
    undo_autocorrect,
    visible,
)
from jobbot.core.parsing.links import key_in_link
from jobbot.core.parsing.vocabulary import (
    COMMANDS,
    NOUNS,
    UUID,
    fold,
    is_plainly_id,
    is_uuid,
    site_name,
)
from jobbot.core.snapshot import JobKey

OPTIONS = ("label", "endpoint", "mention", "state", "backend")
_MOST_WORDS = 10_000  # 20 for each job; keeps the slowest parse to a fraction of a second
_MOST_WORDS_RETYPED = 12


class Kind(Enum):
    WORD = auto()
    ID = auto()  # said to be one, as in `job_id=…` or a reply's "id"
    JOB = auto()  # a status URL, or an id that came with one
    LINK = auto()  # any other URL
    REPLY = auto()  # pasted JSON that holds no id; its text is its values
    OPTION = auto()
    MENTION = auto()
    KEY = auto()
    NOISE = auto()  # punctuation, bullets, numbering, emoji


@dataclass(frozen=True, slots=True)
class Token:
    kind: Kind
    text: str
    raw: str = ""  # with its punctuation
    name: str = ""  # an option's
    key: JobKey | None = None  # a JOB's
    quote: str = ""  # the double quote or backtick that it lies within

    @property
    def word(self) -> str:
        """For comparing with the words of the grammar."""
        return fold(self.text) if self.kind is Kind.WORD else ""


_OPENERS = f"([{{*~{SINGLE_QUOTES}•◦▪‣·"
_CLOSERS = f")]}}*~{SINGLE_QUOTES}.:!?…。"
_NOT_IN_WORD = rf"\s,;，；、<>`{DOUBLE_QUOTES}"
_QUOTED = "|".join(
    [
        *(f"{left}[^{left}{right}]*{right}" for left, right in ('""', "“”", "«»", "``", "<>")),
        f"[{DOUBLE_QUOTES}][^{DOUBLE_QUOTES}]*[{DOUBLE_QUOTES}]",
        rf"[{SINGLE_QUOTES}](?:[^{SINGLE_QUOTES}]|(?<=\w)['’](?=\w))*+[{SINGLE_QUOTES}]",
    ]
)
_TOKEN = re.compile(
    rf"[*_~(]{{0,3}}(?P<flag>--|[{DASHES}])?(?P<name>{'|'.join(OPTIONS)})(?: ?=|:|(?(flag) |(?!)))"
    rf"(?: ?(?P<quoted>{_QUOTED})| ?(?![a-z]+=)(?P<value>(?<=state=)\S+|[^\s,;]+)|)"
    rf"|(?P<reply>{replies.OPENING})"
    r"|(?P<mention><[@!#][^<>]*>)"
    r"|<(?P<link>https?://[^\s<>|]+)(?:\|(?P<caption>[^<>]*))?>"
    rf"|(?P<url>https?://(?:[^{_NOT_IN_WORD}{SINGLE_QUOTES}|]|[,;](?![\s,;]|https?:))+)"
    r"|(?P<noise>```(?:json|bash|sh|shell|console|text|txt)\n"
    r"|:[a-z0-9_+-]{1,40}:(?!\w)|\(?[0-9]{1,3}[.):](?= +\S))"
    r"|(?P<markdown>\[[^][]{0,200}\]\((?=https?://))"
    rf"|(?P<quote>[{DOUBLE_QUOTES}]|`+)"
    rf"|(?P<word>(?:(?!https?://|{replies.OPENING})[^{_NOT_IN_WORD}])++)[,;]?",
    re.IGNORECASE,
)
_AUTOLINK = re.compile(r"<(?:tel|mailto):[^<>|]*\|([^<>]*)>")
_ZERO_WIDTH = "[\u200b-\u200d\u2060\ufeff]++"
_DASH_AFTER_UUID = re.compile(rf"({UUID.pattern})[–—](?=[a-z]{{2}})", re.IGNORECASE)
_NUMBERED_UUID = re.compile(rf"(?:[0-9]{{1,3}}[.)]|[-_+]*)({UUID.pattern})[-_]*", re.IGNORECASE)
_ALTERS_PATH = re.compile(r"[/\\]|^\.\.$")


def tokenize(text: str, catalog: Catalog) -> list[Token]:
    names = {spelling.word for spelling in catalog.spellings} | {*COMMANDS, "watch"}
    text = _AUTOLINK.sub(r"\1", decode_entities(text))
    text = hide_keys(visible(_parted(text, names)))
    tokens = list(islice(_scan(text, catalog, set(map(fold, names))), _MOST_WORDS + 1))
    if len(tokens) > _MOST_WORDS:
        raise Mistake(
            f"That is too long: the limit is {_MOST_WORDS:,} words, and {MOST_JOBS} job ids."
        )
    return _without_italics(tokens, catalog)


def meaningful(tokens: list[Token]) -> list[Token]:
    return [token for token in tokens if token.kind not in (Kind.NOISE, Kind.KEY)]


def unwrap(word: str) -> str:
    word = word.lstrip(_OPENERS)
    bare = word.rstrip(_CLOSERS)
    # The dots of `abc/..` are no full stop, and without them it might pass for `abc`.
    return word if bare.endswith("/") and word[len(bare) :].startswith("..") else bare


def option(tokens: list[Token], name: str) -> str:
    """The value of `name=…`, or an empty string."""
    given = [token for token in tokens if token.name == name]
    if any(token.raw[:1] in DOUBLE_QUOTES and token.raw for token in given):
        raise Mistake(f"The quote after {name}= is never closed.", hint=f'Write {name}="…".')
    values = {token.text for token in given}
    if len(values) > 1:
        raise Mistake(f"{name}= is given more than once.", hint="Keep one.")
    return values.pop() if values else ""


def retyped(tokens: list[Token], wrong: Token, right: str) -> str:
    """The words of a command with one corrected, for the person to copy."""
    words = []
    for token in tokens[:_MOST_WORDS_RETYPED]:
        if token is wrong:
            words.append(right)
        elif token.name:
            words.append(f'{token.name}="{echo(token.text)}"')
        elif token.kind in (Kind.WORD, Kind.ID, Kind.JOB):
            words.append(echo(token.text))
    return " ".join(words) + (" …" if len(tokens) > _MOST_WORDS_RETYPED else "")


def _parted(text: str, names: set[str]) -> str:
    """Zero-width spaces and dashes occur within ids, so they part only what is already whole."""
    whole = "|".join([*map(re.escape, names), UUID.pattern])
    text = re.sub(rf"(?i)(?<![\w-])({whole}){_ZERO_WIDTH}(?=[a-z0-9])", r"\1 ", text)
    return _DASH_AFTER_UUID.sub(r"\1 ", text)


def _scan(text: str, catalog: Catalog, names: set[str]) -> Iterator[Token]:
    position, quote = 0, ""
    while match := _TOKEN.search(text, position):
        position = match.end()
        if match["word"]:
            yield from _word_tokens(match["word"], match[0], quote, names)
        elif match["quote"]:
            quote = "" if quote else match["quote"][0]
        elif match["name"]:
            yield _option_token(match, within_quotes=bool(quote))
        elif match["reply"]:
            reply = replies.read_reply(text, match.start())
            position = reply.end
            yield from _reply_tokens(reply, catalog, names)
        elif match["mention"]:
            yield Token(Kind.MENTION, match[0], match[0])
        elif match["noise"] or match["markdown"]:
            yield Token(Kind.NOISE, "", match[0])
        else:
            yield _link_token(match["link"] or unwrap(match["url"]), match["caption"], catalog)


def _word_tokens(typed: str, raw: str, quote: str, names: set[str]) -> Iterator[Token]:
    word = unwrap(undo_autocorrect(typed))
    name, *rest = re.split("[:=]", word, maxsplit=1)
    if rest and fold(name) in names:
        yield Token(Kind.WORD, name, name)
        word = raw = rest[0]
    if HIDDEN in word:
        yield Token(Kind.KEY, HIDDEN)
    elif rest and fold(name) in NOUNS and rest[0]:
        yield Token(Kind.ID, unwrap(rest[0]), raw)
    elif listed := _NUMBERED_UUID.fullmatch(word):
        yield Token(Kind.WORD, listed[1], raw, quote=quote)
    elif word.startswith("@"):
        yield Token(Kind.MENTION, word, raw)
    elif any(map(str.isalnum, word)) or _ALTERS_PATH.search(word or typed):
        yield Token(Kind.WORD, word or typed, raw, quote=quote)
    else:
        yield Token(Kind.NOISE, "", raw)


def _option_token(match: re.Match[str], within_quotes: bool) -> Token:
    name, raw = match["name"].lower(), match["value"] or ""
    if enclosed := match["quoted"]:
        value = enclosed if enclosed[:2] in ("<@", "<!") else enclosed[1:-1]
    else:
        # A label keeps its punctuation, less whatever closes the markup around it.
        value = raw.rstrip(f"*~`{DOUBLE_QUOTES}" if within_quotes else "*~`").lstrip("*~")
        value = value.removesuffix("_") if match[0].startswith("_") else value
    if name != "label":
        value = unwrap(undo_autocorrect(value.strip()))
    return Token(Kind.OPTION, value, raw, name)


def _link_token(url: str, caption: str | None, catalog: Catalog) -> Token:
    if key := key_in_link(url, catalog):
        return Token(Kind.JOB, key.id, key.id, key=key)
    # An id copied from a web page often brings its link along.
    shown = unwrap(undo_autocorrect(caption or "").strip("` "))
    if re.fullmatch(r"[-\w]+", shown) and (is_plainly_id(shown) or url.endswith(f"/{shown}")):
        return Token(Kind.WORD, shown, shown)
    # Slack makes a link of a vendor's name, such as fal.ai.
    if url.endswith(f"//{shown}") and any(site_name(shown) == s.word for s in catalog.spellings):
        return Token(Kind.WORD, shown, shown)
    return Token(Kind.LINK, url, url.partition("?")[0])


def _reply_tokens(reply: replies.PastedReply, catalog: Catalog, names: set[str]) -> Iterator[Token]:
    if not reply.ids:
        yield Token(Kind.REPLY, "\n".join(value for _, value in reply.values))
    else:
        fields = dict(reply.values)
        if fold(backend := fields.get("backend", "")) in names:
            yield Token(Kind.WORD, backend)
            if endpoint := fields.get("endpoint") or fields.get("endpointid"):
                yield Token(Kind.OPTION, endpoint, name="endpoint")
    links = (value for _, value in reply.values if value.lstrip("<").startswith("http"))
    keys = (key_in_link(link.strip("<>").partition("|")[0], catalog) for link in links)
    linked = {key.id: key for key in keys if key}
    for job_id in reply.ids:
        if HIDDEN in job_id:
            yield Token(Kind.KEY, HIDDEN)
        else:
            kind = Kind.JOB if job_id in linked else Kind.ID
            yield Token(kind, job_id, job_id, key=linked.get(job_id))


def _without_italics(tokens: list[Token], catalog: Catalog) -> list[Token]:
    """Ids may begin or end with an underscore, so one is markup only if another answers it."""
    opened = None
    for index, token in enumerate(tokens):
        if token.quote:
            continue
        if token.raw.lstrip(_OPENERS).startswith("_"):
            opened = index
        if opened is not None and unwrap(token.raw.rstrip(",;")).endswith("_"):
            tokens[opened] = _with_text(tokens[opened], tokens[opened].text.lstrip("_"), catalog)
            tokens[index] = _with_text(tokens[index], tokens[index].text.rstrip("_"), catalog)
            opened = None if token.text or opened != index else opened
    return tokens


def _with_text(token: Token, text: str, catalog: Catalog) -> Token:
    if token.key:
        return replace(token, text=text, key=token.key._replace(id=text))
    if token.kind is Kind.LINK:
        return _link_token(text, None, catalog)
    return token if is_uuid(token.text) else replace(token, text=unwrap(text))
