"""The Python in the README and the manual runs, each page from top to bottom, and its links lead somewhere."""

import re
from functools import cache
from pathlib import Path

import pytest

from guard.model.loading import load_model

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
load_once = cache(load_model)


@pytest.mark.parametrize(
    "page", ["README.md", "docs/wrapping.md", "docs/evidence.md", "docs/tools.md", "docs/audit.md"]
)
def test_a_page_s_python_runs(page, monkeypatch, tmp_path):
    monkeypatch.setattr("guard.runtime.guard.load_model", load_once)
    monkeypatch.setattr("guard.runtime.guard.MAX_NEW_TOKENS", 8)
    monkeypatch.chdir(tmp_path)
    blocks, names = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL), {}
    assert blocks
    for block in blocks:
        # Nobody is here to decide a held call.
        exec(compile(block.replace("timeout=60", "timeout=0"), page, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
