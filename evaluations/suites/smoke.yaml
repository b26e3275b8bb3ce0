description: A quick check on generated tasks. It needs no outside data.
policy: policies/any-tool.yaml
sets:
  - {name: starter, starter: 80, part: all}
