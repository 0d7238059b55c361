"""A loopback TCP proxy that can fall silent, as a path does when a partition cuts it."""

import socket
import threading
from contextlib import ExitStack, contextmanager, suppress


class Proxy:
    """Carries one connection. Once `silent` is set, nothing gets through, not even a close."""

    def __init__(self, port):
        self.port = port
        self.silent = threading.Event()
        self.closed_by = {"client": threading.Event(), "daemon": threading.Event()}

    def carry(self, side, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if not self.silent.is_set():
                    sink.sendall(data)
        self.closed_by[side].set()


@contextmanager
def proxy_to(port):
    with socket.create_server(("127.0.0.1", 0)) as listener, ExitStack() as sockets:
        proxy = Proxy(listener.getsockname()[1])

        def connect():
            client = sockets.enter_context(listener.accept()[0])
            daemon = sockets.enter_context(socket.create_connection(("127.0.0.1", port)))
            for way in (("client", client, daemon), ("daemon", daemon, client)):
                threading.Thread(target=proxy.carry, args=way, daemon=True).start()

        threading.Thread(target=connect, daemon=True).start()
        yield proxy
