"""Cuts text into tokens, taking off the quotes, markup and punctuation around each."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import islice, takewhile

from jobbot.commands import replies
from jobbot.commands.cleaning import (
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
from jobbot.commands.resolving import Spellings, key_in_link
from jobbot.commands.tables import Row, read_table
from jobbot.commands.vocabulary import (
    COMMANDS,
    NOUNS,
    PREAMBLE,
    UUID,
    is_filler,
    is_long_id,
    is_plain_word,
    is_uuid,
)
from jobbot.core.commands import MOST_JOBS, BackendAlias
from jobbot.core.errors import Mistake
from jobbot.core.names import normalize
from jobbot.core.snapshot import JobKey

LONGEST_COMMAND = 150_000  # 500 status URLs, each of which Slack may send twice as <url|url>
OPTIONS = ("label", "endpoint", "mention", "state", "backend")
_MOST_WORDS = 10_000  # 20 for each job; keeps the slowest parse to a fraction of a second
_MOST_WORDS_RETYPED = 12
_MOST_WORDS_IN_NAME = 3
_OPENING_WORDS = {*PREAMBLE, *COMMANDS} - {"status"}  # which is more often a heading
_MOST_WORDS_BEFORE_TABLE = 12


class Kind(Enum):
    WORD = auto()
    BACKEND = auto()  # a backend's name, once `mark_backends` has run
    ID = auto()  # said to be one: by `job_id=…`, a reply's "id" or a table's column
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
    url: str = ""  # a JOB's, fit to quote back
    alias: BackendAlias | None = None  # a BACKEND's
    end: int = 0  # where it ends in the text
    quote: str = ""  # the double quote or backtick that it lies within

    @property
    def word(self) -> str:
        """A WORD's folded text, for comparing with the words of the grammar."""
        return (normalize(self.text) or self.text) if self.kind is Kind.WORD else ""

    @property
    def is_id(self) -> bool:
        """Whether it is certainly an id, by its length or by where it was found."""
        return is_long_id(self.text) if self.word else self.kind in (Kind.ID, Kind.JOB)

    @property
    def is_plain(self) -> bool:
        return self.kind is Kind.WORD and is_plain_word(self.text)

    @property
    def is_filler(self) -> bool:
        return self.kind is Kind.WORD and is_filler(self.text)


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
    r"|(?P<noise>```(?:json|bash|sh|shell|console|text|txt|csv)\n|:[a-z0-9_+-]{1,40}:(?!\w)"
    r"|\[[^][]{0,200}\]\((?=https?://))"  # a Markdown link's caption
    r"|\(?(?P<number>[0-9]{1,3})[.):](?=[ \t]+\S)"
    rf"|(?P<quote>[{DOUBLE_QUOTES}]|`+)"
    r"|(?P<word>(?<!,)[0-9]{1,2}(?:,[0-9]{3})++(?![-\w,])"  # 48,211 stays whole, to be asked about
    rf"|(?:(?!https?://|{replies.OPENING})[^{_NOT_IN_WORD}])++)[,;]?",
    re.IGNORECASE,
)
# Each pair is something that Slack, a keyboard or an SDK writes, and a plainer form of it.
_REWRITES = [
    (re.compile(pattern, re.IGNORECASE | re.MULTILINE), plainer)
    for pattern, plainer in [
        (r"<(?:tel|mailto):[^<>|]*\|([^<>]*)>", r"\1"),
        # Zero-width spaces and long dashes occur within ids too, so they part only whole UUIDs.
        (rf"[\u200b\u2060](?={UUID.pattern})", " "),
        (rf"({UUID.pattern})[–—](?=[a-z]{{2}})", r"\1 "),
        (r"(?<![^\s*~(])_(\S[^\n]{0,200}?)_(?![^\s*~).,;:!?])", r"\1"),  # italics
        (r"(?<!\S)(id='[^'\n]{1,200}' (?!id=|label=|endpoint=)\w+=.*)", r"Printed(\1)"),  # pydantic
    ]
]
_LABEL_AT_END = re.compile(r"\s(?:--)?label=[^\t\n]{0,200}\s{0,9}\Z|\Z")
_BULLETED_UUID = re.compile(rf"(?:[0-9]{{1,3}}[.)]|[-_+]*)({UUID.pattern})[-_]*", re.IGNORECASE)
_ALTERS_PATH = re.compile(r"[/\\]|^\.\.$")


