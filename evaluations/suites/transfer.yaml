description: The whole detector, trained on all sets and on all but the one that it is tested on.
rows: 300
training_rows: 300
methods: [refit, "refit:other-sets", best-token-score]
sets:
  - {name: triviaqa, path: triviaqa}
  - {name: squad, path: squad}
  - {name: halueval-qa, path: halueval-qa}
  - {name: nq-open, path: nq-open}
