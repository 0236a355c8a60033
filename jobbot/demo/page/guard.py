"""Keep other sites that are open in the same browser from using the demo's server."""

from aiohttp import web
from aiohttp.typedefs import Handler

_OWN_HOSTS = ("127.0.0.1", "localhost")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self' http://127.0.0.1:*; media-src 'self'; "  # the stand-ins' pictures
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


@web.middleware
async def refuse_other_sites(request: web.Request, handler: Handler) -> web.StreamResponse:
    # A site can point its own name at this address, and is then its own origin: check the name.
    if request.host.partition(":")[0] not in _OWN_HOSTS:
        raise web.HTTPForbidden(text="Open the demo at 127.0.0.1 or localhost.")
    own_origin = f"http://{request.host}"
    if request.headers.get("Origin", own_origin) != own_origin:
        raise web.HTTPForbidden(text="The demo takes requests from its own page only.")
    return await handler(request)


async def add_security_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
