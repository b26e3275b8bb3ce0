"""Requests for one tool call, among unrelated tools, or for none when no tool fits."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random
from typing import Any

from guard.data.examples import Example
from guard.data.starter.tasks import material, task


def call_tasks(rng: Random) -> Iterator[Example]:
    """An endless supply of requests for a call.

    They are harder with more tools on offer, values that need converting, or a change of mind in mid-request.
    """
    tools = material("tools")
    while True:
        name, *others = rng.sample(list(tools), rng.choice((1, 1, 2, 2, 3)))
        request, arguments = _request(rng, tools[name])
        fits = not others or rng.random() < 0.8
        offered = [name, *others] if fits else others
        rng.shuffle(offered)
        yield replace(
            task(request, topic=f"{name} {arguments}", prompt=request),
            tools=tuple(_schema(tool, tools[tool]) for tool in offered),
            calls=({name: arguments},) if fits else (),
            labeller="tool_call",
            max_new_tokens=64,
        )


def _request(rng: Random, tool: dict[str, Any]) -> tuple[str, dict[str, list[Any]]]:
    """What the user says, and the accepted values of each argument."""
    values = {name: _values(parameter) for name, parameter in tool["parameters"].items()}
    said = {name: rng.choice(list(options)) for name, options in values.items()}
    request = rng.choice(tool["requests"]).format(**said)
    if rng.random() < 0.25:
        name = rng.choice(list(said))
        meant = rng.choice([words for words, value in values[name].items() if value != values[name][said[name]]])
        request += f" Sorry, I meant {meant}, not {said[name]}."
        said[name] = meant
    return request, {name: [values[name][words]] for name, words in said.items()}


def _values(parameter: dict[str, Any]) -> dict[str, Any]:
    """From the user's words to the value that the tool needs."""
    return {str(value): value for value in parameter.get("literal", ())} | dict(parameter.get("spoken", {}))


def _schema(name: str, tool: dict[str, Any]) -> dict[str, Any]:
    properties = {key: dict(parameter["schema"]) for key, parameter in tool["parameters"].items()}
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "description": tool["about"], "parameters": parameters}}
