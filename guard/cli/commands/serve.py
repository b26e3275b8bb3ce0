"""`guard serve`."""

import os
from typing import Annotated, Any

import typer

from guard.cli.terminal import (
    DEFAULT_MODEL,
    ModelOption,
    PolicyOption,
    ProfileOption,
    SignalsOption,
    StoreOption,
    printable,
)
from guard.policy import Policy
from guard.runtime.capacity import Capacity

app = typer.Typer()


def _limit(meaning: str, least: int = 1) -> Any:
    return typer.Option(min=least, help=meaning, rich_help_panel="Limits")


@app.command("serve")
def serve(
    model: ModelOption = DEFAULT_MODEL,
    host: Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs a key.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    name: Annotated[str | None, typer.Option(help="The model name that clients send. Default: --model.")] = None,
    policy: PolicyOption = None,
    profile: ProfileOption = None,
    signals: SignalsOption = True,
    store: StoreOption = None,
    deployment: Annotated[
        str | None, typer.Option(help="Replicas with the same store and this name keep to one policy.")
    ] = None,
    device: Annotated[str | None, typer.Option(help="Default: the fastest at hand.")] = None,
    dtype: Annotated[str | None, typer.Option(help="float32, bfloat16 or float16. Default: the fastest.")] = None,
    upstream: Annotated[
        str | None, typer.Option(metavar="URL", help="Let the engine at this base URL generate, with the same model.")
    ] = None,
    upstream_model: Annotated[str | None, typer.Option(help="The model's name there. Default: --model.")] = None,
    max_body_bytes: Annotated[int, _limit("Of a request.")] = Capacity.body_bytes,
    max_prompt_tokens: Annotated[int, _limit("The model's context limits it too.")] = Capacity.prompt_tokens,
    max_answer_tokens: Annotated[int, _limit("The most that max_tokens may ask for.")] = Capacity.answer_tokens,
    max_batch: Annotated[int, _limit("Answers written at once.")] = Capacity.batch,
    max_queue: Annotated[int, _limit("Answers that may wait.", 0)] = Capacity.queue,
    prefix_cache_mb: Annotated[int, _limit("Memory for conversations' earlier turns.", 0)] = 512,
    drain_seconds: Annotated[int, _limit("Time to finish after SIGTERM.", 0)] = Capacity.drain_seconds,
) -> None:
    """Serve an OpenAI-compatible endpoint. GUARD_API_KEY holds the keys that clients must send, between commas."""
    loaded = Policy.load(policy, signals=signals)
    from guard.server.api.serving import ApiServer

    server = ApiServer(host, port, os.environ.get("GUARD_API_KEY", "").replace(",", " ").split())
    from guard import Guard
    from guard.engines.endpoint import Upstream
    from guard.runtime.relay import Relay
    from guard.runtime.scheduler import Scheduler

    engine = upstream and Upstream(upstream, upstream_model or model, os.environ.get("GUARD_UPSTREAM_KEY"))
    guard = Guard.from_pretrained(
        model,
        device=device,
        dtype=dtype,
        policy=loaded,
        profile=profile,
        store=store,
        signals=signals,
        deployment=deployment,
        prefix_cache_bytes=prefix_cache_mb * 2**20,
    )
    limits = Capacity(max_body_bytes, max_prompt_tokens, max_answer_tokens, max_batch, max_queue, drain_seconds)
    scheduler = Relay(guard, limits, engine) if engine else Scheduler(guard, limits)
    server.stop_on_signals()
    print(printable(f"Serving {name or model} at {server.url}, recording in {guard.store.url}."), flush=True)
    server.run(scheduler, name or model)
