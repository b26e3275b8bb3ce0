"""Link what pyproject.toml requires, and nothing else, from this environment into another.

Usage: python link_dependencies.py VENV [EXTRA...]. It takes the place of a second installation of torch.
"""

import sys
import sysconfig
import tomllib
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement


def needed(requirements):
    """The installed distributions that meet `requirements`, with all that those require."""
    seen, waiting = set(), [(text, "") for text in requirements]
    while waiting:
        text, asked_extra = waiting.pop()
        requirement = Requirement(text)
        if requirement.marker and not requirement.marker.evaluate({"extra": asked_extra}):
            continue
        found = distribution(requirement.name)
        for extra in ("", *requirement.extras):
            if (found.name, extra) not in seen:
                seen.add((found.name, extra))
                waiting += [(further, extra) for further in found.requires or ()]
    return map(distribution, {name for name, _ in seen})


venv, *extras = sys.argv[1:]
project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
declared = project["dependencies"] + [text for extra in extras for text in project["optional-dependencies"][extra]]
site = Path(sysconfig.get_path("purelib", "venv", {"base": venv}))
for found in needed(declared):
    for name in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
        if not (site / name).is_symlink():
            (site / name).symlink_to(found.locate_file(name))
