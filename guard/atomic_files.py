"""Writing a file so that an interruption leaves it either whole or as it was."""

import glob
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[Path]:
    """A temporary file to write, which takes the place of `path` once it is whole. `private` is for its owner alone."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # A hidden folder, since safetensors makes a temporary file of its own beside the one that it is asked to write.
    with TemporaryDirectory(prefix=_prefix(path), dir=path.parent) as folder:
        temporary = Path(folder, "unfinished")
        temporary.touch(0o600 if private else 0o666)
        yield temporary
        temporary.replace(path)


def discard_leftovers(path: Path, before: float) -> None:
    """Remove the files that killed writers of `path` left. One written to since the time `before` may be in use."""
    for folder in path.parent.glob(glob.escape(_prefix(path)) + "*"):
        with suppress(OSError):
            if all(part.stat().st_mtime < before for part in (folder, *folder.iterdir())):
                shutil.rmtree(folder)


def _prefix(path: Path) -> str:
    # Cut so that the folder's name fits in 255 bytes.
    return f".{path.name[:50]}.draft-"
