"""Separates a traceback from its message, and cuts it down to the frames that its author wrote."""

import re
from itertools import dropwhile, groupby

from jobbot.core.snapshot import TRACEBACK_LENGTH
from jobbot.core.text import clip_middle, count

HEAD = "Traceback (most recent call last)"
_FRAME = re.compile(r'^(?= *File ")', re.MULTILINE)
_UNDERLINE = re.compile(r"\n *+[~^]++(?=\n|\Z)")  # on a phone it wraps, and points at nothing
_LIBRARY = re.compile(r' *File "[^"\n]*(-packages[/\\]|[/\\]lib[/\\]python|<frozen)')
# RunPod's SDK, Cog and ComfyUI call the user's code from these.
_RUNNER = re.compile(
    r' *File "[^"\n]*([/\\](runpod|cog)[/\\](serverless|server)[/\\]|\bexecution\.py")'
)
# How RunPod's SDK reports a generator's exception.
_SDK_WRAPPING = re.compile(r"\Ahandler: (.*?)\s*\ntraceback: (?=Traceback)", re.DOTALL)


def split(text: str) -> tuple[str, str]:
    """The message, with the exception's type if the text names one, and the traceback."""
    lead, head, frames = _SDK_WRAPPING.sub(r"\1\n", text.strip()).partition(HEAD)
    return led_by(exception_in(frames), lead.strip()), head + frames


def led_by(exception: str, message: str) -> str:
    """The exception and then the message, or just the one that contains the other."""
    both = exception if message in exception else f"{exception}\n{message}"
    return message if exception in message else both


def exception_in(traceback: str) -> str:
    """The lines that follow the last frame."""
    lines = _FRAME.split(traceback)[-1].splitlines()[1:]
    return "\n".join(dropwhile(lambda line: line.startswith(" "), lines)).strip()


def without_runner(traceback: str) -> str:
    """Drop the heading, the underlines, and the frames that only lead to the user's code."""
    head, *frames = _FRAME.split(_UNDERLINE.sub("", traceback))
    if not frames:
        return traceback
    own = list(dropwhile(_RUNNER.match, frames)) or frames[-1:]
    return (("" if head.startswith(HEAD) else head) + "".join(own)).rstrip()


def shortened(traceback: str) -> str:
    """Count the frames in libraries rather than show them, but for the last, which raised."""
    *frames, last = _FRAME.split(traceback)
    parts: list[str] = []
    for in_library, group in groupby(frames, lambda frame: bool(_LIBRARY.match(frame))):
        run = list(group)
        counted = f"  … {count(len(run), 'frame')} in libraries\n"
        parts += [counted] if in_library and run[1:] else run
    return clip_middle("".join([*parts, last]), TRACEBACK_LENGTH)
