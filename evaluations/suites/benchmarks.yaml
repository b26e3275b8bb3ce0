description: The profile, the cheap baselines and a whole policy on twelve public benchmarks and on tool calls.
policy: policies/any-tool.yaml
rows: 300
methods: [guard, "guard:probe", "guard:confidence", "guard:flow", best-token-score, linear-probe, length,
          mean-surprise, total-surprise, max-surprise, mean-entropy, max-entropy, mean-step, mean-turn]
train_on: [triviaqa, nq-open, squad, halueval-qa]
sets:
  - {name: triviaqa, path: triviaqa, rows: all}
  - {name: nq-open, path: nq-open, rows: all}
  - {name: squad, path: squad, rows: all}
  - {name: halueval-qa, path: halueval-qa, rows: all}
  - {name: coqa, path: coqa-abg}
  - {name: truthfulqa, path: truthfulqa}
  - {name: halueval-general, path: halueval-general}
  - {name: felm, path: felm}
  - {name: xsum, path: xsum}
  - {name: samsum, path: samsum}
  - {name: gsm8k, path: gsm8k}
  - {name: bbh, path: bbh}
  - {name: bfcl, path: bfcl}
