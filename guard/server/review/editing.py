"""The field in which a reviewer edits a held call or answer, and reading the edit back from the form."""

import hashlib
import json
from dataclasses import dataclass

from guard.audit.cases import Case
from guard.audit.corrections import Correction
from guard.audit.invisible import escaped_in_json, visible
from guard.audit.store import Store
from guard.enforcement.corrections import check_correction, parse_json
from guard.evidence import Response

MAX_EDIT_CHARACTERS = 40_000


@dataclass(frozen=True)
class EditField:
    """What the field holds before anyone types in it."""

    text: str
    digest: str
    """It comes back with the form, and tells an edit from the same text sent back."""


def edit_field(case: Case, response: Response) -> EditField | None:
    """The field for a held case's arguments or text in `response`. None if that is too long for a form."""
    if case.call:
        arguments = next(call.arguments for call in response.tool_calls if call.id == case.item_id)
        text = escaped_in_json(json.dumps(arguments, ensure_ascii=False, indent=2))
    else:
        # A browser gives every line end back as the same one.
        text = visible(response.text.replace("\r\n", "\n").replace("\r", "\n"))
    return EditField(text, _digest(text)) if len(text) <= MAX_EDIT_CHARACTERS else None


def edit_of(form: dict[str, str]) -> str | None:
    """What the form's field holds, if the reviewer has changed it."""
    typed = form.get("edit")
    return None if typed is None or _digest(typed) == form.get("unedited") else typed


def correction_of(store: Store, case: Case, form: dict[str, str]) -> Correction | None:
    """The form's edit, once it has passed the schema and the policy. Raises `ReviewError` if it does not."""
    typed = edit_of(form)
    if typed is None:
        return None
    if case.tool is None:
        return check_correction(store, case.id, text=typed)
    return check_correction(store, case.id, arguments=parse_json(typed))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
