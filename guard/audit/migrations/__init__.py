"""The store's Alembic migrations. Imported only when a store is out of date."""

import threading
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection

from guard.errors import StoreError
from guard.forks import no_fork

# Alembic keeps the running migration in module globals.
_RUNNING = threading.Lock()


def upgrade(connection: Connection) -> None:
    """Bring the store to the newest revision, inside the caller's transaction."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    try:
        with no_fork(), _RUNNING:
            command.upgrade(config, "head")
    except CommandError as error:
        raise StoreError(f"The audit store is from a newer depthguard ({error}). Upgrade depthguard.") from None
