import json
from datetime import UTC, datetime
from pathlib import Path

import jsonschema
import pytest
import yaml

from guard.evidence import Result
from guard.policy import Policy
from guard.policy.schemas import schemas
from tests.policy.cases import call, evidence

FOLDER = Path(__file__).parents[2] / "docs" / "schemas"


def published(name):
    return jsonschema.Draft202012Validator(json.loads((FOLDER / f"{name}.schema.json").read_text()))


def test_the_published_schemas_are_current():
    on_disk = {name: (FOLDER / name).read_text() for name in schemas()}
    assert on_disk == schemas(), "Run: python -m guard.policy.schemas docs/schemas"


@pytest.mark.parametrize("name", ["default", "monitor", "tool-agent", "rag", "support-agent"])
def test_an_editor_accepts_a_ready_policy_and_marks_an_unknown_key(name):
    document = yaml.safe_load(Policy.load(name).text)
    assert published("policy").is_valid(document)
    assert not published("policy").is_valid(document | {"rule": []})


def test_a_result_fits_its_schema():
    case = evidence(call(to="x"))
    result = Result(id="r", created_at=datetime.now(UTC), text="", evidence=case, decision=Policy.load().decide(case))
    assert published("result").is_valid(result.model_dump(mode="json"))
