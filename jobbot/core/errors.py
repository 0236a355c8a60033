"""Errors, named for what the caller does next. A failed job is a result, not an error."""


class Mistake(Exception):
    """A person asked for something that cannot be done. Tell them, privately.

    `example` holds the words of a command that would work, without `/jobstatus`.
    In `hint`, backticks set a command as code.
    `field` names the part at fault, for callers that send parts: backend, endpoint, job_ids, label.
    """

    def __init__(self, cause: str, *, example: str = "", hint: str = "", field: str = "") -> None:
        super().__init__(cause)
        self.cause, self.example, self.hint, self.field = cause, example, hint, field


class TryLater(Exception):
    """No usable answer came, which says nothing about the job. Ask again.

    `after` is the wait that the other side asked for, in seconds.
    `unsent` is set when the request certainly had no effect there.
    """

    def __init__(self, reason: str, *, after: float | None = None, unsent: bool = False) -> None:
        super().__init__(reason)
        self.after, self.unsent = after, unsent


class Unreadable(TryLater):
    """The backend's reply was too large to read. It is likely to do so again."""


class NeedsAdmin(Exception):
    """A key or setting is wrong. The text is one line that says how to mend it."""


class GiveUp(Exception):
    """The other side said no, and will say so again. The text is the reason."""


class StoreUnavailable(Exception):
    """The disk is full, or the database is locked or out of reach. Do the work again later."""


class CommitInDoubt(StoreUnavailable):
    """The database did not confirm a commit, and may have made it. Claim neither."""
