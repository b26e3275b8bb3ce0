"""The concept signal: where the Jacobian lens reads the words of a watchlist."""
