"""`guard mcp`."""

import json
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Annotated

import typer

from guard.cli.terminal import PolicyOption, StoreOption, printable
from guard.cli.user_code import CallbackOption, VerifierOption, WebhookOption, load_callbacks, load_functions
from guard.errors import InputError, PolicyError, require_extra
from guard.policy import Policy

if TYPE_CHECKING:
    from guard.enforcement.checks import Verifier

app = typer.Typer()


@app.command("mcp", context_settings={"allow_interspersed_args": False})
def mcp(
    server: Annotated[
        list[str], typer.Argument(metavar="COMMAND... | URL", help="The server: its command, or its HTTP endpoint.")
    ],
    name: Annotated[
        str | None, typer.Option(help="The name that your client gives the server. Default: its command or URL.")
    ] = None,
    policy: PolicyOption = None,
    store: StoreOption = None,
    wait: Annotated[
        float | None,
        typer.Option(min=0, metavar="SECONDS", help="How long a held call waits. Default: 45 with progress, else 4."),
    ] = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="Serve over HTTP. Default: over stdio.")] = None,
    host: Annotated[str | None, typer.Option(help="With --port. Default: 127.0.0.1; any other needs a key.")] = None,
    verifier: VerifierOption = None,
    callback: CallbackOption = None,
    webhook: WebhookOption = None,
) -> None:
    """Guard the tool calls between an MCP client and a server. Put the options before the server.

    GUARD_API_KEY holds the keys that HTTP clients must send, between commas. GUARD_MCP_KEY is sent to the server's URL.
    """
    require_extra("mcp", "mcp")
    import anyio

    from guard.enforcement.enforcer import Enforcer
    from guard.enforcement.proxied.calls import ProxiedCalls
    from guard.enforcement.proxied.tool_changes import ToolChanges
    from guard.server.mcp.sessions import serve_stdio
    from guard.server.mcp.tools import ServerGuard
    from guard.server.mcp.upstream import UpstreamServer

    if host is not None and port is None:
        raise InputError("--host is for serving over HTTP. Add --port.")
    upstream = UpstreamServer(server)
    # Over stdio, standard output belongs to the protocol.
    with redirect_stdout(sys.stderr):
        verifiers, callbacks = load_functions(verifier), load_callbacks(callback, webhook)
    loaded = _load_policy(policy, verifiers)
    signals = bool(loaded.refine) or any(rule.needs_signals for rule in loaded.rules)
    enforcer = Enforcer(loaded, store, verifiers=verifiers, callbacks=callbacks, signals=signals)
    identity = json.dumps(name or server)
    calls = ProxiedCalls(enforcer, identity, name, callbacks)
    changes = ToolChanges(enforcer.store, identity, name or upstream.label, callbacks)
    guard = ServerGuard(enforcer.store, calls, changes, wait)
    if port is None:
        anyio.run(serve_stdio, upstream, guard)
        return
    from guard.server.mcp.http import McpHttpServer

    keys = os.environ.get("GUARD_API_KEY", "").replace(",", " ").split()
    http = McpHttpServer(upstream, guard, host or "127.0.0.1", port, keys)
    print(printable(f"Serving MCP at {http.url}, recording in {enforcer.store.url}."), flush=True)
    anyio.run(http.run)


def _load_policy(source: str | None, verifiers: "Sequence[Verifier]") -> Policy:
    """A policy that reads signals is taken, since the chat gateway may use the same file."""
    from guard.enforcement.checks import verifier_name

    policy = Policy.load(source)
    missing = policy.verifiers - {verifier_name(verifier) for verifier in verifiers}
    if missing:
        raise PolicyError(f"{policy.origin} reads checks.{min(missing)}. Name that function with --verifier.")
    try:
        return Policy.load(policy, signals=False)
    except PolicyError:
        print(
            printable(f"depthguard: {policy.origin} reads signals, which only a call that the chat gateway saw has."),
            "For any other call, those rules ask a person.",
            file=sys.stderr,
        )
        return policy
