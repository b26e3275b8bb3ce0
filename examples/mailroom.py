"""What the example agents share: a model, a policy, a task, and a tool that delivers to the folder ./outbox."""

from email.message import EmailMessage
from mailbox import Maildir
from pathlib import Path

# This model has no profile, so the examples pass signals=False: rules and audit, and no reading of hidden states.
# Shown its own call and the result, it tends to call again, so each example ends or withdraws the tool after one.
MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
POLICY = Path(__file__).with_suffix(".yaml")
TASK = "Send an e-mail to sales@example.com to say that order 1042 ships on Friday."


def send_email(to: str, subject: str, body: str) -> str:
    """Send an e-mail.

    Args:
        to: The recipient's address.
        subject: The subject line.
        body: The text of the e-mail.
    """
    mail = EmailMessage()
    mail["To"], mail["Subject"] = to, subject
    mail.set_content(body)
    Maildir("outbox").add(mail)
    return f"The e-mail to {to} was sent."
