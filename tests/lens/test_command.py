import json
import subprocess
import sys
from html.parser import HTMLParser

import pytest

from guard.lens import read_lens
from tests.lens.material import gentle_model, saved, texts
from tests.tiny import tiny_tokenizer


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return saved(gentle_model(), tmp_path_factory.mktemp("llama"))


def test_lenses_are_fitted_on_the_users_text_merged_and_shown(command, model, tmp_path):
    (tmp_path / "a.txt").write_text("\n\n".join(["Title", *texts(0, 1, 2)]))
    (tmp_path / "b.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in texts(3, 4)))
    a, b, both = tmp_path / "a.safetensors", tmp_path / "b.safetensors", tmp_path / "both.pt"
    status, out, err = command("lens", "fit", model, "--corpus", tmp_path / "a.txt", "--layers", "0, 1-2", "--out", a)
    assert status == 0
    assert "a.txt, 3 passages (1 more were too short)" in out
    assert "passed, cosine" in out
    assert "Fitting (mean-field): 1/1" in err
    command("lens", "fit", model, "--corpus", tmp_path / "b.jsonl", "--out", b)
    assert json.loads(command("lens", "merge", a, b, "--out", both, "--json")[1])["corpus"] == "a.txt + b.jsonl"
    assert read_lens(both).origin.passages == 5
    shown = json.loads(command("lens", "show", "a cat", "--model", model, "--lens", both, "--json")[1])
    assert shown["tokens"] == ["a", " cat"]
    assert list(shown["cells"]) == ["0", "1", "2"]
    assert shown["lens"]["agreement"]["cosine"] > 0.8


def test_show_draws_the_best_token_of_each_lens_and_passes_no_control_code(command, model):
    arguments = ("lens", "show", "a dog\x1b the cat", "--model", model, "--layers", "1")
    cell = json.loads(command(*arguments, "--json")[1])["cells"]["1"][-1]
    out = command(*arguments, "--last", 3)[1]
    header, _, row, *_ = out.splitlines()
    assert header.split() == ["layer", "2", "\\x1b", "3", "the", "4", "cat"]
    assert row.split()[-2:] == [cell[lens][0]["token"].strip() for lens in ("jacobian", "logit")]
    assert "\x1b" not in out
    assert "not an intention" in " ".join(out.split())


def test_the_page_keeps_text_as_text_and_needs_nothing_else(command, tmp_path):
    markup, model = '"><img src=x>', saved(gentle_model(), tmp_path / "<b>")
    tiny_tokenizer(special=[markup]).save_pretrained(model)
    assert command("lens", "show", f"a{markup}é", "--model", model, "--out", tmp_path / "page.html")[0] == 0
    tags, words, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, attributes: tags.append(tag), words.append
    parser.feed((tmp_path / "page.html").read_text("utf-8"))
    assert not {"img", "b", "script", "link"} & set(tags)
    assert tags.count("td") == 4 * 4
    assert f"a{markup}é" in words


def test_a_page_that_cannot_be_written_leaves_the_old_one_whole(command, model, tmp_path, monkeypatch):
    def full_disk(path, *_):
        path.write_bytes(b"half")
        raise OSError("No space left on device")

    page = tmp_path / "new" / "page.html"
    arguments = ("lens", "show", "a cat", "--model", model, "--out", page)
    command(*arguments)
    whole = page.read_bytes()
    monkeypatch.setattr("pathlib.Path.write_text", full_disk)
    assert "No space left" in command(*arguments)[2]
    assert (list(page.parent.iterdir()), page.read_bytes()) == ([page], whole)


def test_a_model_that_needs_an_exact_lens_is_shown_once_it_has_one(command, tmp_path):
    model = saved(gentle_model("gpt2"), tmp_path)
    status, _, err = command("lens", "show", "a cat", "--model", model)
    assert status == 2
    assert "guard lens fit" in err
    assert read_lens(json.loads(command("lens", "fit", model, "--json")[1])["path"]).origin.method == "exact"
    assert command("lens", "show", "a cat", "--model", model)[0] == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fit MODEL --layers 3-1", "rising ranges"),
        ("fit MODEL --layers 1,9", "0 to 3"),
        ("fit MODEL --passages 0", "at least one"),
        ("fit MODEL --out lens.bin", ".safetensors or .pt"),
        ("fit MODEL --corpus absent.txt", "absent.txt"),
        ("fit MODEL --workers 0", "at least one"),
        ("show x --model MODEL --lens absent.pt", "no lens at"),
        ("show x --model MODEL --out lens.pt", ".html"),
    ],
)
def test_a_mistake_gets_one_line(command, model, arguments, cause):
    status, out, err = command("lens", *(model if word == "MODEL" else word for word in arguments.split()))
    assert (status, out) == (2, "")
    assert err.splitlines()[-1].startswith("error:")
    assert cause in err.splitlines()[-1]


def test_listing_the_command_does_not_import_torch():
    code = "import sys, guard.cli.commands.lens; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
