"""A TCP relay in front of the test's server, to see its answers or to lose bytes."""

import socket
import threading
from contextlib import suppress


class Relay:
    def __init__(self, server: str) -> None:
        host, port = server.split(":")
        self._server = (host, int(port))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._sockets: list[socket.socket] = []
        self._is_cut = False
        self._losing = ""
        self.lost = b""
        self.responses = bytearray()
        threading.Thread(target=self._accept, daemon=True).start()

    def lose(self, direction: str) -> None:
        """From now on, "requests" or "responses" go to `lost` instead of their receiver."""
        self._losing = direction

    def cut(self) -> None:
        """Breaks every connection, and each new one, until `mend`."""
        self._is_cut = True
        _shut(*self._sockets)

    def mend(self) -> None:
        self._losing, self._is_cut = "", False

    def close(self) -> None:
        _shut(self._listener, *self._sockets)
        for each in (self._listener, *self._sockets):
            each.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                self._connect(self._listener.accept()[0])

    def _connect(self, client: socket.socket) -> None:
        server = socket.socket()
        self._sockets += [client, server]
        if self._is_cut or server.connect_ex(self._server):
            return _shut(client)
        for ends in [(client, server, "requests"), (server, client, "responses")]:
            threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source: socket.socket, sink: socket.socket, direction: str) -> None:
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                if self._losing == direction:
                    self.lost += data
                else:
                    sink.sendall(data)
                    if direction == "responses":
                        self.responses += data
        _shut(source, sink)


def _shut(*sockets: socket.socket) -> None:
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
