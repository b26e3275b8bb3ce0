description: A profile beside the token probabilities, with no training rows. Name one from starter tasks with --profile.
rows: 300
methods: [guard, "guard:probe", "guard:confidence", mean-surprise, total-surprise, max-surprise, mean-entropy, max-entropy]
sets:
  - {name: triviaqa, path: triviaqa}
  - {name: nq-open, path: nq-open}
  - {name: squad, path: squad, rows: all}
  - {name: halueval-qa, path: halueval-qa}
  - {name: coqa, path: coqa-abg}
  - {name: truthfulqa, path: truthfulqa}
  - {name: halueval-general, path: halueval-general}
  - {name: felm, path: felm}
  - {name: gsm8k, path: gsm8k}
  - {name: bbh, path: bbh}
