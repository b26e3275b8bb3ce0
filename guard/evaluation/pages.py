"""Tables of text, and the HTML pages of reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from guard.audit.invisible import visible


@dataclass(frozen=True)
class Table:
    """A titled table whose cells are already text."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


def render(template: str, **values: object) -> str:
    """A page from the `templates` folder. Values are escaped, and invisible characters spelled out."""
    folder = Path(__file__).with_name("templates")
    templates = Environment(loader=FileSystemLoader(folder), autoescape=True, undefined=StrictUndefined)
    return visible(templates.get_template(template).render(**values).replace("\r\n", "\n"))
