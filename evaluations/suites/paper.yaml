description: The flow validator as published, beside ours, on the same rows. Frames fitted on each answer are slow.
rows: 100
training_rows: 130
methods: [refit, best-token-score, flow, "flow:per-answer-frames", paper-validator]
sets:
  - {name: triviaqa, path: triviaqa}
