"""Where files live: those that ship with the package, and the user's own."""

import os
from pathlib import Path

import platformdirs

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
"""The default reader, and the model that commands use. Its profile ships with the package."""


def shipped(folder: str) -> Path:
    """A data folder that lies inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder


def cache_dir() -> Path:
    """Profiles, lenses and cached generations."""
    return Path(os.environ.get("GUARD_CACHE") or platformdirs.user_cache_path("depthguard"))


def data_dir() -> Path:
    """The default audit store."""
    return platformdirs.user_data_path("depthguard")
