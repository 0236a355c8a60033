"""The names that an account has given its endpoints. Keys hold ids, so a rename is harmless."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping

from jobbot.core.text import clip, one_line

LONGEST_SHOWN = 60
_WORD = re.compile(r"[^\W_](?:[^\s,;]*[^\W_])?")  # without the punctuation at its ends


class EndpointNames:
    """Each backend's names, as last listed. An empty `backend` stands for any."""

    def __init__(self) -> None:
        self._names: dict[str, dict[str, str]] = {}  # by backend, then id
        self._ids: dict[str, dict[str, list[str]]] = {}  # by backend, then comparable name
        self.misses = Counter[str]()  # by backend: the words that were neither id nor name

    def learn(self, backend: str, names: Mapping[str, str]) -> None:
        """Replace a backend's names, which are given by id."""
        ids = defaultdict[str, list[str]](list)
        for endpoint, name in sorted(names.items()):
            if comparable := _comparable(name):
                ids[comparable].append(endpoint)
        self._names[backend], self._ids[backend] = dict(names), dict(ids)

    def shown(self, backend: str, endpoint: str) -> str:
        """The endpoint's name, or else its id. A name that two share is followed by the id."""
        for each, names in self._names.items():
            if backend in ("", each) and (name := one_line(names.get(endpoint, ""))):
                is_shared = len(self.called(each, name)) > 1
                return clip(name, LONGEST_SHOWN) + (f" ({endpoint})" if is_shared else "")
        return endpoint

    def called(self, backend: str, name: str) -> list[tuple[str, str]]:
        """The backend and id of each endpoint with this name, in any case."""
        name = _comparable(name)
        return [
            (each, endpoint)
            for each, ids in self._ids.items()
            if backend in ("", each)
            for endpoint in ids.get(name, ())
        ]

    def meant_by(self, backend: str, word: str) -> list[tuple[str, str]]:
        """Like `called`, but an id wins over a name, and an unknown word counts as a miss."""
        self.note_if_unknown(backend, word)
        return [] if self._is_id(backend, word) else self.called(backend, word)

    def note_if_unknown(self, backend: str, word: str) -> None:
        """Count a miss, which has the names listed again."""
        self.misses[backend] += not (self._is_id(backend, word) or self.called(backend, word))

    def most_words(self, backend: str) -> int:
        """How many words the backend's longest name has."""
        return max((name.count(" ") + 1 for name in self._ids.get(backend, ())), default=0)

    def containing(self, word: str) -> list[str]:
        """The ids of the endpoints whose names contain the word, for a search."""
        named = (pair for names in self._names.values() for pair in names.items())
        return [endpoint for endpoint, name in named if word.lower() in name.lower()]

    def _is_id(self, backend: str, word: str) -> bool:
        return any(word in names for each, names in self._names.items() if backend in ("", each))


def _comparable(name: str) -> str:
    # Hyphens stay, so that "Qwen Image" does not take over the public endpoint qwen-image.
    return " ".join(_WORD.findall(name.casefold()))
