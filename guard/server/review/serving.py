"""Putting the review page on a port."""

from contextlib import suppress
from urllib.parse import urlsplit

import uvicorn

from guard.audit.store import Store
from guard.errors import InputError
from guard.server.listening import address, is_loopback, listen
from guard.server.review.access import Reviewers
from guard.server.review.app import create_app


class ReviewServer:
    """The review page on a port. It listens from the moment it is made, and answers in `run`.

    Args:
        store: The audit store whose cases it shows.
        host: The address to listen on. Any but loopback needs `url`.
        port: 0 takes a free one.
        url: The address that reviewers type, where that is not the loopback address itself.
    """

    def __init__(self, store: Store, host: str = "127.0.0.1", port: int = 8765, url: str | None = None) -> None:
        self._store = store
        if url is None and not is_loopback(host):
            raise InputError(f"{host} is not a loopback address. Say how reviewers reach it with --url https://NAME.")
        origins = [] if url is None else [_origin(url)]
        self._socket = listen(host, port)
        if is_loopback(host):
            origins += [_origin(address(name, self._socket)) for name in (host, "localhost")]
        self._origins = origins
        self._server: uvicorn.Server | None = None
        self.url = origins[0]

    def link(self, token: str) -> str:
        """The sign-in link for a token. A browser never sends the fragment, so the token reaches no access log."""
        return f"{self.url}/sign-in#{token}"

    def run(self, reviewers: Reviewers) -> None:
        """Answer requests until `stop` or Ctrl-C."""
        app = create_app(self._store, reviewers, self._origins)
        self._server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, server_header=False))
        with self._socket, suppress(KeyboardInterrupt):
            self._server.run([self._socket])

    def stop(self) -> None:
        """Make `run` return, from another thread."""
        if self._server:
            self._server.should_exit = True


def _origin(url: str) -> str:
    """As a browser writes it in the Origin header."""
    with suppress(ValueError):
        parts = urlsplit(url.lower())
        default = {"http": ":80", "https": ":443"}.get(parts.scheme)
        if default and parts.hostname and parts.path in ("", "/") and not parts.username:
            return f"{parts.scheme}://{parts.netloc.removesuffix(default)}"
    raise InputError(f"--url {url} must be an address with no path, such as https://review.example.com.")
