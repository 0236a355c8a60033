"""Words the answers to commands and buttons about jobs. Only the person who asked sees them."""

import re
from typing import Any

from jobbot.core.commands import MOST_JOBS
from jobbot.core.errors import Mistake
from jobbot.core.text import clip
from jobbot.slack.render.blocks import Draft, code, context, inline, literal, sections, within
from jobbot.slack.render.phrases import COMMAND, IN_THREAD, RenderContext, words

# The lines of `help` that follow the backends. Add a new command here.
OTHER_COMMANDS = {
    "list [state] [mine] [@person] [today] [words]": "your jobs and this channel's, or a search",
    "unwatch <id>": "stop watching; the job goes on",
    "cancel <id>": "cancel the job on its backend",
    "retry <id>": "run a failed job again",
    "queue [backend] [endpoint]": "what is running and waiting there",
    "feed <backend> [endpoint or model]": "watch every job there, with no ids (admins); feed "
    "lists them, and feed off stops them",
    "subscribe [backend] [failed|succeeded|stuck|all]": "alert this channel; also takes "
    "endpoint=, label= and mention=",
    "subscriptions": "what this channel hears; unsubscribe removes it",
    "mute 2h": "hold alerts back, until then or until unmute",
    "digest 09:00": "a daily summary here; stats gives one now",
}


def private(draft: Draft) -> dict[str, Any]:
    """The body for a response URL. Unless told not to, Slack replaces the button's message."""
    return {"text": draft.text, "blocks": draft.blocks, "replace_original": draft.replaces}


def for_command(draft: Draft, *, for_all: bool) -> dict[str, Any]:
    """The body that answers a slash command, in its ack or through its response URL."""
    audience = "in_channel" if for_all else "ephemeral"
    return {"text": draft.text, "blocks": draft.blocks, "response_type": audience}


def mistake(ctx: RenderContext, error: Mistake) -> Draft:
    cause = inline(error.cause, 600)
    example = code(clip(f"{ctx.command} {error.example}", 1000)) if error.example else []
    return Draft(cause, sections([cause]) + example + context(_hint(ctx, error.hint)))


def help_(ctx: RenderContext) -> Draft:
    lines = ["*Give me a job, and I'll follow it to its result or its error.*"]
    off: dict[str, list[str]] = {}
    for each in ctx.backends.aliases:
        if variable := ctx.backends.missing_variable(each.backend):
            off.setdefault(variable, []).append(each.word)
        else:
            lines.append(_usage(ctx, words(each.word, each.placeholder, "<id>"), each.summary))
    more = [_usage(ctx, form, meaning) for form, meaning in OTHER_COMMANDS.items()]
    tips = (
        f'Give up to {MOST_JOBS} ids for one batch, and add `label="…"` to name it. '
        "A status URL, a curl line, a submit reply or a bare id works too. "
        f"In a thread, write `{IN_THREAD}` and the same words, or `{IN_THREAD} watch this` for the "
        "ids in its first message."
    )
    turned_off = [f"{inline(', '.join(names))} (set {inline(name)})" for name, names in off.items()]
    blocks = sections(lines) + sections(more) + context(tips)
    if turned_off:
        blocks += context("Turned off: " + turned_off[0], *turned_off[1:])
    return Draft(f"How to use {COMMAND}", blocks)


def _hint(ctx: RenderContext, hint: str) -> str:
    """Set what stands between backticks as code, and its command in the form that works here."""
    parts = [
        literal(re.sub(f"^{COMMAND}", ctx.command, part), 600) if index % 2 else inline(part, 1500)
        for index, part in enumerate(re.split("`([^`]+)`", hint))
    ]
    return re.sub(r"(?<=`) (?=[.,;:])", "", words(*within(2000, parts)))


def _usage(ctx: RenderContext, form: str, meaning: str) -> str:
    return f"{literal(f'{ctx.command} {form}')}  {inline(meaning)}"
