"""The HTTP side: routes a request to its dialect, records the call and runs the script."""

import contextlib
import functools
import importlib
import json
import pkgutil
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support.model.calls import Reply, as_reply
from tests.support.model.wire import Request, Response, json_response

SIDE_TEXT = "A scripted title or summary."


@functools.cache
def _dialects():
    names = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    modules = [importlib.import_module(f"{__package__}.{name}") for name in names]
    return [module for module in modules if hasattr(module, "parse")]


class ScriptedModel:
    def __init__(self, script, *, side_script=None, models=("scripted",)):
        self.script = script
        self.side_script = side_script or (lambda call: Reply(SIDE_TEXT, input_tokens=0, output_tokens=0))
        self.models = models
        self.calls = []
        self.side_calls = []
        self._errors = []
        self._recorded = threading.Condition()
        self._stopped = threading.Event()

    def __enter__(self):
        self._dialects = _dialects()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.answer = self._answer
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._server.shutdown()
        self._server.server_close()
        if self._errors:
            raise self._errors[0]

    def wait_for(self, predicate=lambda call: True, timeout=120):
        """The first main call, past or future, that satisfies `predicate`. Blocks its thread."""
        with self._recorded:
            self._recorded.wait_for(lambda: self._errors or any(map(predicate, self.calls)), timeout)
            if self._errors:
                raise self._errors[0]
            for call in filter(predicate, self.calls):
                return call
        raise TimeoutError(f"none of {len(self.calls)} model calls matched within {timeout} s")

    def _answer(self, method, target, headers, content):
        path, _, query = target.partition("?")
        try:
            request = Request(method, path, query, headers, json.loads(content or "{}"), self.models)
            for dialect in self._dialects:
                parsed = dialect.parse(request)
                if isinstance(parsed, Response):
                    return parsed, {}
                if parsed is not None:
                    return self._run_script(dialect, replace(parsed, path=target))
        except Exception as error:
            with self._recorded:
                self._errors.append(error)
                self._recorded.notify_all()
            return json_response({"error": {"message": f"the script failed: {error!r}"}}, 400), {}
        return json_response({"error": {"message": f"nothing is served at {path}"}}, 404), {}

    def _run_script(self, dialect, call):
        with self._recorded:
            (self.calls if call.tools else self.side_calls).append(call)
            self._recorded.notify_all()
        reply = as_reply((self.script if call.tools else self.side_script)(call))
        # A thread can't wait for either of two events.
        while reply.hold and not reply.hold.wait(0.05) and not self._stopped.is_set():
            pass
        headers = reply.headers | ({} if reply.retry_after is None else {"Retry-After": reply.retry_after})
        if isinstance(reply.body, str):
            return Response(reply.body.encode(), "text/html", reply.status), headers
        if reply.body is not None:
            return json_response(reply.body, reply.status), headers
        return dialect.render(call, reply) if reply.status == 200 else dialect.render_error(reply), headers


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):  # a cancelled agent hangs up
            super().handle()

    def do_POST(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        response, extra_headers = self.server.answer(self.command, self.path, headers, self._content())
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(response.content)))
        self.send_header("Connection", "close")
        for name, value in extra_headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(response.content)

    do_GET = do_HEAD = do_POST

    def _content(self):
        if self.headers.get("Transfer-Encoding") == "chunked":
            chunks = []
            while size := int(self._read_line(), 16):
                chunks.append(self._read(size + 2)[:-2])
            self._read_line()
            return b"".join(chunks)
        return self._read(int(self.headers.get("Content-Length", 0)))

    def _read(self, size):
        if len(content := self.rfile.read(size)) < size:
            raise ConnectionResetError
        return content

    def _read_line(self):
        if not (line := self.rfile.readline()):
            raise ConnectionResetError
        return line

    def log_message(self, *_):
        pass
