"""An OpenAI-compatible endpoint in front of a Guard."""

from guard.errors import require_extra

require_extra("web", "fastapi", "uvicorn", "prometheus_client")
