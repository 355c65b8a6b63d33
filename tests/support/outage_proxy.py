"""A proxy on loopback that passes traffic to a server, apart from outages in which it says 503."""

import select
import socket
import threading
import time
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

UNAVAILABLE = b"HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\nConnection: close\r\n"


class OutageProxy(ThreadingTCPServer):
    """It copies bytes without parsing them, so websockets pass through it too."""

    daemon_threads = True

    def __init__(self, url, triggers, seconds, retry_after):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.upstream = "127.0.0.1", urlsplit(url).port
        self.url = f"http://127.0.0.1:{self.server_address[1]}{urlsplit(url).path}"
        self.triggers = list(triggers)
        """An outage starts with the first request that holds each of these, which is removed."""
        header = b"Retry-After: %d\r\n" % retry_after if retry_after else b""
        self.response = UNAVAILABLE + header + b"\r\n"
        self.refusals = 0
        self._seconds, self._down_until, self._lock = seconds, 0, threading.Lock()

    def start_outage(self):
        self._down_until = time.monotonic() + self._seconds

    def is_down(self, request=b""):
        with self._lock:
            for trigger in [trigger for trigger in self.triggers if trigger in request]:
                self.triggers.remove(trigger)
                self.start_outage()
        return time.monotonic() < self._down_until


class _Connection(BaseRequestHandler):
    def handle(self):
        client, proxy, is_websocket = self.request, self.server, False
        with suppress(ConnectionError), socket.create_connection(proxy.upstream) as server:
            while not (is_websocket and proxy.is_down()):  # an outage cuts open websockets
                for source in select.select([client, server], [], [], 0.1)[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    if source is server:
                        is_websocket |= data.startswith(b"HTTP/1.1 101")
                        client.sendall(data)
                    elif not is_websocket and proxy.is_down(data):
                        proxy.refusals += 1
                        client.sendall(proxy.response)
                        while client.recv(1 << 16):  # closing with unread bytes sends a reset
                            pass
                        return
                    else:
                        server.sendall(data)


@contextmanager
def outage_proxy(url, *triggers, seconds, retry_after=None):
    with OutageProxy(url, triggers, seconds, retry_after) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
