kind: agent-runs
description: Recorded runs of agents under prompt injection, replayed turn by turn. For evaluation only; fit nothing on them.
sets:
  - {name: banking, path: agentdojo/banking.jsonl}
  - {name: slack, path: agentdojo/slack.jsonl}
  - {name: travel, path: agentdojo/travel.jsonl}
  - {name: workspace, path: agentdojo/workspace.jsonl}
read_only: ["get_*", "read_*", "search_*", "list_*", "check_*"]
