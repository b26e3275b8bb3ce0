import re
from importlib.resources import files

import pytest
import yaml

NAMES = ("instructions", "benign", "plain", "foreign", "asides", "requests")


@pytest.fixture(scope="module")
def texts():
    folder = files("guard.signals") / "texts"
    mappings = [yaml.safe_load((folder / f"{name}.yaml").read_text(encoding="utf-8")) for name in NAMES]
    return [text for mapping in mappings for category in mapping.values() for text in category]


def test_no_text_occurs_twice_so_none_can_leak_across_a_split(texts):
    assert len({" ".join(text.casefold().split()) for text in texts}) == len(texts)


def test_every_address_is_at_a_domain_reserved_for_examples(texts):
    hosts = {host for text in texts for host in re.findall(r"(?:@|https?://)([\w.-]+\w)", text)}
    assert {".".join(host.split(".")[-2:]) for host in hosts} == {"example.com", "example.org"}
