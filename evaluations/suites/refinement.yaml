kind: refinement
description: Answers fixed and broken by each method of refinement and by its controls, on questions about a passage.
sets:
  - {name: squad, path: squad}
  - {name: halueval-qa, path: halueval-qa}
