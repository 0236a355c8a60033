"""What an audit finds."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from bench.chaos.truth import Job
from jobbot.testing.slack import Message


class Kind(StrEnum):
    ENDING = "endings"
    CARD = "cards"
    ALERT = "alerts"
    PICTURE = "pictures"


class Flaw(StrEnum):
    LOST = "lost"
    DOUBLED = "doubled"
    UNTRUE = "untrue"


@dataclass(frozen=True)
class Violation:
    kind: Kind
    flaw: Flaw
    why: str
    jobs: list[Job]
    shown: list[Message]


@dataclass
class Findings:
    owed: Counter[Kind] = field(default_factory=Counter)
    withdrawn: Counter[Kind] = field(default_factory=Counter)  # duplicates that the bot deleted
    unverifiable: int = 0  # endings sent again, the bot having been removed before it could look
    longest_duplicate: float = 0
    endings_shown: int = 0
    endings_folded: int = 0
    expiries: int = 0
    violations: list[Violation] = field(default_factory=list)

    def add(
        self, kind: Kind, flaw: Flaw, why: str, jobs: Iterable[Job], shown: Iterable[Message]
    ) -> None:
        self.violations.append(Violation(kind, flaw, why, list(jobs), list(shown)))

    def count(self, kind: Kind, flaw: Flaw) -> int:
        return sum(each.kind is kind and each.flaw is flaw for each in self.violations)
