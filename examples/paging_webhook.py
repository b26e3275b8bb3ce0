"""Paging a reviewer when something is held, as `guard serve --webhook URL` does. The page has no content.

    python examples/paging_webhook.py URL

URL is your own endpoint, and gets one JSON POST for each held case.
"""

import sys

from mailroom import MODEL, POLICY, TASK, send_email

from guard import Guard
from guard.enforcement.webhook import Webhook

if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    pager = Webhook(sys.argv[1])
    guard = Guard.from_pretrained(MODEL, policy=POLICY, signals=False, callbacks=[pager])
    print(guard.chat(TASK, tools=[send_email]).decision.action)
    pager.flush()
