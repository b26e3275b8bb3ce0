description: The flow validator as published, beside ours, on the same rows. Frames fitted on each answer are slow.
rows: 100
training_rows: 120
methods: [refit, best-token-score, flow, "flow:per-answer-frames", paper-validator]
sets:
  - {name: triviaqa, path: triviaqa}
  - {name: squad, path: squad}
  - {name: halueval-qa, path: halueval-qa}
