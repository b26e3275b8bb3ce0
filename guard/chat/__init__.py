"""Messages, chat templates and the formats of tool calls. Nothing here needs torch."""
