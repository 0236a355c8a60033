"""What JOBBOT_DATABASE names: a SQLite file, a Postgres URL, or neither."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from jobbot.core.errors import NeedsAdmin

_NOT_A_FILE_NAME = re.compile(
    r"""["']?(
        [\w+.@-]{2,}:       # postgres:/host, sqlite:///file or host:5432, but not a drive's C:
        | :memory:
        | postgres\w*\W?//  # the colon is missing
        | //.*@             # the scheme is missing
        | (?![a-z]:[\\/]).*:.*@  # user:password@, after anything but a drive's C:
        | [\w ]+=           # a libpq string: host=db user=ada
        | \$                # a variable that nothing expanded
        | .*(://|password=)
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_HOST = r"(?:\[[\w:.%]+\]|[\w.%-]*)(?::\d{0,5})?"
_POSTGRES_URL = re.compile(
    rf"(?P<scheme>\w+://)(?P<user>.*@)?(?P<place>{_HOST}(?:,{_HOST})*(?:/[^/:@?]*)?)(?:\?.*)?"
)
_PASSWORD_IN_URL = re.compile(r"^(?:[^/@]*/+)?+[^:]*:(.*)@")
_PASSWORD_FIELD = re.compile(r"(?:password|pwd)\s*=\s*(?:'((?:\\.|[^'])*)'|([^\s&]+))", re.I)


def is_postgres(database: str) -> bool:
    return database.lower().startswith(("postgresql://", "postgres://"))


def sqlite_path(database: str) -> Path:
    """Raises NeedsAdmin for text that was not meant as a file's name."""
    path = Path(os.path.expanduser(database))  # noqa: PTH111 (Path's own raises for ~nobody)
    # An earlier release took any text for a file's name, and what it stored must still open.
    if _NOT_A_FILE_NAME.match(database) and not _holds_data(path):
        raise NeedsAdmin(
            "The database must be a file's path, such as ./jobbot.db, or a URL such as "
            "postgresql://user:password@host:5432/name. JOBBOT_DATABASE and copy-db take no "
            "other URL, libpq string, ${VARIABLE} or :memory:."
        )
    return path


def described(database: str) -> str:
    """The database's name for messages, without a user, a password or options."""
    if not is_postgres(database):
        return "the database file" if _NOT_A_FILE_NAME.match(database) else database
    # If it does not parse, any part of it may be the password.
    url = _POSTGRES_URL.fullmatch(_before_password_field(database))
    return url["scheme"] + url["place"] if url else "the Postgres URL"


def is_well_formed(database: str) -> bool:
    """Whether a driver will split the URL as we do, so that its errors cannot quote a password."""
    url = _POSTGRES_URL.fullmatch(_before_password_field(database))
    return url is not None and not re.search(r"[/?#@].*@", url["user"] or "")


def passwords_in(address: str) -> list[str]:
    """Each password in a URL or a libpq string, as written and as decoded."""
    if not _NOT_A_FILE_NAME.match(address):
        return []
    found = _PASSWORD_IN_URL.findall(_before_password_field(address))
    found += [quoted or bare for quoted, bare in _PASSWORD_FIELD.findall(address)]
    return list(dict.fromkeys(form for each in found if each for form in (each, unquote(each))))


def _before_password_field(address: str) -> str:
    """Cut off a password in the query, since an @ in it would seem to end the user's part."""
    return re.split(r"(?i)[?&;\s]\w*password=", address)[0]


def _holds_data(path: Path) -> bool:
    try:
        return path.is_file() and path.stat().st_size > 0
    except OSError:  # too long for a file's name
        return False
