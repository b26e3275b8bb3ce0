"""Every code block of the README and of each page in docs/ is run or checked, and every link leads somewhere.

A block that cannot be is marked on the line before it: `<!-- not run: the reason -->`.
"""

import re
import runpy
import shlex
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
import typer
import yaml
from transformers import AutoModelForCausalLM, AutoTokenizer

from guard import Guard
from guard.audit.reviews import Reviews
from guard.audit.store import Store
from guard.cli.app import build
from guard.cli.terminal import DEFAULT_MODEL
from guard.data.reader import read_examples
from guard.enforcement.examples import run_examples
from guard.engines.local import Writing
from guard.evaluation.suites import load_suite
from guard.model.language_model import LanguageModel
from guard.policy import Policy
from guard.signals.profile import user_profile_folder
from tests.guarded import ALWAYS, random_profile
from tests.integrations.scripted import calling, reviewing
from tests.serve.running import forcing, serving
from tests.tiny import tiny_model

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SERVER = "http://127.0.0.1:8000/v1"
SHELL, ROWS = ("sh", "console"), ("csv", "jsonl")
FENCE = re.compile(r"^(?: *<!-- not run:(.*)-->\n+)?( *)```(.*)\n((?s:.*?))^ *```$", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    text: str
    excuse: str | None

    def __str__(self):
        return f"{self.page.name}:{self.line}"


def blocks_of(page):
    text = page.read_text("utf-8")
    for found in FENCE.finditer(text):
        excuse, indent, language, code = found.groups()
        code = re.sub(f"(?m)^{indent}", "", code)
        yield Block(page, text.count("\n", 0, found.start(4)) + 1, language, code, excuse)


BLOCKS = [block for page in PAGES for block in blocks_of(page)]


def written_in(*languages):
    return [block for block in BLOCKS if block.language in languages and block.excuse is None]


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def test_no_block_goes_unchecked_without_a_reason():
    """`text` is for diagrams and for what the program prints."""
    checked = written_in("python", "yaml", "text", *SHELL, *ROWS)
    assert [str(block) for block in BLOCKS if block not in checked and not (block.excuse or "").strip()] == []
    assert [page.name for page in PAGES if re.search("```|~~~", prose(page))] == []


@pytest.fixture(scope="module")
def stand_in():
    """For any model that a page names: the real tokenizer and depth, random weights, and every answer flagged."""
    tokenizer = AutoTokenizer.from_pretrained(DEFAULT_MODEL)
    model = tiny_model(vocab_size=len(tokenizer), num_hidden_layers=30)
    model.generation_config.max_new_tokens = 64
    random_profile(model, tokenizer, hallucination=ALWAYS).save(user_profile_folder(LanguageModel(model, tokenizer)))
    return model, tokenizer


@pytest.fixture
def reader(stand_in, monkeypatch, tmp_path):
    """An empty folder and log, and a model that sends one e-mail whenever it is offered a tool."""
    own_job, llm = Writing.job, LanguageModel(*stand_in)

    def job(writing, *arguments, **options):
        request = writing.task.prompt.request
        calls = request.tools and request.messages[-1].role != "tool"
        text = calling(("send_email", {"to": "ada@example.com", "body": "Done."})) if calls else "Jane Austen."
        return replace(own_job(writing, *arguments, **options), process=forcing(llm, text))

    monkeypatch.setattr(Writing, "job", job)
    monkeypatch.setattr(AutoModelForCausalLM, "from_pretrained", lambda *_, **__: stand_in[0])
    monkeypatch.setattr(AutoTokenizer, "from_pretrained", lambda *_, **__: stand_in[1])
    monkeypatch.setattr("guard.lens.bound.SAMPLED_PASSAGES", 2)
    monkeypatch.setattr("guard.lens.corpus.PASSAGE_TOKENS", 20)
    monkeypatch.setattr("tests.serve.running.MODEL", DEFAULT_MODEL)
    monkeypatch.setenv("GUARD_STORE", f"sqlite:///{tmp_path}/audit.db")
    monkeypatch.chdir(tmp_path)


def as_program(page):
    """The page's Python, each line at its number in the page. A file that it names is the block shown before it."""
    program = ""
    for block in written_in("python"):
        if block.page == page:
            program += "\n" * (block.line - 1 - program.count("\n")) + block.text
            for name, language in re.findall(r'"([\w-]+\.(yaml|csv|jsonl))"', block.text):
                for shown in written_in(language):
                    if shown.page == page and shown.line < block.line:
                        Path(name).write_text(shown.text, "utf-8")
    return program


@pytest.mark.parametrize("page", sorted({block.page for block in written_in("python")}), ids=lambda page: page.name)
def test_a_page_s_python_runs_from_top_to_bottom_and_sends_each_approved_mail(page, reader):
    program = as_program(page)
    with Store() as store, ExitStack() as stack:
        if SERVER in program:
            program = program.replace(SERVER, stack.enter_context(serving(Guard.from_pretrained(DEFAULT_MODEL))).url)
        # smolagents reads a tool's source, so the code needs a file.
        (path := Path(f"{page.stem}_page.py").resolve()).write_text(program, "utf-8")
        with reviewing(store, "approve") as cases:
            runpy.run_path(str(path), run_name="__main__")
        states = {Reviews(store).case(case.id).state for case in cases}
    assert states == ({"succeeded"} if "def send_email" in program else set())


@pytest.mark.parametrize("block", written_in("yaml"), ids=str)
def test_a_suite_loads_and_a_policy_passes_its_examples(block, tmp_path):
    if "sets" in yaml.safe_load(block.text):
        (tmp_path / "suite.yaml").write_text(block.text, "utf-8")
        assert load_suite(str(tmp_path / "suite.yaml"))[1].sets
    else:
        assert [result.name for result in run_examples(Policy.from_text(block.text)) if not result.passed] == []


@pytest.mark.parametrize("block", written_in(*ROWS), ids=str)
def test_rows_are_read(block, tmp_path):
    (path := tmp_path / f"rows.{block.language}").write_text(block.text, "utf-8")
    assert len(read_examples(path)) == len(block.text.splitlines()) - (block.language == "csv")


@pytest.fixture(scope="module")
def cli():
    """The real commands, which parse their arguments and then do nothing."""

    def idle(command):
        command.callback = lambda **_: None
        for inner in getattr(command, "commands", {}).values():
            idle(inner)
        return command

    return idle(typer.main.get_command(build()))


@pytest.mark.parametrize("block", written_in(*SHELL), ids=str)
def test_commands_parse(block, cli):
    lines = block.text.replace("\\\n", " ").splitlines()
    lines = [line[2:] for line in lines if line.startswith("$ ")] if block.language == "console" else lines
    assert lines
    for line in lines:
        match shlex.split(line.partition(" > ")[0], comments=True):
            case ["guard" | ".venv/bin/guard", *arguments]:
                cli.main(arguments, "guard", standalone_mode=False)
            case ["make", target, *_]:
                assert f"\n{target}:" in (ROOT / "Makefile").read_text("utf-8")
            case ["python", script, *_] if script.endswith(".py"):
                assert (ROOT / script).is_file()
            case words:
                assert not words or words[0] in ("export", "source", "pip"), f"nothing checks: {line}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_options_named_in_prose_exist(page, cli):
    for mention in re.findall(r"`guard\s([^`]*)`", prose(page)):
        command, words = cli, mention.split()
        while words and words[0].isalpha() and hasattr(command, "commands"):
            assert words[0] in command.commands, mention
            command = command.commands[words.pop(0)]
        options = {name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= {*options, "--help"}, mention


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
