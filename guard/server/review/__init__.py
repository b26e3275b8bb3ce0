"""The review page: the queue, one case at a time, conversations, calls with no outcome, and an overview."""

from guard.errors import require_extra

require_extra("web", "fastapi", "uvicorn", "python_multipart")

from guard.server.review.access import Reviewers  # noqa: E402
from guard.server.review.app import create_app  # noqa: E402
from guard.server.review.serving import ReviewServer  # noqa: E402

__all__ = ["ReviewServer", "Reviewers", "create_app"]
