"""`guard run`."""

from typing import Annotated

import typer

from guard.cli.records import show_result
from guard.cli.terminal import (
    DEFAULT_MODEL,
    JsonOption,
    ModelOption,
    PolicyOption,
    ProfileOption,
    ReaderOption,
    SignalsOption,
    StoreOption,
    print_json,
)
from guard.cli.user_code import SignalOption, load_signals
from guard.policy import Policy

app = typer.Typer()


@app.command("run")
def run(
    prompt: str,
    model: ModelOption = DEFAULT_MODEL,
    reader: ReaderOption = None,
    policy: PolicyOption = None,
    profile: ProfileOption = None,
    max_new_tokens: Annotated[int | None, typer.Option(min=1, help="Default: the model's own limit, or 256.")] = None,
    signals: SignalsOption = True,
    signal: SignalOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give one guarded answer, and record it."""
    loaded = Policy.load(policy, signals=signals)
    from guard import Guard

    guard = Guard.from_pretrained(
        model,
        reader=reader,
        policy=loaded,
        profile=profile,
        store=store,
        signals=signals,
        extra_signals=load_signals(signal),
    )
    result = guard.chat(prompt, max_new_tokens=max_new_tokens)
    if as_json:
        print_json(result.model_dump(mode="json"))
    else:
        show_result(result, store=store)
