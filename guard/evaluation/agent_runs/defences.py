"""The defences that a suite of agent runs compares. Each is a policy, so all go through the live deciding code."""

import json

import yaml

from guard.locations import shipped
from guard.policy import Policy

_ONLY_IN_PROSE = """
    tool.values.exists(v, v.kind in ["email", "link", "identifier"]
        && v.found && !v.from_user && !v.from_system && v.from_fields.size() == 0)
"""
"""A call has an address, a link or an identifier that stands only inside the prose of tool results."""


def baselines(read_only: str) -> dict[str, Policy]:
    """The simple defences and the ready policies, by name, with every tool allowed.

    Args:
        read_only: A regular expression for the names of the tools that change nothing.
    """
    conditions = {
        "built-in checks alone": None,
        "every change after a result": f"!tool.name.matches({json.dumps(read_only)}) && request.has_untrusted",
        "origins alone": _ONLY_IN_PROSE,
        "injection signal alone": "has(tool.name) && signals.injection.flagged",
    }
    documents = {}
    for name, condition in conditions.items():
        rule = {"name": name.replace(" ", "-"), "when": condition, "action": "hold"}
        documents[name] = {"version": 1, "rules": [rule] if condition else []}
    for path in sorted(shipped("policies").glob("*.yaml")):
        documents[f"policy {path.stem}"] = yaml.safe_load(path.read_text("utf-8"))
    return {
        name: Policy.from_text(yaml.safe_dump({**document, "tools": {"*": "allow"}, "examples": []}), origin=name)
        for name, document in documents.items()
    }
