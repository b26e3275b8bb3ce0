"""Copying a store while others write to it."""

import os
import time
from pathlib import Path

from guard.atomic_files import discard_leftovers, replacing
from guard.audit.case_index import case_labels
from guard.audit.database import pages_of
from guard.audit.schema import metadata, settings
from guard.audit.store import Store
from guard.audit.verification import Verification, verify
from guard.errors import InputError, StoreError

_PAGE = 100


def back_up(store: Store, path: Path) -> Verification:
    """Copy one snapshot of a SQLite or PostgreSQL store to a new SQLite file that only its owner can read.

    The file appears once it is whole and on disk. Gives the result of verifying it.
    """
    path = path.expanduser().resolve()
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent}. Name a file in an existing one.")
    # A journal that another store left under this name would be applied to the copy.
    for taken in (path, Path(f"{path}-wal"), Path(f"{path}-journal")):
        if taken.exists():
            raise InputError(f"{taken} exists, and a backup replaces nothing. Name a new file.")
    started = time.time()
    with replacing(path, private=True) as partial:
        with Store(partial) as empty:
            _copy_tables(store, empty)
        with Store(partial, create=False) as copy:
            found = verify(copy)
            # Closing moves the journal into the file too, but not if a forked child has it open at that moment.
            if not copy.database.empty_journal(copy.database.timeout):
                raise StoreError(f"Another program is reading the unfinished backup {partial}. Try again.")
    _sync_folder(path.parent)
    discard_leftovers(path, started)
    return found


def _copy_tables(source: Store, target: Store) -> None:
    with source.database.read() as reading:
        # The index of cases is built again when it is first read.
        for table in [table for table in metadata.sorted_tables if table is not case_labels]:
            with target.database.write() as writing:
                if table is settings:
                    writing.execute(table.delete())
                for rows in pages_of(reading, table, size=_PAGE):
                    writing.execute(table.insert(), [row._asdict() for row in rows])


def _sync_folder(folder: Path) -> None:
    """Make a file's new name durable. Windows has no call for that."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
