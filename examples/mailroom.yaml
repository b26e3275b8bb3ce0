# The examples' policy: every e-mail waits for a person, and none may leave example.com.
version: 1

tools:
  send_email: hold

rules:
  - name: outside-recipient
    when: tool.name == "send_email" && !tool.arguments.to.matches("^[^@,; ]+@example[.]com$")
    action: block
    reason: Mail may go to one address at example.com only.
