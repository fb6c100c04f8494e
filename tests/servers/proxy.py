"""A TCP balancer on 127.0.0.1, in front of servers that the test has started."""

import itertools
import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

from tests.servers.base import HOST


@contextmanager
def balancer(*ports, idle_seconds=None):
    """Gives its port. Connections go to the ports in turn, and are cut once they are idle.

    One that waits for the server's answer is not idle.
    """
    turns = itertools.cycle(ports)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((HOST, next(turns))) as server, suppress(OSError):
                other, patience = {server: self.request, self.request: server}, None
                for end in other:
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while ready := select.select(other, [], [], patience)[0]:
                    if not (data := ready[0].recv(65536)):
                        return
                    other[ready[0]].sendall(data)
                    patience = idle_seconds if ready[0] is server else None

    with socketserver.ThreadingTCPServer((HOST, 0), Relay) as listener:
        listener.daemon_threads = True
        threading.Thread(target=listener.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield listener.server_address[1]
        finally:
            listener.shutdown()
