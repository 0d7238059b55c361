"""A loopback TCP relay that can lose a server's replies, while its requests still get through."""

import socket
from contextlib import contextmanager, suppress
from threading import Lock, Thread


class Relay:
    def __init__(self, port):
        self._port, self._listener = port, socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._callers, self._is_losing, self._lock = set(), False, Lock()
        Thread(target=self._accept, daemon=True).start()

    @contextmanager
    def losing_replies(self):
        """At its end, every connection is cut, as it may have a gap."""
        self._is_losing = True
        try:
            yield
        finally:
            with self._lock:
                _cut(*self._callers)
                self._is_losing = False

    def close(self):
        with self._lock, self._listener:
            _cut(self._listener, *self._callers)

    def _accept(self):
        with suppress(OSError):
            while True:
                Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, caller):
        with caller, suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as own:
            with self._lock:
                self._callers.add(caller)
            (replies := Thread(target=self._carry, args=[own, caller, True], daemon=True)).start()
            self._carry(caller, own, False)
            replies.join()
            with self._lock:
                self._callers.remove(caller)

    def _carry(self, source, sink, has_replies):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 18):
                if not (has_replies and self._is_losing):
                    sink.sendall(data)
        _cut(source, sink)


def _cut(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
