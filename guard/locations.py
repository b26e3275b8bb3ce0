"""Where files live: those that ship with the package, and the user's own."""

import os
from pathlib import Path

import platformdirs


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
