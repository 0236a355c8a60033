"""Notice a secret that was written into the file, which is made to be shared and committed."""

import re

from jobbot.backends.configured.tables import Table
from jobbot.core.key_prefixes import KEY_PREFIXES
from jobbot.core.names import normalize

_SECRET_NAME = re.compile(
    r"^x?(key|auth)$|(api|access|client|secret|subscription|auth)key$"
    r"|(authorization|token|secret|password|cookie)$"
)
_NAMED_VALUE = re.compile(r'[?&]([\w-]+)=([^&]+)|"([\w-]+)"\s*:\s*"([^"]+)"')
_KEY_BY_SHAPE = re.compile(
    rf"(?<![\w-])({'|'.join(KEY_PREFIXES)}|Bearer )[\w.-]{{16,}}"
    r"|://[^/?#{]*@"
)


def refuse_written_secret(table: Table, key: str, text: str) -> None:
    """`key` is also the name under which the text is sent."""
    named = [(key, text), *((a or c, b or d) for a, b, c, d in _NAMED_VALUE.findall(text))]
    if _KEY_BY_SHAPE.search(text) or any(_is_secret(name, value) for name, value in named):
        raise table.mistake(
            key,
            "seems to hold a secret. Write ${SOME_API_KEY} in its place, "
            "and set that variable in the environment or in .env.",
        )


def _is_secret(name: str, value: str) -> bool:
    return bool(_SECRET_NAME.search(normalize(name)) and value) and "{" not in value
