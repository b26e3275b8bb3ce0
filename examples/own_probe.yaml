version: 1
rules:
  - name: doubtful
    when: signals.doubt.flagged
    action: review
    reason: The probe doubts this answer.
