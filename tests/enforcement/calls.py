"""Enforcers without signals, and calls that they hold."""

import pytest

from guard.enforcement.enforcer import Enforcer
from guard.errors import Held
from guard.evidence import Tool
from tests.audit.records import answer, policy

HOLD_ALL = "hold"


def plain_guard(store, action="allow", rules=()):
    """Every tool gets `action`. `rules` are (name, condition, action)."""
    text = f'version: 1\ntools: {{"*": {action}}}\n' + ("rules:\n" if rules else "")
    return Enforcer(policy(*rules, text=text), store, signals=False)


def case_of(function, *args, **kwargs):
    with pytest.raises(Held) as held:
        function(*args, **kwargs)
    return held.value.review_id


def model_call(guard, name, arguments, schema=None):
    """The result of an answer that makes one call."""
    evidence = answer("", (name, arguments))
    request = evidence.request.model_copy(update={"tools": (Tool(name=name, parameters=schema or {}),)})
    return guard.record(evidence.model_copy(update={"request": request, "signals": None}))
