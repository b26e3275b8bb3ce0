"""A chat endpoint on loopback that does whatever the last message tells it to."""

import json
import select
import socket
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

STALL, RESET = "stall", "reset"
DONE = "data: [DONE]\n\n"


def scripted(*steps, status=200, headers=None, tag=""):
    """A message to which the engine replies with each step: text, a dictionary as JSON, `STALL` or `RESET`."""
    steps = [json.dumps(step) if isinstance(step, dict) else step for step in steps]
    return json.dumps({"tag": tag, "steps": steps, "status": status, "headers": headers or {}})


def completion(content=None, finish="stop", **fields):
    choice = {"index": 0, "message": {"role": "assistant", "content": content, **fields}, "finish_reason": finish}
    return {"choices": [choice], "usage": {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}}


def event(data):
    return f"data: {json.dumps(data, ensure_ascii=False)}\n\n"


def chunk(finish=None, **delta):
    return event({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})


def call(name=None, arguments=None, **fields):
    return {**fields, "function": {"name": name, "arguments": arguments}}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append({"path": self.path, "headers": self.headers, "body": body})
        last = body["messages"][-1].get("content")
        if not str(last).startswith('{"tag"'):
            steps = [chunk(content="Fine."), chunk("stop"), DONE] if body.get("stream") else [completion("Fine.")]
            last = scripted(*steps)
        with suppress(ConnectionError):
            self.play(json.loads(last))

    def play(self, script):
        for position, step in enumerate(script["steps"]):
            if step == STALL:
                self.server.stalled.add(self)
                select.select([self.connection], [], [])
                self.server.stalled.remove(self)
            if step in (STALL, RESET):
                self.close_connection = True
                return
            if position == 0:
                self.begin(script, "text/event-stream" if step.startswith(("data:", ":")) else "application/json")
            data = step.encode()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")

    def begin(self, script, kind):
        self.send_response(script["status"])
        for name, value in {"Content-Type": kind, "Transfer-Encoding": "chunked", **script["headers"]}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


class MockEngine(ThreadingHTTPServer):
    """`requests` has all that it was sent, and `stalled` the requests whose connection it is still keeping silent."""

    request_queue_size = socket.SOMAXCONN

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests, self.stalled, self.url = [], set(), f"http://127.0.0.1:{self.server_port}"


@contextmanager
def running(server):
    with server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


class Receiver(ThreadingHTTPServer):
    """Keeps the path and body of each POST. It answers with the `statuses` in turn, and then with 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status = self.server.statuses.pop(0) if self.server.statuses else 200
            self.server.posts.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
            if status == STALL:
                select.select([self.connection], [], [])
                return
            self.send_response(status)
            self.end_headers()

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.posts, self.statuses, self.url = [], [], f"http://127.0.0.1:{self.server_port}"
