import importlib
import sys

import pytest

from guard import GuardError


@pytest.mark.parametrize("extra", ["langchain", "smolagents"])
def test_a_missing_extra_gives_the_install_command(monkeypatch, extra):
    monkeypatch.setitem(sys.modules, extra, None)
    monkeypatch.delitem(sys.modules, f"guard.integrations.{extra}", raising=False)
    with pytest.raises(GuardError, match=rf"pip install '\.\[{extra}\]'"):
        importlib.import_module(f"guard.integrations.{extra}")
