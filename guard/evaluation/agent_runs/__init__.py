"""Measuring how often a policy stops a hijacked call, on recorded agent runs with labels."""
