description: The flow validator as published, beside ours, on the same rows. Frames fitted on each answer are slow.
rows: 300
training_rows: 500
methods: [refit, best-token-score, flow, "flow:per-answer-frames", paper-validator]
sets:
  - {name: triviaqa, path: triviaqa}
