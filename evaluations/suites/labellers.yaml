kind: labellers
description: How often each labeller agrees with the people who labelled EVOUNA, NQ301 and FaithBench.
sets:
  - {name: evouna-triviaqa, path: evouna/TQ.json, labellers: [reference, exact]}
  - {name: evouna-nq, path: evouna/NQ.json, labellers: [reference, exact]}
  - {name: nq301, path: nq301, references: nq-open, labellers: [reference, exact, entailment]}
  - {name: faithbench, path: faithbench, rows: 120, labellers: [entailment]}
