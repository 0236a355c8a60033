"""Cuts text into tokens, taking off the quotes, markup and punctuation around each."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, takewhile
from xml.sax.saxutils import unescape

from jobbot.commands import cleaning, replies
from jobbot.commands.cleaning import DASHES, DOUBLE_QUOTES, HIDDEN, SINGLE_QUOTES, undo_autocorrect
from jobbot.commands.keywords import Keywords
from jobbot.commands.tables import Row, read_table
from jobbot.commands.tokens import OPTIONS, Kind, Token, mark_backends
from jobbot.commands.vocabulary import NOUNS, PREAMBLE, UUID, is_long_id, is_uuid
from jobbot.core.commands import MOST_JOBS
from jobbot.core.errors import Mistake
from jobbot.core.names import normalize

LONGEST_COMMAND = 150_000  # 500 status URLs, each of which Slack may send twice as <url|url>
_MOST_WORDS = 10_000  # 20 for each job; keeps the slowest parse to a fraction of a second
_MOST_WORDS_BEFORE_TABLE = 12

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
    # An option: label=x, label:"x y" or --label x.
    rf"[*_~(]{{0,3}}(?P<flag>--|[{DASHES}])?(?P<name>{'|'.join(OPTIONS)})(?: ?=|:|(?(flag) |(?!)))"
    rf"(?: ?(?P<quoted>{_QUOTED})| ?(?![a-z]+=)(?P<value>(?<=state=)\S+|[^\s,;]+)|)"
    # The start of pasted JSON, which `replies` reads to its end.
    rf"|(?P<reply>{replies.OPENING})"
    # Slack writes mentions and links in angle brackets.
    r"|(?P<mention><[@!#][^<>]*>)"
    r"|<(?P<link>https?://[^\s<>|]+)(?:\|(?P<caption>[^<>]*))?>"
    rf"|(?P<url>https?://(?:[^{_NOT_IN_WORD}{SINGLE_QUOTES}|]|[,;](?![\s,;]|https?:))+)"
    # A code fence's language, an emoji, or a Markdown link's caption.
    r"|(?P<noise>```(?:json|bash|sh|shell|console|text|txt|csv)\n|:[a-z0-9_+-]{1,40}:(?!\w)"
    r"|\[[^][]{0,200}\]\((?=https?://))"
    # What may be an item's number in a list.
    r"|\(?(?P<number>[0-9]{1,3})[.):](?=[ \t]+\S)"
    rf"|(?P<quote>[{DOUBLE_QUOTES}]|`+)"
    # A word, with any dots after it that show it was cut short.
    # A number such as 48,211 or 1,7E14 stays whole, to be asked about.
    r"|(?P<word>(?<!,)[0-9]{1,2}(?:(?:,[0-9]{3})++|,[0-9]++E\+?[0-9]++)(?![-\w,])"
    rf"|(?:(?!https?://|{replies.OPENING})[^{_NOT_IN_WORD}])++)(?: (?:…|\.\.+)(?!\S))?[,;]?",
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
_LABEL_AT_END = re.compile(r"\s(?:--)?label=[^\t\n]{0,200}\s{0,9}\Z")
_BULLETED_UUID = re.compile(rf"(?:[0-9]{{1,3}}[.)]|[-_+]*)({UUID.pattern})[-_]*", re.IGNORECASE)
_ALTERS_PATH = re.compile(r"[/\\]|^\.\.$")


def tokenize(text: str, keywords: Keywords) -> list[Token]:
    """Cut text into tokens, none of which holds a pasted key. Of a table, only its jobs remain."""
    too_long = "That is too long: the limit is"
    if len(text) > LONGEST_COMMAND:
        raise Mistake(f"{too_long} {LONGEST_COMMAND:,} characters, and it has {len(text):,}.")
    text = unescape(text)  # Slack escapes the same three characters as XML
    for pattern, plainer in _REWRITES:
        text = pattern.sub(plainer, text)
    text = cleaning.hide_keys(cleaning.visible(text))
    tokens = list(islice(_scan_with_table(text, keywords), _MOST_WORDS + 1))
    if len(tokens) > _MOST_WORDS:
        raise Mistake(f"{too_long} {_MOST_WORDS:,} words, and {MOST_JOBS} job ids.")
    return tokens


def unwrap(word: str) -> str:
    """Take the brackets, markup and punctuation off both ends."""
    word = word.lstrip(_OPENERS)
    bare = word.rstrip(_CLOSERS)
    # The dots of `abc/..` are no full stop, and without them it might pass for `abc`.
    return word if bare.endswith("/") and word[len(bare) :].startswith("..") else bare


def _scan_with_table(text: str, keywords: Keywords) -> Iterator[Token]:
    parts: list[Row | str] = [text]
    if re.search("[\t\n]", text) and text.count("\n") <= _MOST_WORDS:
        start = _where_a_table_would_start(text, keywords)
        end = label.start() if (label := _LABEL_AT_END.search(text, start)) else len(text)
        if table := read_table(text[start:end].strip(" ").replace("```", ""), keywords):
            parts = [text[:start], *table, text[end:]]
    for part in parts:
        if isinstance(part, str):
            yield from _scan(part, keywords)
        else:
            yield from _place_tokens(part.backend, part.endpoint, keywords)
            is_link = "://" in part.id
            yield from _scan(part.id, keywords) if is_link else [Token(Kind.ID, part.id, part.id)]


def _where_a_table_would_start(text: str, keywords: Keywords) -> int:
    """The position after a command's own words, which share a line with a table's first cell."""
    first = islice(_scan(text, keywords), _MOST_WORDS_BEFORE_TABLE)
    spaced = takewhile(lambda token: text[token.end : token.end + 1] in " \n", first)
    opening = {*PREAMBLE, *keywords.commands} - {"status"}  # which is more often a heading
    end, wants_endpoint = 0, False
    for token in mark_backends([each for each in spaced if each.name != "backend"], keywords):
        is_opening = token.kind is Kind.MENTION or token.word in opening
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


def _place_tokens(backend: str, endpoint: str, keywords: Keywords) -> Iterator[Token]:
    """Tokens for the backend and endpoint that a row or reply gives beside its id."""
    if keywords.alias(backend):
        yield Token(Kind.WORD, backend)
    if endpoint:
        yield Token(Kind.OPTION, endpoint, name="endpoint")


def _scan(text: str, keywords: Keywords) -> Iterator[Token]:
    position, quote, last_number = 0, "", 0
    while match := _TOKEN.search(text, position):
        position, raw = match.end(), match[0]
        tokens = [Token(Kind.NOISE, "", raw)]
        if match["word"]:
            tokens = list(_word_tokens(match["word"], raw, quote, keywords))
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
            position, tokens = reply.end, list(_reply_tokens(reply, keywords))
        elif match["mention"]:
            tokens = [Token(Kind.MENTION, raw, raw)]
        elif url := match["link"] or match["url"]:
            tokens = [_link_token(url, match["caption"] or "", keywords)]
        yield from (replace(token, end=position) for token in tokens)


def _word_tokens(typed: str, raw: str, quote: str, keywords: Keywords) -> Iterator[Token]:
    word = unwrap(undo_autocorrect(typed))
    name, *rest = re.split("[:=]", word, maxsplit=1)
    if rest and (keywords.alias(name) or normalize(name) in (*keywords.commands, "watch")):
        yield Token(Kind.WORD, name, name)  # as in `seedream:<id>`
        word = rest[0]
    if HIDDEN in word:
        yield Token(Kind.KEY, HIDDEN)
    elif rest and normalize(name) in NOUNS:
        yield Token(Kind.ID, unwrap(rest[0]), raw) if rest[0] else Token(Kind.WORD, name, raw)
    elif listed := _BULLETED_UUID.fullmatch(word):
        yield Token(Kind.WORD, listed[1], raw, quote=quote)
    elif word.startswith("@"):
        yield Token(Kind.MENTION, word, raw, quote=quote)
    elif re.match(r"[^/]*\.[^/]*/", word) and keywords.key_in_link(word):
        yield _link_token(word, "", keywords)  # an address bar leaves out the scheme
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


def _link_token(typed: str, caption: str, keywords: Keywords) -> Token:
    url = unwrap(typed)
    if key := keywords.key_in_link(url):
        raw = key.id + typed.partition(key.id)[2].partition("?")[0]
        path = url.partition("?")[0]  # a query may hold a secret
        return Token(Kind.JOB, key.id, raw, key=key, url=path if key.id in path else "<link>")
    # An id copied from a web page brings its link along, and Slack makes a link of `fal.ai`.
    shown = unwrap(undo_autocorrect(caption).strip("` "))
    is_name = re.fullmatch(r"[-\w]+", shown) or keywords.alias(shown)
    if (is_name and url.endswith(f"/{shown}")) or is_long_id(shown):
        return Token(Kind.WORD, shown, caption)
    return Token(Kind.LINK, url, url.partition("?")[0])


def _reply_tokens(reply: replies.PastedReply, keywords: Keywords) -> Iterator[Token]:
    fields = dict(reply.values)
    if not reply.ids:
        yield Token(Kind.REPLY, "\n".join(value for _, value in reply.values))
    elif keywords.alias(backend := fields.get("backend", "")):
        endpoint = fields.get("endpoint") or fields.get("endpointid", "")
        yield from _place_tokens(backend, endpoint, keywords)
    urls = (value.strip("<>").partition("|")[0] for _, value in reply.values)
    links = (_link_token(url, "", keywords) for url in urls if url.startswith("http"))
    linked = {link.text: link for link in links if link.key}
    for job_id in reply.ids:
        if HIDDEN not in job_id:
            yield linked.get(job_id) or Token(Kind.ID, job_id, job_id, warning=reply.warning)
