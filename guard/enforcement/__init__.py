"""Checks, the tool gate, approvals and policy replay."""
