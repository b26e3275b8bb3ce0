"""The injection signal: whether untrusted text holds an instruction."""
