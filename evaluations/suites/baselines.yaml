description: Published detectors on the same answers. Every trained method but the profile learns from the same rows.
rows: 200
training_rows: 200
methods: [guard, refit, best-token-score, linear-probe, llm-check, hallushift, p-true, selfcheckgpt, semantic-entropy,
          inside]
sets:
  - {name: triviaqa, path: triviaqa}
  - {name: squad, path: squad}
  - {name: halueval-qa, path: halueval-qa}
