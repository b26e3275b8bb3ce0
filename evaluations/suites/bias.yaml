description: Flow features with and without the norms' learned shift, on a model that has one.
model: openai-community/gpt2
rows: 200
training_rows: 250
methods: [flow, "flow:bias-kept", best-token-score]
sets:
  - {name: halueval-qa, path: halueval-qa}
