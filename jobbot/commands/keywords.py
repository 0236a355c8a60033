"""Knows the words that name a backend or a command, and the URLs that name a job."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urldefrag

from jobbot.commands.cleaning import HIDDEN, echo, undo_autocorrect
from jobbot.core.commands import BackendAlias, Catalog
from jobbot.core.errors import Mistake
from jobbot.core.names import nearest, normalize
from jobbot.core.snapshot import JobKey

_SITE = re.compile(r"(?:www\.)?([\w-]+)\.(?:ai|com|io|cloud|run)")  # as in fal.ai


class Keywords:
    """The backends' aliases, found however they are typed, and the commands' names."""

    def __init__(self, catalog: Catalog, commands: Collection[str] = ()) -> None:
        self.catalog, self.commands = catalog, commands
        self.aliases = tuple(catalog.aliases)
        self.on = [each for each in self.aliases if not catalog.missing_variable(each.backend)]
        words = ", ".join(sorted(alias.word for alias in self.on))
        self.backends_hint = f"Backends here: {words}." if words else "No backend is on here."
        self._exact = {a.endpoint: replace(a, fallback="") for a in self.aliases if a.endpoint}
        self._exact |= {alias.word.lower(): alias for alias in self.aliases}
        self._normalized = {normalize(alias.word): alias for alias in reversed(self.aliases)}

    def alias(self, word: str) -> BackendAlias | None:
        # Exact forms first, since two aliases may differ only by an underscore.
        lower = word.lower()
        return (
            self._exact.get(lower)
            or self._exact.get(lower.replace("-", "_").replace(" ", "_"))
            or self._normalized.get(normalize(word))
            or self._exact.get(site[1] if (site := _SITE.fullmatch(lower)) else "")
        )

    def require(self, word: str) -> BackendAlias:
        if alias := self.alias(word):
            return alias
        cause = f'There is no backend called "{echo(word)}".'
        if guess := nearest(word, self._exact):
            cause += f' Did you mean "{guess}"?'
        raise Mistake(cause, hint=self.backends_hint, field="backend")

    def with_fallback(self, alias: BackendAlias) -> list[BackendAlias]:
        fallback = self._exact.get(alias.fallback.lower())
        return [alias, fallback] if fallback else [alias]

    def usable(self, alias: BackendAlias) -> list[BackendAlias]:
        """Those of an alias and its fallback that are on, best first. A Mistake if neither is."""
        missing = {a: self.catalog.missing_variable(a.backend) for a in self.with_fallback(alias)}
        if on := [each for each, variable in missing.items() if not variable]:
            return on
        variables = " or ".join(dict.fromkeys(filter(None, missing.values())))
        cause = f"{alias.word} is off here, because {variables} has to be set first."
        raise Mistake(
            cause, hint="Whoever runs jobbot can set that and restart it.", field="backend"
        )

    def merge(self, first: BackendAlias, second: BackendAlias) -> BackendAlias | None:
        """The alias that two mean together, as `stream seedream` does. None if they conflict."""
        for vendor, product in ((first, second), (second, first)):
            for choice in self.with_fallback(product):
                if choice.backend != vendor.backend:
                    continue
                if choice.endpoint == vendor.endpoint or not choice.endpoint:
                    return replace(vendor, streams=vendor.streams or choice.streams)
                if vendor.placeholder:
                    return replace(choice, streams=vendor.streams, fallback="")
        return None

    def example(self, job_id: str = "<id>") -> str:
        """A command to copy, for when nothing says which backend was meant."""
        return (self.on or self.aliases)[0].example(job_id=job_id) if self.aliases else ""

    def key_in_link(self, url: str) -> JobKey | None:
        """The job that a pasted URL names. The URL is never fetched."""
        with suppress(ValueError, Mistake):
            url = urldefrag(undo_autocorrect(url if "://" in url else f"https://{url}")).url
            if HIDDEN not in url.partition("?")[0]:
                return self.catalog.key_in_url(url)
        return None
