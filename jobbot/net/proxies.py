"""Which proxy a request goes through, by HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY."""

from collections.abc import Mapping
from contextlib import suppress
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from yarl import URL

from jobbot.core.errors import NeedsAdmin
from jobbot.net.addresses import is_loopback


class Proxies:
    """The proxy settings, read from the environment unless given."""

    def __init__(self, settings: Mapping[str, str] | None = None) -> None:
        """`settings` holds HTTPS_PROXY under "https", NO_PROXY under "no", and so on."""
        self._settings = getproxies_environment() if settings is None else settings

    def for_link(self, scheme: str, host: str, port: int | None) -> str | None:
        """The proxy's URL, or None to connect directly. Raises NeedsAdmin for a malformed one."""
        proxy = self._settings.get(scheme) or self._settings.get("all")
        if not proxy or is_loopback(host):
            return None
        if proxy_bypass_environment(f"{host}:{port}" if port else host, self._settings):
            return None
        with suppress(ValueError):
            url = URL(proxy if "://" in proxy else f"http://{proxy}")
            # An @ after the host is the end of a password that was not escaped.
            if url.scheme in ("http", "https") and url.host and "@" not in str(url.relative()):
                return str(url)
        # The value is not quoted, since it may hold a password.
        raise NeedsAdmin("HTTPS_PROXY, HTTP_PROXY and ALL_PROXY must look like http://host:port.")

    def for_backend(self, scheme: str, host: str, port: int | None) -> str | None:
        """As `for_link`, but a backend at a name such as comfy.localhost is on this machine."""
        is_here = host.rstrip(".").endswith(".localhost")
        return None if is_here else self.for_link(scheme, host, port)
