"""When to poll next."""

GRACE = 15.0  # a new id may be unknown to its backend for a moment
LONGEST_GAP = 15.0


def back_off(age: float) -> float:
    """Seconds until the next poll of a job that we have followed for `age` seconds."""
    return min(max(0.4 * age, 1), LONGEST_GAP)


def after_failures(failures: int, longest: float = LONGEST_GAP) -> float:
    return min(2.0 ** min(failures - 1, 20), longest)
