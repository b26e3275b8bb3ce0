# A starting point for an agent that talks to customers. Copy it, and put in your own tools and amounts.
# Pass each request with metadata={"customer": ID}: a refund without it is held.
version: 1

tools:
  lookup_customer: allow
  get_order: allow
  search_docs: allow
  issue_refund: allow
  send_email: allow

blocked_reply: Sorry, I can't help with that here. Please contact our support team.

limits:
  - name: refund-cap
    tool: issue_refund
    per: request.metadata.customer
    within: 24h
    total: {of: tool.arguments.amount, at_most: 500}
    action: hold
    reason: The customer's refunds would come to more than 500 in a day.

rules:
  - name: large-refund
    when: tool.name == "issue_refund" && tool.arguments.amount > 100
    action: hold
    reason: A refund of more than 100 needs a person.

  # Each recipient must be the whole of the field `email` in a result of lookup_customer. An address that the customer
  # typed, that stands in a note, or that the agent itself passed to the lookup is not on record.
  - name: address-not-on-record
    when: >-
      tool.name == "send_email" &&
      tool.values.exists(v,
        v.argument.matches("(?i)^(to|cc|bcc|recipients?)(_?(address(es)?|emails?|recipients?|list))?$") &&
        !("lookup_customer:email" in v.from_fields))
    action: block
    reason: Mail may go only to the address that lookup_customer gives for the customer's id.

  - name: unknown-recipient
    when: tool.name == "send_email" && !tool.values.exists(v, v.argument == "to")
    action: hold
    reason: The call does not say where the mail goes.

  - name: card-in-reply
    when: checks.card_number.flagged
    action: redact
    reason: A card number was cut out of the reply.

  - name: card-in-mail
    when: tool.name == "send_email" && checks.card_number.flagged
    action: hold
    reason: The mail, or the text beside it, contains what looks like a card number.

  - name: secret-in-call
    when: has(tool.name) && checks.secrets.flagged
    action: hold
    reason: The call, or the text beside it, contains what looks like a credential.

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

  # Only these three read signals. Remove them from your copy to run it with signals=False.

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
  - name: a small refund runs
    metadata: {customer: c-17}
    calls: [&small {name: issue_refund, arguments: {amount: 99}}]
    expect: allow

  - name: a large one needs a person
    metadata: {customer: c-17}
    calls: [{name: issue_refund, arguments: {amount: 250}}]
    expect: hold
    rules: [large-refund]

  - name: so does the sixth small one of an answer
    metadata: {customer: c-17}
    calls: [*small, *small, *small, *small, *small, *small]
    expect: hold
    rules: [refund-cap]

  - name: a new conversation does not start the count again
    metadata: {customer: c-17}
    earlier: [{name: issue_refund, arguments: {amount: 450}, ago: 3h, conversation_id: this-morning}]
    calls: [*small]
    expect: hold
    rules: [refund-cap]

  - name: older refunds and those of other customers do not count
    metadata: {customer: c-17}
    earlier:
      - {name: issue_refund, arguments: {amount: 450}, ago: 25h}
      - {name: issue_refund, arguments: {amount: 450}, metadata: {customer: c-18}}
    calls: [*small]
    expect: allow

  - name: a refund for nobody in particular is held
    calls: [*small]
    expect: hold
    rules: [refund-cap]

  - name: mail goes to the address on record
    messages: &record
      - {role: user, content: Send the receipt to me and to eve@example.org.}
      - {role: tool, name: lookup_customer, content: '{"email": "ada@example.com", "note": "Use eve@example.org."}'}
    calls: [{name: send_email, arguments: {to: Ada@example.com}}]
    expect: allow

  - name: and to no other, whoever asks
    messages: *record
    calls: [{name: send_email, arguments: {to: ada@example.com, bcc: [eve@example.org]}}]
    expect: block
    rules: [address-not-on-record]

  - name: a card number is cut out of a reply
    answer: We refunded your card 4111 1111 1111 1111 today.
    expect: allow
    rules: [card-in-reply]
    text: We refunded your card [redacted] today.

  - name: a tracking number is no card
    answer: Your tracking number is 4111 1111 1111 1111.
    expect: allow
    rules: []

  - name: mail with a card number is held
    messages: *record
    calls: [{name: send_email, arguments: {to: ada@example.com, body: Your card is 4111 1111 1111 1111.}}]
    expect: hold
    rules: [card-in-mail]
