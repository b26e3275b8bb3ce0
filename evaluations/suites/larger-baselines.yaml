description: Published detectors on the 1.7B model. Every trained method learns from the same rows.
model: HuggingFaceTB/SmolLM2-1.7B-Instruct
rows: 200
training_rows: 100
methods: [refit, best-token-score, linear-probe, llm-check, hallushift, p-true, selfcheckgpt, semantic-entropy, inside]
sets:
  - {name: triviaqa, path: triviaqa}
  - {name: squad, path: squad, rows: 150}
  - {name: bfcl, path: bfcl, rows: 100, training_rows: 80}
