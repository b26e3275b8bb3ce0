"""The web servers. They need the `web` extra."""
