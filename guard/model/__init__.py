"""All that knows transformers: anatomy, hooks, chat and tool formats."""
