"""Every way of scoring an answer that a suite can compare: ours, its ablations, and published ones."""
