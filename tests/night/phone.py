"""A notification service on loopback, for Apprise's `json://` addresses."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.server import PATIENCE


class Phone:
    TOKEN = "made-up-path-token"

    def __init__(self):
        self.messages = []
        """Each is a title and a text."""
        self.refused = []
        self.status = 200
        self._changed = threading.Condition()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.phone = self
        self.url = f"json://127.0.0.1:{self._server.server_port}/{self.TOKEN}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def wait(self, holds):
        with self._changed:
            assert self._changed.wait_for(holds, PATIENCE), self.messages

    def wait_for(self, count):
        self.wait(lambda: len(self.messages) >= count)
        return self.messages

    def take(self, body):
        with self._changed:
            (self.messages if self.status == 200 else self.refused).append((body["title"], body["message"]))
            self._changed.notify_all()
            return self.status


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(self.server.phone.take(body))
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass
