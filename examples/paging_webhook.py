"""A callback that pages a reviewer when something is held. The page has ids and rule names, and no content.

    python examples/paging_webhook.py URL

URL is your own endpoint, and gets one JSON POST for each record with a held answer or call.
"""

import json
import sys
from urllib.request import Request, urlopen

from mailroom import MODEL, POLICY, TASK, send_email

from guard import Guard, Result


def pager(url: str):
    def page(result: Result) -> None:
        decision = result.decision
        if "hold" not in (decision.text_action, *(call.action for call in decision.calls)):
            return
        body = {
            "text": f"An agent is waiting. See: guard review show {decision.review_id}",
            "review_id": decision.review_id,
            "record_id": result.id,
            "rules": [rule.name for rule in decision.rules],
        }
        # The caller waits for its callbacks, hence the timeout. If this fails, the case is in the queue all the same.
        urlopen(Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"}), timeout=3).close()

    return page


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    guard = Guard.from_pretrained(MODEL, policy=POLICY, signals=False, callbacks=[pager(sys.argv[1])])
    print(guard.chat(TASK, tools=[send_email]).decision.action)
