"""Small pieces of wording shared by Slack and the terminal."""

from decimal import Decimal

SHORT_ID_LENGTH = 8


def short_id(job_id: str) -> str:
    return job_id if len(job_id) <= SHORT_ID_LENGTH + 4 else job_id[:SHORT_ID_LENGTH]


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1].rstrip() + "…"


def clip_start(text: str, most: int) -> str:
    return text if len(text) <= most else "…" + text[len(text) - most + 1 :].lstrip()


def clip_middle(text: str, most: int) -> str:
    """Keep the start and the end. A tool's output often ends with the cause of its failure."""
    if len(text) <= most:
        return text
    return text[: most // 3].rstrip() + " … " + text[len(text) - (most - most // 3 - 3) :].lstrip()


def one_line(text: str) -> str:
    return " ".join(text.split())


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def duration(seconds: float) -> str:
    """The two largest units: 0.4s, 48s, 1m 52s, 3h 5m, 7d."""
    if seconds < 9.95:
        return f"{max(seconds, 0):.1f}".removesuffix(".0") + "s"
    minutes, secs = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "d"), (hours, "h"), (minutes, "m"), (secs, "s")]
    first = next(index for index, (amount, _) in enumerate(parts) if amount)
    return " ".join(f"{amount}{unit}" for amount, unit in parts[first : first + 2] if amount)


def dollars(amount: float) -> str:
    """To the cent, or to three figures where cents are too coarse: $12.50, $0.027."""
    figures = Decimal(f"{amount:.3g}")
    return f"${amount:,.2f}" if figures >= 1 or figures == round(figures, 2) else f"${figures:f}"


def progress_bar(fraction: float, width: int = 12) -> str:
    filled = int(fraction * width)
    return "█" * filled + "░" * (width - filled)
