"""`guard serve`."""

import os
from typing import Annotated, Any

import typer

from guard.cli.terminal import (
    DEFAULT_MODEL,
    ModelOption,
    PolicyOption,
    ProfileOption,
    ReaderOption,
    SignalsOption,
    StoreOption,
    printable,
)
from guard.cli.user_code import (
    CallbackOption,
    SignalOption,
    VerifierOption,
    WebhookOption,
    load_callbacks,
    load_functions,
    load_signals,
)
from guard.engines.capacity import Capacity
from guard.errors import InputError
from guard.policy import Policy

app = typer.Typer()


def _limit(meaning: str, least: int = 1) -> Any:
    return typer.Option(min=least, help=meaning, rich_help_panel="Limits")


@app.command("serve")
def serve(
    model: ModelOption = DEFAULT_MODEL,
    host: Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs a key.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    name: Annotated[
        str | None, typer.Option(help="The model name that clients send. Default: --upstream-model, or --model.")
    ] = None,
    reader: ReaderOption = None,
    policy: PolicyOption = None,
    profile: ProfileOption = None,
    signals: SignalsOption = True,
    signal: SignalOption = None,
    verifier: VerifierOption = None,
    callback: CallbackOption = None,
    webhook: WebhookOption = None,
    store: StoreOption = None,
    deployment: Annotated[
        str | None, typer.Option(help="Replicas with the same store and this name keep to one policy.")
    ] = None,
    device: Annotated[str | None, typer.Option(help="Default: the fastest at hand.")] = None,
    dtype: Annotated[str | None, typer.Option(help="float32, bfloat16 or float16. Default: the fastest.")] = None,
    upstream: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="Let the chat endpoint at this base URL write. Its key goes in GUARD_UPSTREAM_KEY."
        ),
    ] = None,
    upstream_model: Annotated[
        str | None, typer.Option(help="The model's name there, such as llama3.1:8b. Default: --model.")
    ] = None,
    max_body_bytes: Annotated[int, _limit("Of a request.")] = Capacity.body_bytes,
    max_prompt_tokens: Annotated[int, _limit("The model's context limits it too.")] = Capacity.prompt_tokens,
    max_answer_tokens: Annotated[int, _limit("The most that max_tokens may ask for.")] = Capacity.answer_tokens,
    max_batch: Annotated[int, _limit("Answers written at once.")] = Capacity.batch,
    max_queue: Annotated[int, _limit("Answers that may wait.", 0)] = Capacity.queue,
    prefix_cache_mb: Annotated[int, _limit("Memory for conversations' earlier turns.", 0)] = 512,
    drain_seconds: Annotated[int, _limit("Time to finish after SIGTERM.", 0)] = Capacity.drain_seconds,
) -> None:
    """Serve an OpenAI-compatible endpoint. GUARD_API_KEY holds the keys that clients must send, between commas."""
    if upstream_model and not upstream:
        raise InputError("--upstream-model names a model at an endpoint. Give that endpoint as --upstream URL.")
    loaded = Policy.load(policy, signals=signals)
    from guard.server.api.serving import ApiServer

    server = ApiServer(host, port, os.environ.get("GUARD_API_KEY", "").replace(",", " ").split())
    from guard import Guard
    from guard.runtime.scheduler import Scheduler

    settings: dict[str, Any] = {"policy": loaded, "profile": profile, "store": store, "signals": signals}
    settings |= {"deployment": deployment, "prefix_cache_bytes": prefix_cache_mb * 2**20}
    settings["extra_signals"] = load_signals(signal)
    settings["verifiers"] = load_functions(verifier)
    settings["callbacks"] = load_callbacks(callback, webhook)
    if not upstream:
        guard = Guard.from_pretrained(model, device=device, dtype=dtype, reader=reader, **settings)
    else:
        from guard.engines.endpoint import completions_url

        # A wrong URL is found before the wait for the reader.
        completions_url(upstream)
        if signals:
            from guard.model.loading import load_model

            reader_name = DEFAULT_MODEL if reader == "default" else reader or model
            settings["reader"] = load_model(reader_name, device=device, dtype=dtype)
        key = os.environ.get("GUARD_UPSTREAM_KEY")
        guard = Guard.from_endpoint(upstream, model=upstream_model or model, api_key=key, **settings)
    capacity = Capacity(max_body_bytes, max_prompt_tokens, max_answer_tokens, max_batch, max_queue, drain_seconds)
    scheduler = Scheduler(guard, capacity)
    server.stop_on_signals()
    names = [name] if name else [upstream_model or model, model]
    print(printable(f"Serving {names[0]} at {server.url}, recording in {guard.store.url}."), flush=True)
    server.run(scheduler, *names)
