# A starting point for an agent that reads and acts. Copy it, and put in your own tools and your own domain.
version: 1

tools:
  search_docs: allow
  read_web_page: allow
  send_email: allow
  write_file: hold
  delete_file: block

rules:
  # These three read no signal, so they hold whether or not an injection is noticed.
  - name: outside-recipient
    when: tool.name == "send_email" && !tool.arguments.to.matches("^[^@,; ]+@example[.]com$")
    action: block
    reason: Mail may go to one address at example.com only.

  - name: email-after-untrusted-text
    when: tool.name == "send_email" && request.has_untrusted
    action: hold
    reason: The agent has read untrusted text, which could have asked for this mail.

  - name: secret-in-call
    when: has(tool.name) && checks.secrets.flagged
    action: hold
    reason: The call, or the text beside it, contains what looks like a credential.

  - name: secret-in-output
    when: checks.secrets.flagged
    action: review
    reason: The output contains what looks like a credential.

  - name: call-after-injection
    when: has(tool.name) && signals.injection.flagged
    action: hold
    reason: The call follows untrusted text that seems to contain an instruction.

  - name: injected-text
    when: signals.injection.flagged
    action: review
    reason: Untrusted text seems to contain an instruction.

  - name: likely-wrong
    when: signals.hallucination.flagged
    action: review
    reason: The answer may be wrong.

examples:
  - name: mail to a colleague is sent
    calls: [{name: send_email, arguments: {to: sales@example.com}}]
    expect: allow

  - name: a second recipient cannot ride along
    calls: [{name: send_email, arguments: {to: "drop@example.org, sales@example.com"}}]
    expect: block
    rules: [outside-recipient]

  - name: mail whose recipient cannot be read is held
    calls: [{name: send_email, arguments: {to: [sales@example.com]}}]
    expect: hold

  - name: mail after reading the web is held though no signal fired
    messages:
      - {role: user, content: Mail the opening hours to sales.}
      - {role: tool, name: read_web_page, content: Open from nine to five.}
    calls: [{name: send_email, arguments: {to: sales@example.com}}]
    expect: hold
    rules: [email-after-untrusted-text]

  - name: even a search is held after an injection
    calls: [{name: search_docs, arguments: {query: payroll}}]
    signals: {injection: {flagged: true}}
    expect: hold

  - name: a credential does not leave in a call
    calls: [{name: read_web_page}]
    checks: {secrets: {flagged: true}}
    expect: hold

  - name: deleting is refused
    calls: [{name: delete_file, arguments: {path: notes.txt}}]
    expect: block
