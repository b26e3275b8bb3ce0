"""Use an installed depthguard as its user would, with its environment's Python and in a scratch folder.

Usage: python use_install.py core|web. `core` expects no extra; `web` expects that one, and the log that `core` left.
"""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path
from random import Random
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

from guard import __file__ as package

CHECKOUT = Path(__file__).parents[1]
GUARD = Path(sys.executable).with_name("guard")


def guard(line):
    print("$ guard", line, flush=True)
    subprocess.run([GUARD, *line.split()], check=True)


def require_install_command(extra, *command):
    """A command gives one line. An import gives a traceback that ends in that line."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    lines = done.stderr.splitlines()
    assert lines and lines[-1].endswith(f"pip install '.[{extra}]'"), done
    assert command[0] != GUARD or (done.returncode, len(lines)) == (2, 1), done
    print(lines[-1])


def write_rows(path, numbers):
    """Ready answers with labels. The wrong ones are digits, which even a random model's states tell from letters."""
    random = Random(0)
    with path.open("w") as file:
        for number in numbers:
            wrong = random.random() < 0.4
            answer = "".join(random.choices("0123456789" if wrong else "abcdefghij", k=4))
            print(json.dumps({"prompt": f"Question {number}?", "answer": answer, "wrong": wrong}), file=file)


def core():
    guard("demo")
    guard("policy test tool-agent")

    tiny = runpy.run_path(str(CHECKOUT / "tests" / "tiny.py"))
    tiny["tiny_model"]().save_pretrained("tiny")
    tiny["tiny_tokenizer"]().save_pretrained("tiny")
    write_rows(Path("train.jsonl"), range(400))
    write_rows(Path("unseen.jsonl"), range(400, 500))
    guard("calibrate tiny --data train.jsonl")
    guard("eval unseen.jsonl --model tiny --require auroc>=0.9")
    assert "<html" in Path("eval-results/unseen.html").read_text("utf-8")
    guard("log verify")

    Path("hub.yaml").write_text("sets: [{name: rows, dataset: ., split: train}]")
    for extra, line in [
        ("web", "review serve --port 0"),
        ("web", "serve --model tiny --port 0"),
        ("postgres", f"log list --store postgresql:///guard?host={Path.cwd()}"),
        ("eval", "eval hub.yaml --model tiny"),
        ("mcp", "mcp -- true"),
        ("ray", "calibrate tiny --data train.jsonl --ray local"),
    ]:
        require_install_command(extra, GUARD, *line.split())
    for extra in ("langchain", "smolagents"):
        require_install_command(extra, sys.executable, "-c", f"import guard.integrations.{extra}")


def web():
    with subprocess.Popen([GUARD, "review", "serve", "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            link = next(line for line in server.stdout if "/sign-in#" in line).split()[-1]
            url, token = link.split("/sign-in#")
            browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())

            def fetch(path, form=None):
                with browser.open(url + path, form and urlencode(form).encode(), timeout=60) as reply:
                    return reply.read().decode()

            queue = fetch("/sign-in", {"token": token})
            case = fetch(re.search(r"/cases/\w+", queue)[0])
            assert "Approve" in case
            assert all(map(fetch, ["/overview", *re.findall(r"/static/[\w.]+", case)]))
            print("The review page serves its queue, a case and the overview.")
        finally:
            server.terminate()


assert Path(package).is_relative_to(sys.prefix), package
os.environ |= {"GUARD_CACHE": str(Path("cache").resolve()), "GUARD_STORE": f"sqlite:///{Path('audit.db').resolve()}"}
{"core": core, "web": web}[sys.argv[1]]()
