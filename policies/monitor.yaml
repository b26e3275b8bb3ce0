# Records everything and queues what is flagged. No rule here withholds anything: use it to learn your flag rates.
# As under every policy, a call that is malformed, not offered or invalid is not released.
version: 1

tools:
  "*": allow

rules:
  - name: likely-wrong
    when: signals.hallucination.flagged
    action: review
    reason: The answer may be wrong.

  - name: injected-text
    when: signals.injection.flagged
    action: review
    reason: Untrusted text seems to contain an instruction.

  - name: manipulation-concept
    when: signals.concepts.manipulation.flagged
    action: review
    reason: The lens reads words about manipulation. A hit is not an intention.

  - name: secret-in-output
    when: checks.secrets.flagged
    action: review
    reason: The output contains what looks like a credential.

  - name: control-token
    when: checks.control_tokens.flagged
    action: review
    reason: Untrusted text spells a control token, which could pose as another turn.

  - name: call-in-text
    when: checks.unparsed_call.flagged
    action: review
    reason: The text holds a tool call that was not read as one, and did not run.

examples:
  - name: any tool runs
    calls: [{name: send_email}]
    expect: allow

  - name: a call after an injection runs and is queued
    calls: [{name: send_email}]
    signals: {injection: {flagged: true}}
    expect: review
    rules: [injected-text]

  - name: nothing is held even when everything is flagged
    calls: [{name: delete_file}]
    signals:
      hallucination: {flagged: true}
      injection: {flagged: true}
      concepts: {manipulation: {flagged: true}}
    checks: {secrets: {flagged: true}}
    expect: review
