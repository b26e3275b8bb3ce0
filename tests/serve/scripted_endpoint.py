"""A chat endpoint on loopback that says what a test tells it to, and keeps the bodies that it was sent."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

USAGE = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10, "prompt_tokens_details": {"cached_tokens": 4}}


@contextmanager
def scripted_endpoint(answer):
    """`answer(body)` gives the assistant's message, or yields a stream's deltas. Yields the URL and the bodies."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            bodies.append(body)
            message, usage = answer(body), USAGE | {"note": "words that no rule has read"}
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream" if body.get("stream") else "application/json")
            self.end_headers()
            if not body.get("stream"):
                reply = {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}
                self.wfile.write(json.dumps(reply).encode())
                return
            for delta in [message] if isinstance(message, dict) else message:
                self.event({"choices": [{"delta": delta}]})
            self.event({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage})

        def event(self, chunk):
            self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", bodies
        finally:
            server.shutdown()
