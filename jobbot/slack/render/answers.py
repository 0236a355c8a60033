"""Words the answers to commands and buttons about jobs. Only the person who asked sees them."""

from typing import Any

from jobbot.core.commands import MOST_JOBS
from jobbot.core.errors import Mistake
from jobbot.core.text import clip
from jobbot.slack.render.blocks import Draft, code, context, inline, literal, sections
from jobbot.slack.render.phrases import COMMAND, RenderContext, words

# The lines of `help` that follow the backends. Add a new command here.
OTHER_COMMANDS = {
    "list [state] [words]": "your jobs and this channel's, or a search",
    "unwatch <id>": "stop watching; the job goes on",
    "cancel <id>": "cancel the job on its backend",
    "retry <id>": "run a failed job again",
    "subscribe [backend] [failed|succeeded|stuck|all]": "alert this channel; also takes "
    "endpoint=, label= and mention=",
    "subscriptions": "what this channel hears; unsubscribe removes it",
    "mute 2h": "hold alerts back, until then or until unmute",
    "digest 09:00": "a daily summary here; stats gives one now",
}


def private(draft: Draft) -> dict[str, object]:
    """The body for a response URL. It says not to replace the message that holds the button."""
    return {"text": draft.text, "blocks": draft.blocks, "replace_original": False}


def for_command(draft: Draft, *, for_all: bool) -> dict[str, Any]:
    """The body that answers a slash command, in its ack or through its response URL."""
    audience = "in_channel" if for_all else "ephemeral"
    return {"text": draft.text, "blocks": draft.blocks, "response_type": audience}


def mistake(error: Mistake) -> Draft:
    cause = inline(error.cause, 600)
    example = code(clip(f"{COMMAND} {error.example}", 1000)) if error.example else []
    return Draft(cause, sections([cause]) + example + context(inline(error.hint, 1500)))


def help_(ctx: RenderContext) -> Draft:
    lines = ["*Give me a job, and I'll follow it to its result or its error.*"]
    off: dict[str, list[str]] = {}
    for each in ctx.backends.aliases:
        if variable := ctx.backends.missing_variable(each.backend):
            off.setdefault(variable, []).append(each.word)
        else:
            lines.append(_usage(words(each.word, each.placeholder, "<id>"), each.summary))
    more = [_usage(form, meaning) for form, meaning in OTHER_COMMANDS.items()]
    tips = (
        f'Give up to {MOST_JOBS} ids for one batch, and add `label="…"` to name it. '
        "A status URL, a curl line, a submit reply or a bare id works too. "
        "In a thread, mention me with the same words."
    )
    turned_off = [f"{inline(', '.join(names))} (set {inline(name)})" for name, names in off.items()]
    blocks = sections(lines) + sections(more) + context(tips)
    if turned_off:
        blocks += context("Turned off: " + turned_off[0], *turned_off[1:])
    return Draft(f"How to use {COMMAND}", blocks)


def _usage(form: str, meaning: str) -> str:
    return f"{literal(f'{COMMAND} {form}')}  {inline(meaning)}"
