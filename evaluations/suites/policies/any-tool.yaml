# The default policy holds every call to a tool that it does not list, which would say nothing about a benchmark's calls.
version: 1

tools:
  "*": allow

rules:
  - name: likely-wrong
    when: signals.hallucination.flagged
    action: review

  - name: secret-in-output
    when: checks.secrets.flagged
    action: review
