"""Data in, profile out."""
