"""One module per word after `guard`. Each has a Typer `app`, and imports torch only inside a command."""
