import re
import runpy
from pathlib import Path

from guard import Guard
from guard.audit.reviews import Reviews
from tests.integrations.scripted import calling, reviewing, scripted_guard


def test_the_manuals_code_runs_and_sends_each_approved_mail(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "frameworks.md").read_text()
    # smolagents reads a tool's source, so the code needs a file.
    (path := tmp_path / "manual.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)))
    mail = calling(("send_email", {"to": "sales@example.com", "body": "Shipped."}))
    guard = scripted_guard(tmp_path, *[mail, "Done."] * 2, policy=None, signals=False)
    monkeypatch.setattr(Guard, "from_pretrained", lambda *_, **__: guard)
    with reviewing(guard.store, "approve") as cases:
        runpy.run_path(str(path))
    assert [Reviews(guard.store).case(case.id).state for case in cases] == ["succeeded"] * 2
