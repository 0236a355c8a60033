import socket

import pytest

from jobbot.cli.demo import choose_port
from jobbot.core.errors import NeedsAdmin


def test_the_usual_port_gives_way_but_a_chosen_one_does_not():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert choose_port(None, usual=port) == 0
        with pytest.raises(NeedsAdmin, match=f"Port {port} is taken.*--port"):
            choose_port(port)
    assert choose_port(None, usual=port) == choose_port(port) == port