def tokenize(text: str, aliases: Spellings) -> list[Token]:
    """Cut text into tokens, none of which holds a pasted key. Of a table, only its jobs remain."""
    if len(text) > LONGEST_COMMAND:
        raise Mistake(
            f"That is too long: the limit is {LONGEST_COMMAND:,} characters, "
            f"and it has {len(text):,}."
        )
    text = decode_entities(text)
    for pattern, plainer in _REWRITES:
        text = pattern.sub(plainer, text)
    tokens = list(islice(_scan_with_table(hide_keys(visible(text)), aliases), _MOST_WORDS + 1))
    if len(tokens) > _MOST_WORDS:
        raise Mistake(
            f"That is too long: the limit is {_MOST_WORDS:,} words, and {MOST_JOBS} job ids."
        )
    return tokens


def mark_backends(tokens: list[Token], aliases: Spellings) -> list[Token]:
    """Replace each backend's name, of one word or several, with one BACKEND token."""
    marked, index = [], 0
    while index < len(tokens):
        found, length = tokens[index], 1
        if found.name == "backend":
            found = replace(found, kind=Kind.BACKEND, alias=aliases.require(found.text))
        following = tokens[index : index + _MOST_WORDS_IN_NAME]
        words = [*takewhile(lambda each: each.kind is Kind.WORD and len(each.text) < 65, following)]
        for count, last in enumerate(words, 1):
            name = " ".join(word.text for word in words[:count])
            if alias := aliases.named(name):
                found, length = Token(Kind.BACKEND, name, alias=alias, end=last.end), count
        marked.append(found)
        index += length
    return marked


def meaningful(tokens: list[Token]) -> list[Token]:
    return [token for token in tokens if token.kind not in (Kind.NOISE, Kind.KEY)]


def unwrap(word: str) -> str:
    """Take the brackets, markup and punctuation off both ends."""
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
        elif token.kind in (Kind.WORD, Kind.BACKEND, Kind.ID, Kind.JOB):
            words.append(echo(token.text))
    return " ".join(words) + (" …" if len(tokens) > _MOST_WORDS_RETYPED else "")


def _scan_with_table(text: str, aliases: Spellings) -> Iterator[Token]:
    if not re.search("[\t\n]", text) or text.count("\n") > _MOST_WORDS:
        yield from _scan(text, aliases)
        return
    start = _where_a_table_would_start(text, aliases)
    end = label.start() if (label := _LABEL_AT_END.search(text, start)) else len(text)
    table = read_table(text[start:end].strip(" ").replace("```", ""), aliases)
    for part in [text[:start], *table, text[end:]] if table else [text]:
        yield from _row_tokens(part, aliases) if isinstance(part, Row) else _scan(part, aliases)


def _where_a_table_would_start(text: str, aliases: Spellings) -> int:
    """The position after a command's own words, which share a line with a table's first cell."""
    first = islice(_scan(text, aliases), _MOST_WORDS_BEFORE_TABLE)
    spaced = takewhile(lambda token: text[token.end : token.end + 1] in " \n", first)
    end, wants_endpoint = 0, False
    for token in mark_backends([each for each in spaced if each.name != "backend"], aliases):
        is_opening = token.kind is Kind.MENTION or token.word in _OPENING_WORDS
        if token.is_filler and not is_opening:
            continue
        if token.alias or token.name or is_opening:
            end = token.end
            if token.alias or token.name == "endpoint":
                wants_endpoint = bool(token.alias and token.alias.placeholder)
        elif wants_endpoint and token.word and not is_uuid(token.text):
            end, wants_endpoint = token.end, False
        elif token.kind is not Kind.NOISE:
            break
    return end


def _row_tokens(row: Row, aliases: Spellings) -> Iterator[Token]:
    yield from _place_tokens(row.backend, row.endpoint, aliases)
    if "://" in row.id:
        yield from _scan(row.id, aliases)
    else:
        yield Token(Kind.ID, row.id, row.id)


def _place_tokens(backend: str, endpoint: str, aliases: Spellings) -> Iterator[Token]:
    """Tokens for the backend and endpoint that a row or reply gives beside its id."""
    if aliases.named(backend):
        yield Token(Kind.WORD, backend)
    if endpoint:
        yield Token(Kind.OPTION, endpoint, name="endpoint")


