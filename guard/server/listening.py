"""Opening a port, and the API keys that guard it."""

import hmac
import socket
from collections.abc import Sequence
from ipaddress import ip_address

from guard.errors import InputError

MIN_KEY_LENGTH = 16
KEY_ADVICE = "Send this server's API key as: Authorization: Bearer KEY"


def is_loopback(host: str) -> bool:
    """Whether a host's name or address is this machine's own."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def require_safe_keys(host: str, keys: Sequence[str]) -> None:
    """Raise `InputError` for an API key that is too short, or if other machines could reach `host` with none."""
    if not keys and not is_loopback(host):
        raise InputError(f"{host!r} is not a loopback address, so it needs an API key. Set GUARD_API_KEY.")
    if not all(len(key) >= MIN_KEY_LENGTH and key.isascii() for key in keys):
        raise InputError(f"An API key needs {MIN_KEY_LENGTH} ASCII characters or more. Try: openssl rand -hex 24")


def bears_key(authorization: str, keys: Sequence[str]) -> bool:
    """Whether the value of an Authorization header is one of `keys` as a bearer token."""
    scheme, _, given = authorization.partition(" ")
    is_known = any(hmac.compare_digest(given.strip().encode(), key.encode()) for key in keys)
    return scheme.lower() == "bearer" and is_known


def address(host: str, listener: socket.socket) -> str:
    """The URL at which `listener` is reached under the name `host`."""
    return f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


def listen(host: str, port: int) -> socket.socket:
    """Open a TCP port. Port 0 takes a free one."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}:{port} ({error}). Choose another --port or --host.") from None
    # asyncio sets this only on sockets of its own making, and without it a small reply can wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
