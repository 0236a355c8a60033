"""A proxy that asks for a password, as teams put in front of ComfyUI."""

import base64
import contextlib
import http.server
import select
import socket
import threading
from urllib.parse import urlsplit

LOGIN = "artist:correct-horse-battery"


@contextlib.contextmanager
def password_proxy(server_url):
    """Gives its URL with the login in it, and each request's path and whether it was let in."""
    server, requests = urlsplit(server_url), []

    class Handler(http.server.BaseHTTPRequestHandler):
        rbufsize = 0  # so that a request's body is left to be relayed

        def do_GET(self):
            wanted = f"Basic {base64.b64encode(LOGIN.encode()).decode()}"
            requests.append((self.path, self.headers["Authorization"] == wanted))
            if self.headers["Authorization"] != wanted:
                self.send_error(401)
                return
            if "Upgrade" not in self.headers:
                del self.headers["Connection"]
                self.headers["Connection"] = "close"  # so that each request is checked
            head = [self.requestline, *map(": ".join, self.headers.items()), "", ""]
            address = server.hostname, server.port or 80
            with contextlib.suppress(ConnectionError), socket.create_connection(address) as onward:
                onward.sendall("\r\n".join(head).encode())
                _relay(self.connection, onward)

        do_POST = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://{LOGIN}@127.0.0.1:{proxy.server_port}", requests
        proxy.shutdown()


def _relay(one, other):
    while True:
        source, *_ = select.select([one, other], [], [])[0]
        if not (data := source.recv(65536)):
            return
        (other if source is one else one).sendall(data)
