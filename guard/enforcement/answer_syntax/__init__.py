"""How models mark their reasoning and their calls in text. The checks read it, and so does `guard.chat`."""
