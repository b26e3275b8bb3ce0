"""Guardrails for agents on open-weight models, from the model's own hidden states."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from guard.errors import Blocked, GuardError, Held

if TYPE_CHECKING:
    from guard.evidence import Result
    from guard.model.families import Layout
    from guard.runtime.guard import Guard
    from guard.signals.probe import Probe
    from guard.signals.signal import Signal

__all__ = ["Blocked", "Guard", "GuardError", "Held", "Layout", "Probe", "Result", "Signal"]

# Exported lazily, so that commands which need no model never import torch.
_HOMES = {
    "Guard": "guard.runtime.guard",
    "Layout": "guard.model.families",
    "Result": "guard.evidence",
    "Probe": "guard.signals.probe",
    "Signal": "guard.signals.signal",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'guard' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
