"""Which list of cases a reviewer is working through. It travels in the address of the list and of each case."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from fastapi import Depends, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, NaiveDatetime, ValidationError

from guard.audit.chain import CaseState
from guard.audit.reviews import CaseFilter


class ListAddress(BaseModel):
    """A state, its filters and a page number. Times are in UTC, like all on the page."""

    state: CaseState = "pending"
    rule: str | None = None
    signal: str | None = None
    tool: str | None = None
    conversation: str | None = None
    kind: Literal["held", "released"] | None = None
    since: NaiveDatetime | None = None
    until: NaiveDatetime | None = None
    page: int = Field(1, ge=1, le=10**6)

    @property
    def where(self) -> CaseFilter:
        """The filters, as the store takes them."""
        held = None if self.kind is None else self.kind == "held"
        return CaseFilter(
            self.rule, self.signal, self.tool, self.conversation, held, _utc(self.since), _utc(self.until)
        )

    @property
    def is_filtered(self) -> bool:
        """Whether any filter is set."""
        return self.where != CaseFilter()

    def query(self, **changes: Any) -> str:
        """The query string for this list's first page, with its `?`, or nothing for the plain queue."""
        changed = self.model_copy(update={"page": 1} | changes)
        fields = changed.model_dump(mode="json", exclude_defaults=True)
        return f"?{urlencode(fields)}" if fields else ""


def _utc(moment: datetime | None) -> datetime | None:
    return moment and moment.replace(tzinfo=UTC)


def _of_request(request: Request) -> ListAddress:
    try:
        # A form sends its empty fields too.
        return ListAddress.model_validate({name: value for name, value in request.query_params.items() if value})
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None


CurrentList = Annotated[ListAddress, Depends(_of_request)]
