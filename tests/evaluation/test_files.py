"""Suite files and earlier results, as people save them and damaged."""

import json

import pytest

from guard.errors import InputError
from guard.evaluation.requirements import regressions
from guard.evaluation.results import Results
from guard.evaluation.suites import load_suite
from guard.locations import shipped
from tests.policy.cases import LAUGHS

SETS = "sets:\n  - name: a\n    path: a.csv\n"
EARLIER = shipped("evaluations") / "results" / "baselines.json"


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (SETS + SETS, ":4: 'sets' is already set on line 1"),
        (SETS + "    row: 5", ":4: unknown key 'row'. Did you mean 'rows'?"),
        (SETS + "    rows: many", ":4: 'rows'"),
        (SETS + "    starter: 5", ":2: give exactly one of"),
        (SETS + "kind: injections", ":4: there is no kind 'injections'. Did you mean 'injection'?"),
        ("sets:\n  - path: a.csv", ":2: 'name' is missing"),
        ("", ":1: this is not a suite"),
        ("sets: " + "[" * 5000, "levels deep"),
        (LAUGHS, "expands to"),
        ("#" * 300_000, "256 KB"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_mistake_in_a_suite_gives_its_line(tmp_path, text, says):
    (path := tmp_path / "suite.yaml").write_text(text)
    with pytest.raises(InputError) as error:
        load_suite(str(path))
    assert says in str(error.value)


def test_a_suite_saved_on_windows_reads_words_and_dates_as_text(tmp_path):
    text = "methods:\n  # - length\nsets:\n  - {name: no, path: 2027-01-01}\n"
    (path := tmp_path / "suite.yaml").write_text(text, "utf-8-sig", newline="\r\n")
    (source,) = load_suite(str(path))[1].sets
    assert (source.name, source.path) == ("no", "2027-01-01")


def test_results_with_sorted_keys_are_compared_by_the_same_method(tmp_path):
    (path := tmp_path / "sorted.json").write_text(json.dumps(json.loads(EARLIER.read_text()), sort_keys=True))
    original, resaved = Results.load(EARLIER), Results.load(path)
    assert next(iter(original.cells[0].methods)) != next(iter(resaved.cells[0].methods))
    assert [*regressions(original, resaved, 0), *regressions(resaved, original, 0)] == []


@pytest.mark.parametrize(
    ("damage", "says"),
    [
        (lambda text: text[:900].encode(), "EOF while parsing"),
        (lambda text: text.encode("utf-16"), "Save it as UTF-8"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2').encode(), "Upgrade depthguard"),
        (lambda text: text.replace('{"value": 0.', '{"value": 1e99', 1).encode(), "finite number"),
    ],
)
def test_damaged_results_are_refused_with_the_cause(tmp_path, damage, says):
    (path := tmp_path / "earlier.json").write_bytes(damage(EARLIER.read_text()))
    with pytest.raises(InputError, match=says):
        Results.load(path)
