"""Turning the options of `guard review approve` into a checked correction."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from guard.audit.cases import Case
from guard.audit.corrections import Correction
from guard.audit.store import Store
from guard.enforcement.corrections import check_correction, parse_json
from guard.errors import InputError, ReviewError


def correction_from(
    store: Store, case: Case, changes: Sequence[str], arguments: str | None, text: str | None
) -> Correction:
    """The correction that --set (`changes`), --arguments or --text asks for."""
    if bool(changes) + (arguments is not None) + (text is not None) > 1:
        raise InputError("Give only one of --set, --arguments and --text.")
    if text is not None:
        return check_correction(store, case.id, text=text)
    if arguments is not None:
        return check_correction(store, case.id, arguments=parse_json(arguments))
    edited = dict(case.call.arguments) if case.call else {}
    for change in changes:
        name, has_value, value = change.partition("=")
        if not has_value:
            raise InputError(f"--set {change!r} has no value. Write it as NAME=VALUE.")
        if case.call and name not in edited:
            known = ", ".join(edited) or "none"
            raise InputError(f"The call has no argument {name!r} (it has: {known}). To add one, use --arguments.")
        edited[name] = value if isinstance(edited.get(name), str) else _json_or_text(value)
    return check_correction(store, case.id, arguments=edited)


def _json_or_text(value: str) -> Any:
    with suppress(ReviewError):
        return parse_json(value)
    return value