def _scan(text: str, aliases: Spellings) -> Iterator[Token]:
    position, quote, last_number = 0, "", 0
    while match := _TOKEN.search(text, position):
        position, raw = match.end(), match[0]
        tokens = [Token(Kind.NOISE, "", raw)]
        if match["word"]:
            tokens = list(_word_tokens(match["word"], raw, quote, aliases))
        elif number := match["number"]:
            starts_line = text[max(match.start() - 1, 0) : match.start()] in "\n"
            if starts_line or int(number) == last_number + 1:  # it numbers a list
                last_number = int(number)
            else:
                tokens = [Token(Kind.WORD, number, raw)]
        elif match["quote"]:
            quote, tokens = "" if quote else raw[0], []
        elif match["name"]:
            tokens = [_option_token(match, within_quotes=bool(quote))]
        elif match["reply"]:
            reply = replies.read_reply(text, match.start())
            position, tokens = reply.end, list(_reply_tokens(reply, aliases))
        elif match["mention"]:
            tokens = [Token(Kind.MENTION, raw, raw)]
        elif url := match["link"] or match["url"]:
            tokens = [_link_token(url, match["caption"] or "", aliases)]
        yield from (replace(token, end=position) for token in tokens)


def _word_tokens(typed: str, raw: str, quote: str, aliases: Spellings) -> Iterator[Token]:
    word = unwrap(undo_autocorrect(typed))
    name, *rest = re.split("[:=]", word, maxsplit=1)
    if rest and (aliases.named(name) or normalize(name) in (*COMMANDS, "watch")):  # `seedream:<id>`
        yield Token(Kind.WORD, name, name)
        word = rest[0]
    if HIDDEN in word:
        yield Token(Kind.KEY, HIDDEN)
    elif rest and normalize(name) in NOUNS:
        yield Token(Kind.ID, unwrap(rest[0]), raw) if rest[0] else Token(Kind.WORD, name, raw)
    elif listed := _BULLETED_UUID.fullmatch(word):
        yield Token(Kind.WORD, listed[1], raw, quote=quote)
    elif word.startswith("@"):
        yield Token(Kind.MENTION, word, raw)
    elif re.match(r"[^/]*\.[^/]*/", word) and key_in_link(word, aliases.catalog):
        yield _link_token(word, "", aliases)  # an address bar leaves out the scheme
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
    if name != "label":
        value = unwrap(undo_autocorrect(value.strip()))
    return Token(Kind.OPTION, value, raw, name)


def _link_token(typed: str, caption: str, aliases: Spellings) -> Token:
    url = unwrap(typed)
    if key := key_in_link(url, aliases.catalog):
        raw = key.id + typed.partition(key.id)[2].partition("?")[0]
        path = url.partition("?")[0]  # a query may hold a secret
        return Token(Kind.JOB, key.id, raw, key=key, url=path if key.id in path else "<link>")
    # An id copied from a web page brings its link along, and Slack makes a link of `fal.ai`.
    shown = unwrap(undo_autocorrect(caption).strip("` "))
    is_name = re.fullmatch(r"[-\w]+", shown) or aliases.named(shown)
    if (is_name and url.endswith(f"/{shown}")) or is_long_id(shown):
        return Token(Kind.WORD, shown, caption)
    return Token(Kind.LINK, url, url.partition("?")[0])


def _reply_tokens(reply: replies.PastedReply, aliases: Spellings) -> Iterator[Token]:
    fields = dict(reply.values)
    if not reply.ids:
        yield Token(Kind.REPLY, "\n".join(value for _, value in reply.values))
    elif aliases.named(backend := fields.get("backend", "")):
        endpoint = fields.get("endpoint") or fields.get("endpointid", "")
        yield from _place_tokens(backend, endpoint, aliases)
    urls = (value.strip("<>").partition("|")[0] for _, value in reply.values)
    links = (_link_token(url, "", aliases) for url in urls if url.startswith("http"))
    linked = {link.text: link for link in links if link.key}
    for job_id in reply.ids:
        if HIDDEN in job_id:
            yield Token(Kind.KEY, HIDDEN)
        else:
            yield linked.get(job_id) or Token(Kind.ID, job_id, job_id)
