"""guard review serve"""

from pathlib import Path
from typing import Annotated

import typer

from guard.cli.audit_options import open_store, person
from guard.cli.terminal import StoreOption, printable


def serve(
    reviewer: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Give this person a token. Repeat it. Default: you.")
    ] = None,
    tokens: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep digests of the tokens here, so they outlive a restart.")
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs --url.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8765,
    url: Annotated[str | None, typer.Option(help="The address that reviewers open, such as your TLS proxy's.")] = None,
    store: StoreOption = None,
) -> None:
    """Serve the review page, and print each reviewer's sign-in link."""
    from guard.server.review import Reviewers, ReviewServer

    with open_store(store) as log:
        # The port comes first, so that a token is never saved without being printed.
        server = ReviewServer(log, host, port, url)
        reviewers = Reviewers(reviewer or ([] if tokens and tokens.exists() else [person(None)]), tokens)
        lines = [f"The review page for {log.url} is at {server.url}. Stop it with Ctrl-C."]
        for name in reviewers.names:
            token = reviewers.issued.get(name)
            lines.append(f"  {name}: {server.link(token) if token else 'keeps their token'}")
        print(printable("\n".join(lines)), flush=True)
        server.run(reviewers)
