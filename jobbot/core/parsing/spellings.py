"""The words that name backends."""

from dataclasses import replace

from jobbot.core.commands import Catalog, Spelling
from jobbot.core.errors import Mistake
from jobbot.core.parsing.cleaning import echo
from jobbot.core.parsing.tokens import Kind, Token
from jobbot.core.parsing.vocabulary import fold, nearest, site_name

_MOST_WORDS_IN_NAME = 3


class Spellings:
    """A catalog's spellings, looked up however they were typed."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.all = tuple(catalog.spellings)
        self._exact = {spelling.word.lower(): spelling for spelling in self.all}
        self._folded = {fold(spelling.word): spelling for spelling in reversed(self.all)}
        self._by_endpoint = {
            spelling.endpoint: replace(spelling, fallback="")
            for spelling in self.all
            if spelling.endpoint
        }

    def named(self, word: str) -> Spelling | None:
        # Exact forms first, since two spellings may differ only by an underscore.
        lower = word.lower()
        return (
            self._exact.get(lower)
            or self._exact.get(lower.replace("-", "_").replace(" ", "_"))
            or self._folded.get(fold(word))
            or self._by_endpoint.get(lower)
            or self._exact.get(site_name(word))
        )

    def mark(self, tokens: list[Token]) -> list[Token | Spelling]:
        """The tokens, with each backend's name, of one word or several, as its spelling."""
        marked: list[Token | Spelling] = []
        index = 0
        while index < len(tokens):
            item, length = self._at(tokens[index : index + _MOST_WORDS_IN_NAME])
            marked.append(item)
            index += length
        return marked

    def _at(self, tokens: list[Token]) -> tuple[Token | Spelling, int]:
        found: tuple[Token | Spelling, int] = (tokens[0], 1)
        if tokens[0].name == "backend":
            return self.require(tokens[0].text), 1
        name = ""
        for length, token in enumerate(tokens, 1):
            if token.kind is not Kind.WORD or len(token.text) > 64:
                break
            name = f"{name} {token.text}".lstrip()
            if spelling := self.named(name):
                found = (spelling, length)
        return found

    def require(self, word: str) -> Spelling:
        if spelling := self.named(word):
            return spelling
        guess = nearest(word, self._exact)
        raise Mistake(
            f'There is no backend called "{echo(word)}".'
            + (f' Did you mean "{guess}"?' if guess else ""),
            hint=self.hint(),
            field="backend",
        )

    def is_on(self, spelling: Spelling) -> bool:
        return self.catalog.missing_variable(spelling.backend) is None

    def with_fallback(self, spelling: Spelling) -> list[Spelling]:
        fallback = self._exact.get(spelling.fallback.lower())
        return [spelling, fallback] if fallback else [spelling]

    def usable(self, spelling: Spelling) -> list[Spelling]:
        """Whichever of it and its fallback are on, best first. A Mistake if neither is."""
        choices = self.with_fallback(spelling)
        if on := [choice for choice in choices if self.is_on(choice)]:
            return on
        missing = (self.catalog.missing_variable(choice.backend) or "" for choice in choices)
        raise Mistake(
            f"{spelling.word} is off here, because {' or '.join(dict.fromkeys(missing))} "
            "has to be set first.",
            hint="Whoever runs jobbot can set that and restart it.",
            field="backend",
        )

    def merge(self, first: Spelling, second: Spelling) -> Spelling | None:
        """The one thing that two names mean together, as `stream seedream` does, or None."""
        for vendor, product in ((first, second), (second, first)):
            for choice in self.with_fallback(product):
                if choice.backend != vendor.backend:
                    continue
                if choice.endpoint == vendor.endpoint or not choice.endpoint:
                    return replace(vendor, streams=vendor.streams or choice.streams)
                if vendor.placeholder:
                    return replace(choice, streams=vendor.streams, fallback="")
        return None

    def hint(self) -> str:
        words = sorted(spelling.word for spelling in self.all if self.is_on(spelling))
        return f"Backends here: {', '.join(words)}." if words else "No backend is on here."

    def form(self, job_id: str = "<id>") -> str:
        """A command to copy, for when nothing says which backend was meant."""
        on = [spelling for spelling in self.all if self.is_on(spelling)]
        return form_of((on or self.all)[0], job_id=job_id) if self.all else ""


def form_of(spelling: Spelling, endpoint: str = "", job_id: str = "<id>") -> str:
    endpoint = (endpoint or spelling.placeholder) if spelling.placeholder else ""
    return " ".join(filter(None, [spelling.word, endpoint, job_id]))
