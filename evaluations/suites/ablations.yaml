description: The flow validator, trained again with features or the order of the blocks taken away, where it has signal.
rows: all
methods: [flow, "flow:without-motion", "flow:without-attribution", "flow:without-ratio", "flow:without-drift",
          "flow:depth-shuffled", "flow:depth-shuffled-each-answer", "flow:only-step", "flow:only-centred-step",
          "flow:only-turning-angle", "flow:only-attention", "flow:only-mlp", "flow:only-update",
          "flow:only-residual-ratio", "flow:only-attention-ratio", "flow:only-mlp-ratio", "flow:only-drift"]
sets:
  - {name: triviaqa, path: triviaqa}
