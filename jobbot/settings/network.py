"""Proxy and certificate variables, which libraries read from `os.environ` themselves."""

import os
import ssl
from pathlib import Path

from jobbot.core.errors import NeedsAdmin
from jobbot.settings.environment import Environment
from jobbot.store.drivers.location import passwords_in

_PROXIES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY")
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR")
VARIABLES = (*_CERTIFICATES, *_PROXIES, *map(str.lower, _PROXIES))


def export(environment: Environment) -> None:
    """Copy them from `.env`. Raises NeedsAdmin if the certificate file cannot be used."""
    # Libraries prefer https_proxy to HTTPS_PROXY, so an exported one must win in either case.
    exported = {name.upper() for name in environment.exported if name in VARIABLES}
    for name, value in environment.saved.items():
        if name in VARIABLES and name.upper() not in exported:
            os.environ[name] = os.path.expanduser(value)  # noqa: PTH111 (Path would alter a URL)
    if path := os.environ.get("SSL_CERT_FILE"):
        _check_certificates(Path(path))


def proxy_passwords(environment: Environment) -> tuple[str, ...]:
    urls = (environment.values.get(name, "") for name in VARIABLES)
    return tuple(password for url in urls for password in passwords_in(url))


def _check_certificates(path: Path) -> None:
    try:
        ssl.create_default_context(cafile=path)
    except OSError as error:
        reason = "it is not in PEM format" if isinstance(error, ssl.SSLError) else error.strerror
        raise NeedsAdmin(
            f"SSL_CERT_FILE names a file that cannot be used ({reason}). Set it to the path of "
            "a file with -----BEGIN CERTIFICATE----- lines, or unset it."
        ) from None
