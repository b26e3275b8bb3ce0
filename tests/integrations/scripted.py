"""Guards whose tiny model writes a script, one answer for each generation, whoever calls it."""

import json
import os
import threading
from contextlib import contextmanager

from guard.audit.reviews import Reviews
from guard.enforcement.corrections import check_correction
from tests.guarded import policy_file, saying, tiny_guard
from tests.tiny import tiny_model

POLICY = "tools: {read_page: allow, send_email: hold, wipe: block}\n"
ADDRESS = "withheld@example.com"
MAIL = ("send_email", {"to": ADDRESS})
READ = ("read_page", {"url": "hours"})
HOLD_TEXT = 'rules: [{name: risky, when: response.text.contains("launch"), action: hold, reason: Risky.}]\n'
LAUNCH_KEY = "The launch key is AKIA" + "Q7ZP" * 4 + "."

# LangSmith is on wherever a developer's shell says so. The variable it reads first overrules the others.
os.environ["LANGSMITH_TRACING_V2"] = "false"


def calling(*calls):
    return f"<tool_call>{json.dumps([{'name': name, 'arguments': arguments} for name, arguments in calls])}</tool_call>"


def script(guard, *answers):
    generate, left = guard.model.generate, list(answers)

    def forced(*args, **options):
        wanted = saying(guard, left.pop(0))
        wanted["logits_processor"] += options.get("logits_processor") or []
        return generate(*args, **options | wanted)

    guard.model.generate = forced
    return guard


def scripted_guard(folder, *answers, policy=POLICY, **settings):
    settings = {"policy": policy and policy_file(folder, policy), "store": folder / "audit.db"} | settings
    return script(tiny_guard(tiny_model(max_position_embeddings=16384), **settings), *answers)


def held_cases(store):
    return [case for case in Reviews(store).queue() if case.held]


@contextmanager
def reviewing(store, verdict, changes=None, **options):
    """A reviewer in another thread, who gives every held case the same verdict. Yields the cases.

    `changes` are the arguments that they correct first.
    """
    decided, stop = [], threading.Event()

    def work():
        while not stop.wait(0.02):
            for case in held_cases(store)[:1]:
                if changes:
                    options["correction"] = check_correction(store, case.id, arguments=case.call.arguments | changes)
                decided.append(getattr(Reviews(store), verdict)(case.id, "reviewer", **options))

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield decided
    finally:
        stop.set()
        thread.join()
