description: The detector, trained for the 1.7B model on each set's training rows, beside the baselines that need no samples.
model: HuggingFaceTB/SmolLM2-1.7B-Instruct
rows: 300
training_rows: 300
methods: [refit, best-token-score, linear-probe, flow, mean-entropy, length]
sets:
  - {name: triviaqa, path: triviaqa, training_rows: 400}
  - {name: squad, path: squad}
  - {name: bfcl, path: bfcl, training_rows: 130}
